//! The servers and tools that a file switches off.

use std::path::Path;

use serde_json::{Map, Value};

use super::syntax::PROJECTS;

/// The names that Gemini CLI, Codex, and Windsurf and its kin have for the two lists.
pub(super) const ONLY: [&str; 3] = ["includeTools", "enabled_tools", "enabledTools"];
pub(super) const NEVER: [&str; 3] = ["excludeTools", "disabled_tools", "disabledTools"];

#[derive(Clone, Default, PartialEq)]
pub(crate) struct ToolSwitches {
    only: Option<Vec<String>>,
    never: Vec<String>,
}

impl ToolSwitches {
    pub(super) fn of(entry: &Map<String, Value>, excluded: &[String]) -> Result<Self, String> {
        let mut switches = Self {
            only: None,
            never: excluded.into(),
        };
        for (member, value) in entry.iter().filter(|(_, value)| !value.is_null()) {
            if ONLY.contains(&member.as_str()) {
                switches
                    .only
                    .get_or_insert_default()
                    .extend(tool_names(member, value)?);
            } else if NEVER.contains(&member.as_str()) {
                switches.never.extend(tool_names(member, value)?);
            }
        }
        Ok(switches)
    }

    /// Some servers take a tool's name in any letter case.
    pub(crate) fn is_on(&self, tool: &str) -> bool {
        let is_included = self
            .only
            .as_ref()
            .is_none_or(|only| only.iter().any(|name| name == tool));
        is_included
            && !self
                .never
                .iter()
                .any(|name| name.eq_ignore_ascii_case(tool))
    }

    pub(super) fn into_members(self) -> impl Iterator<Item = (String, Value)> {
        let never = Some(self.never).filter(|never| !never.is_empty());
        [(ONLY[0], self.only), (NEVER[0], never)]
            .into_iter()
            .filter_map(|(member, names)| Some((member.into(), names?.into())))
    }
}

pub(super) fn off_because(
    name: &str,
    entry: &Map<String, Value>,
    whole: &Value,
    project: Option<&Path>,
) -> Option<&'static str> {
    let says = |member: &str, flag: bool| {
        entry.get(member).is_some_and(|value| {
            *value == flag || value.as_str().and_then(|text| text.parse().ok()) == Some(flag)
        })
    };
    let is_among = |list: &Value| texts(list).any(|listed| listed.eq_ignore_ascii_case(name));
    let of_project =
        project.map(|project| &whole[PROJECTS][&*project.to_string_lossy()]["disabledMcpServers"]);
    let excluding = [&whole["mcp"]["excluded"], &whole["excludeMCPServers"]];
    let allowing = [&whole["mcp"]["allowed"], &whole["allowMCPServers"]];
    if says("disabled", true) || says("enabled", false) || of_project.is_some_and(is_among) {
        Some("it is disabled")
    } else if excluding.into_iter().any(is_among) {
        Some("the file excludes it")
    } else if allowing
        .into_iter()
        .any(|list| texts(list).next().is_some() && !is_among(list))
    {
        Some("the file allows only other servers")
    } else {
        None
    }
}

/// Gemini CLI's list for all tools. It may name a tool with its server.
pub(super) fn excluded_by_file(server: &str, whole: &Value) -> Vec<String> {
    let prefixes = [format!("{server}__"), format!("mcp_{server}_")];
    let own_name = |name: &str| {
        prefixes
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix))
            .unwrap_or(name)
            .to_owned()
    };
    texts(&whole["tools"]["exclude"])
        .chain(texts(&whole["excludeTools"]))
        .map(own_name)
        .collect()
}

/// Gemini CLI allows a name with parameters, as in `search(query)`.
fn tool_names(member: &str, value: &Value) -> Result<Vec<String>, String> {
    let names: Vec<String> = serde_json::from_value(value.clone())
        .map_err(|_| format!("write its {member:?} as a list of names"))?;
    Ok(names
        .iter()
        .map(|name| name.split('(').next().unwrap_or_default().into())
        .collect())
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}
