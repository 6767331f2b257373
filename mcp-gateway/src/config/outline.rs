//! What the admin log says of an upstream. Entries cannot be taken back, so only what is known to be no secret is shown.

use std::{collections::BTreeMap, path::Path};

use axum::http::HeaderMap;
use reqwest::Url;
use tenzro_audit::UpstreamOutline;
use tenzro_primitives::Digest;

use super::{Command, Config, Endpoint, Transport};

const HIDDEN: &str = "…";
const MAX_TARGET_BYTES: usize = 4096;
/// Programs whose first operand names what they run.
const LAUNCHERS: [&str; 9] = [
    "npx", "bunx", "pnpx", "uvx", "pipx", "uv", "python", "python3", "deno",
];
/// What may stand before that operand. None takes a secret as its value.
const BEFORE_OPERAND: [&str; 8] = ["-y", "--yes", "-q", "--quiet", "-m", "run", "tool", "--"];

impl Config {
    pub(crate) fn outlines(&self) -> BTreeMap<String, UpstreamOutline> {
        let servers = self.servers().map(|(name, server)| {
            let outline = match &server.transport {
                Transport::Stdio(command) => of_command(command),
                Transport::Http(endpoint) => of_endpoint("http", endpoint),
            };
            (name.clone(), outline)
        });
        let agents = self
            .agents()
            .map(|(name, endpoint)| (name.clone(), of_endpoint("a2a", endpoint)));
        servers.chain(agents).collect()
    }
}

fn of_command(command: &Command) -> UpstreamOutline {
    let program = Path::new(&command.name).file_name().unwrap_or_default();
    let operand = command
        .args
        .iter()
        .position(|word| !BEFORE_OPERAND.contains(&word.as_str()));
    let operand = operand.filter(|_| LAUNCHERS.iter().any(|launcher| program == *launcher));
    let directory = command.cwd.clone().unwrap_or_default();
    let shown = |(place, word): (usize, &String)| {
        let is_operand = Some(place) <= operand && is_package(word);
        if is_operand || (!word.is_empty() && directory.join(word).exists()) {
            return word.clone();
        }
        let (flag, rest) = word
            .split_once('=')
            .map_or((word.as_str(), String::new()), |(flag, _)| {
                (flag, format!("={HIDDEN}"))
            });
        if is_flag(flag) {
            format!("{flag}{rest}")
        } else {
            HIDDEN.into()
        }
    };
    let words: Vec<String> = [command.name.clone()]
        .into_iter()
        .chain(command.args.iter().enumerate().map(shown))
        .collect();
    let whole = format!(
        "{:?}",
        (&command.name, &command.args, &command.env, &command.cwd)
    );
    outline("stdio", words.join(" "), &whole)
}

fn of_endpoint(transport: &str, Endpoint { url, headers, .. }: &Endpoint) -> UpstreamOutline {
    of_url(transport, url, headers)
}

/// Some services put the key into the path.
pub(crate) fn of_url(transport: &str, url: &Url, headers: &HeaderMap) -> UpstreamOutline {
    let is_plain = |segment: &&str| {
        segment.len() <= 8 && segment.chars().all(|letter| letter.is_ascii_lowercase())
            || *segment == "v1"
    };
    let path: Vec<&str> = url
        .path()
        .split('/')
        .map(|segment| Some(segment).filter(is_plain).unwrap_or(HIDDEN))
        .collect();
    let target = format!("{}{}", url.origin().ascii_serialization(), path.join("/"));
    let headers: Vec<_> = headers
        .iter()
        .map(|(name, value)| (name, value.as_bytes()))
        .collect();
    outline(transport, target, &format!("{:?}", (url.as_str(), headers)))
}

fn outline(transport: &str, mut target: String, whole: &str) -> UpstreamOutline {
    target.truncate(target.floor_char_boundary(MAX_TARGET_BYTES));
    UpstreamOutline {
        transport: transport.into(),
        target,
        digest: Digest::of(whole.as_bytes()),
    }
}

fn is_package(word: &str) -> bool {
    word.chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "@/._-".contains(letter))
}

/// A short flag can have its value right behind it, as in `-phunter`.
fn is_flag(word: &str) -> bool {
    match word.strip_prefix("--") {
        Some(name) => name
            .chars()
            .all(|letter| letter.is_ascii_lowercase() || letter == '-'),
        None => word.len() == 2 && word.starts_with('-'),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn outline_of(server: Value) -> UpstreamOutline {
        let config =
            crate::config::tests::parse(&json!({"mcpServers": {"a": server}}).to_string()).unwrap();
        config.outlines().remove("a").unwrap()
    }

    #[test]
    fn a_target_shows_what_runs_and_no_secret() {
        for (server, target) in [
            (
                json!({"command": "npx", "args": ["-y", "@stripe/mcp@1.2", "--api-key=sk_1", "--key", "sk_2", "-psk", "/"]}),
                "npx -y @stripe/mcp@1.2 --api-key=… --key … … /",
            ),
            (
                json!({"command": "npx", "args": ["--token", "abc", "pkg"]}),
                "npx --token … …",
            ),
            (
                json!({"command": "uvx", "args": ["git+https://me:pw@host/repo"]}),
                "uvx …",
            ),
            (json!({"command": "db", "args": ["hunter"]}), "db …"),
            (
                json!({"url": "https://me:pw@example.com/api/Zk3x9/mcp?key=1"}),
                "https://example.com/api/…/mcp",
            ),
        ] {
            assert_eq!(outline_of(server).target, target);
        }
    }

    #[test]
    fn a_hidden_part_changes_the_digest() {
        let with_key = |key: &str| {
            outline_of(json!({"url": "https://example.com/mcp", "headers": {"Authorization": key}}))
                .digest
        };
        assert_ne!(with_key("a"), with_key("b"));
    }
}
