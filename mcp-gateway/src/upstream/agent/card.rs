//! Agent cards, rewritten so that every way to the agent leads through the node.

use reqwest::{Url, header::HeaderMap};
use serde_json::{Value, json};

use super::protocol::Version;

/// In each of a card's two lists. Much of the card is copied or searched once for each interface.
pub(crate) const CARD_PATH: &str = ".well-known/agent-card.json";
pub(crate) const MAX_INTERFACES: usize = 32;
/// What is not named here may lead past the node, or rest on the card as it was, as a signature does.
const KEPT: [&str; 9] = [
    "name",
    "description",
    "version",
    "provider",
    "documentationUrl",
    "iconUrl",
    "defaultInputModes",
    "defaultOutputModes",
    "skills",
];

pub(crate) struct Card {
    kept: Value,
    pub(crate) interfaces: Vec<Interface>,
}

pub(crate) struct Interface {
    pub(crate) version: Version,
    /// With its query. The host is always the one that the operator named, which alone gets the credentials.
    pub(crate) path: String,
    pub(crate) tenant: Option<String>,
}

impl Card {
    pub(crate) fn own(kept: Value) -> Self {
        Self {
            kept,
            interfaces: [Version::V1, Version::V03]
                .map(|version| Interface {
                    version,
                    path: String::new(),
                    tenant: None,
                })
                .into(),
        }
    }

    /// `None` unless it has a JSON-RPC interface in a version that the node speaks, and not too many others.
    pub(crate) fn read(card: &Value, source: &Url) -> Option<Self> {
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let mut offered = list(&card["supportedInterfaces"]);
        let additional = list(&card["additionalInterfaces"]);
        if offered.len().max(additional.len()) > MAX_INTERFACES {
            return None;
        }
        let preferred = json!({"url": card["url"], "transport": card["preferredTransport"].as_str().unwrap_or("JSONRPC")});
        // The JSON-RPC of 0.2 is that of 0.3.
        let version = card["protocolVersion"]
            .as_str()
            .filter(|version| !version.starts_with("0.2."));
        for old in [preferred].into_iter().chain(additional) {
            offered.push(json!({"url": old["url"], "protocolBinding": old["transport"], "protocolVersion": version.unwrap_or("0.3")}));
        }
        let url_of = |interface: &Value| source.join(interface["url"].as_str()?).ok();
        let interfaces: Vec<_> = [Version::V1, Version::V03]
            .into_iter()
            .filter_map(|version| {
                let fits = |interface: &&Value| {
                    interface["protocolBinding"]
                        .as_str()
                        .is_some_and(|binding| binding.eq_ignore_ascii_case("JSONRPC"))
                        && interface["protocolVersion"]
                            .as_str()
                            .and_then(Version::parse)
                            == Some(version)
                };
                let (interface, url) = offered
                    .iter()
                    .filter(fits)
                    .find_map(|interface| Some((interface, url_of(interface)?)))?;
                let path = url.query().map_or_else(
                    || url.path().into(),
                    |query| format!("{}?{query}", url.path()),
                );
                Some(Interface {
                    version,
                    path,
                    tenant: interface["tenant"]
                        .as_str()
                        .filter(|tenant| !tenant.is_empty())
                        .map(String::from),
                })
            })
            .collect();

        let hosts: Vec<String> = offered
            .iter()
            .filter_map(url_of)
            .chain([source.clone()])
            .filter(Url::has_host)
            .map(|url| url.origin().ascii_serialization())
            .collect();
        let leads_past = |value: &Value| {
            let text = value.to_string().to_ascii_lowercase();
            hosts.iter().any(|host| text.contains(host))
        };
        let is_stray = |member: &str, value: &Value| match member {
            "documentationUrl" | "iconUrl" => {
                leads_past(value) || value.as_str().is_none_or(|url| Url::parse(url).is_err())
            }
            "provider" => leads_past(value),
            _ => value.is_null(),
        };
        let mut kept: Value = KEPT
            .into_iter()
            .filter(|member| !is_stray(member, &card[member]))
            .map(|member| (member, card[member].clone()))
            .collect();
        for skill in kept
            .get_mut("skills")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .filter_map(Value::as_object_mut)
        {
            skill.retain(|member, _| !member.starts_with("security"));
        }
        let extensions: Vec<_> = list(&card["capabilities"]["extensions"])
            .into_iter()
            .filter(|extension| !leads_past(extension))
            .collect();
        kept["capabilities"] = json!({"streaming": card["capabilities"]["streaming"] == true, "pushNotifications": false, "extensions": extensions});
        (!interfaces.is_empty()).then_some(Self { kept, interfaces })
    }

    pub(crate) fn skills(&self) -> Vec<String> {
        self.kept["skills"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|skill| skill["id"].as_str().unwrap_or_default().into())
            .collect()
    }

    /// The headers, cut down to the extensions that the card itself names.
    pub(crate) fn declared_among(&self, headers: &HeaderMap) -> HeaderMap {
        let extensions = self.kept["capabilities"]["extensions"].as_array();
        let declared: Vec<&str> = extensions
            .into_iter()
            .flatten()
            .filter_map(|extension| extension["uri"].as_str())
            .collect();
        let cut_down = headers.iter().filter_map(|(name, value)| {
            let asked: Vec<&str> = value.to_str().ok()?.split(',').map(str::trim).collect();
            let both: Vec<&str> = declared
                .iter()
                .copied()
                .filter(|uri| asked.contains(uri))
                .collect();
            Some((
                name.clone(),
                both.join(",").parse().ok().filter(|_| !both.is_empty())?,
            ))
        });
        cut_down.collect()
    }

    /// In the members of both versions at once, as the official SDKs serve it.
    pub(crate) fn at(&self, url: &str, needs_token: bool) -> Value {
        let mut card = self.kept.clone();
        card["supportedInterfaces"] = self.interfaces.iter().map(|interface| json!({"url": url, "protocolBinding": "JSONRPC", "protocolVersion": interface.version.number()})).collect();
        card["securitySchemes"] = json!({"tenzro": {"httpAuthSecurityScheme": {"scheme": "Bearer"}, "type": "http", "scheme": "bearer"}});
        if needs_token {
            (card["securityRequirements"], card["security"]) = (
                json!([{"schemes": {"tenzro": {"list": []}}}]),
                json!([{"tenzro": []}]),
            );
        }
        if self
            .interfaces
            .iter()
            .any(|interface| interface.version == Version::V03)
        {
            (
                card["url"],
                card["preferredTransport"],
                card["protocolVersion"],
            ) = (json!(url), json!("JSONRPC"), json!("0.3.0"));
        }
        card
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_of_version_0_2_is_read_and_one_of_an_unknown_version_is_not() {
        let source = "https://agent.example".parse().unwrap();
        let read = |version| Card::read(&json!({"url": "/", "protocolVersion": version}), &source);
        assert!(read("0.2.6").is_some());
        assert!(read("0.1.0").is_none());
    }

    #[test]
    fn a_card_with_too_many_interfaces_is_refused() {
        let source = "https://agent.example".parse().unwrap();
        for list in ["supportedInterfaces", "additionalInterfaces"] {
            let read = |count| {
                let card = json!({"url": "/", list: vec![json!({"url": "/other"}); count]});
                Card::read(&card, &source)
            };
            assert!(read(MAX_INTERFACES).is_some());
            assert!(read(MAX_INTERFACES + 1).is_none());
        }
    }
}
