//! The file belongs to other programs too, so a member that means nothing here is no error. One that is nearly ours is.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

pub(super) type Others = BTreeMap<String, IgnoredAny>;

pub(super) const OF_THE_FILE: [&str; 3] = ["mcpServers", "servers", "a2aAgents"];
pub(super) const OF_A_SERVER: [&str; 15] = [
    "type",
    "command",
    "args",
    "env",
    "cwd",
    "url",
    "serverUrl",
    "httpUrl",
    "headers",
    "disabled",
    "shared",
    "roots",
    "sandbox",
    "maxProcesses",
    "endIdleAfter",
];

pub(super) fn check(others: &Others, ours: &[&str]) -> Result<(), String> {
    let is_near = |written: &str, meant: &str| {
        let slips = if meant.len() <= 5 { 1 } else { 2 };
        written.len().abs_diff(meant.len()) <= slips
            && strsim::osa_distance(&written.to_lowercase(), &meant.to_lowercase()) <= slips
    };
    let slip = others
        .keys()
        .find_map(|written| Some((written, ours.iter().find(|meant| is_near(written, meant))?)));
    slip.map_or(Ok(()), |(written, meant)| {
        Err(format!(
            "it has {written:?}, which looks like a misspelt {meant:?}"
        ))
    })
}
