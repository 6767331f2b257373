//! The file belongs to other programs too, so a member that means nothing here is no error.
//! It is one if it is nearly one of ours, and that one is missing.

use serde_json::{Map, Value};

use super::switches::{NEVER, ONLY};

/// An entry needs one of these.
const ADDRESSES: [&str; 4] = ["command", "url", "serverUrl", "httpUrl"];
const OPTIONAL: [&str; 13] = [
    "login",
    "args",
    "env",
    "envFile",
    "cwd",
    "headers",
    "disabled",
    "enabled",
    "shared",
    "roots",
    "sandbox",
    "maxProcesses",
    "endIdleAfter",
];
/// Members of other programs that are a letter from one of ours.
const OF_OTHERS: [&str; 2] = ["root", "cmd"];

pub(super) fn check_file(whole: &Value, has_list: bool) -> Result<(), String> {
    let ours: &[&str] = if has_list {
        &["a2aAgents"]
    } else {
        &["mcpServers", "servers", "a2aAgents"]
    };
    whole
        .as_object()
        .map_or(Ok(()), |members| check(members, ours))
}

pub(super) fn check_entry(entry: &Map<String, Value>) -> Result<(), String> {
    if !ADDRESSES.iter().any(|member| entry.contains_key(*member)) {
        check(entry, &ADDRESSES)?;
    }
    check(entry, &[&OPTIONAL[..], &ONLY, &NEVER].concat())
}

fn check(members: &Map<String, Value>, ours: &[&str]) -> Result<(), String> {
    let is_foreign = |written: &&String| {
        !ours.contains(&written.as_str()) && !OF_OTHERS.contains(&written.as_str())
    };
    for written in members.keys().filter(is_foreign) {
        if let Some(meant) = ours
            .iter()
            .find(|meant| !members.contains_key(**meant) && is_near(written, meant))
        {
            return Err(format!(
                "it has {written:?}, which looks like a misspelt {meant:?}"
            ));
        }
    }
    Ok(())
}

fn is_near(written: &str, meant: &str) -> bool {
    let slips = if meant.len() < 9 { 1 } else { 2 };
    written.len().abs_diff(meant.len()) <= slips
        && strsim::osa_distance(&written.to_lowercase(), &meant.to_lowercase()) <= slips
}
