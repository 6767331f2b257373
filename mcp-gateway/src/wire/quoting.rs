//! A server's own words in an error of the node. Agents and `/health` see them, so the operator's secrets are taken out.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use tenzro_primitives::printable;

use crate::config::Endpoint;

const MAX_QUOTED_BYTES: usize = 400;
/// Anything shorter is a word such as "Bearer" or "v1".
const MIN_SECRET_BYTES: usize = 7;
/// Where JSON-RPC, OAuth and the usual web frameworks put an error's text.
const TEXT_POINTERS: [&str; 6] = [
    "/error/message",
    "/error_description",
    "/message",
    "/detail",
    "/error",
    "",
];

/// What is not to be repeated.
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn of(endpoint: &Endpoint, token: Option<&str>) -> Self {
        let url = &endpoint.url;
        let of_headers = endpoint
            .headers
            .values()
            .filter_map(|value| value.to_str().ok())
            .flat_map(|value| value.split([' ', ';']).chain(value.split([' ', ';', '='])));
        let of_query = url.query().unwrap_or_default().split(['&', '=']);
        let written = of_headers
            .chain(of_query)
            .chain(url.path().split('/'))
            .chain(url.password())
            .chain(token)
            .map(String::from);
        let decoded = url.query_pairs().map(|(_, value)| value.into_owned());
        Self::among(written.chain(decoded))
    }

    pub(crate) fn among(values: impl Iterator<Item = String>) -> Self {
        Self(
            values
                .filter(|value| value.len() >= MIN_SECRET_BYTES)
                .collect(),
        )
    }

    pub(crate) fn quote(&self, words: &str) -> String {
        let hidden = self
            .0
            .iter()
            .fold(words.to_owned(), |words, secret| words.replace(secret, "…"));
        let end = hidden.floor_char_boundary(MAX_QUOTED_BYTES);
        printable(
            &hidden[..end]
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
        )
    }
}

/// The message in an error's body. A web page has none.
pub(crate) fn message_in(body: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(body);
    let Ok(json) = serde_json::from_str::<Value>(&text) else {
        let text = text.trim();
        return (!text.is_empty() && !text.starts_with('<')).then(|| text.into());
    };
    TEXT_POINTERS
        .iter()
        .find_map(|pointer| Some(json.pointer(pointer)?.as_str()?.into()))
}

/// What a `WWW-Authenticate` header says is wrong, and the scope that it asks for.
pub(crate) fn complaints_in(challenge: &str) -> Vec<String> {
    static PARAMETER: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"\b(error|error_description|scope)=("[^"]*"|[^\s,]+)"#).ok());
    let found = PARAMETER
        .iter()
        .flat_map(|parameter| parameter.find_iter(challenge));
    found.map(|parameter| parameter.as_str().into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_secret_of_the_endpoint_is_repeated() {
        let mut endpoint = Endpoint::at(
            "https://me:password1@example.com/pathsecret/mcp?key=query%2Fsecret"
                .parse()
                .unwrap(),
        );
        endpoint
            .headers
            .insert("authorization", "Bearer sk-header".parse().unwrap());
        endpoint
            .headers
            .insert("cookie", "id=cookie-value; a=b".parse().unwrap());
        let words = "Bearer sk-header password1 pathsecret query%2Fsecret query/secret cookie-value login-token";
        assert_eq!(
            Secrets::of(&endpoint, Some("login-token")).quote(words),
            "Bearer … … … … … … …"
        );
    }

    #[test]
    fn the_message_is_found_where_servers_put_it() {
        for body in [
            "Invalid API key\n",
            r#""Invalid API key""#,
            r#"{"error": "Invalid API key"}"#,
            r#"{"error": "invalid_token", "error_description": "Invalid API key"}"#,
            r#"{"detail": "Invalid API key"}"#,
            r#"{"jsonrpc": "2.0", "id": null, "error": {"code": -32001, "message": "Invalid API key"}}"#,
        ] {
            assert_eq!(message_in(body.as_bytes()).unwrap(), "Invalid API key");
        }
        assert_eq!(message_in(b"<html><body>nginx</body></html>"), None);
    }
}
