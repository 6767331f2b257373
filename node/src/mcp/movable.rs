//! Turns an entry of a client's file into one that means the same to the node, or says why there is none.

use std::path::Path;

use serde_json::{Map, Value, json};
use tenzro_mcp_gateway::Config;

use super::client_file::Server;

/// The members of an entry that say how to reach its server. The rest are the client's own settings.
pub const TRANSPORT: [&str; 14] = [
    "type",
    "command",
    "args",
    "env",
    "envFile",
    "cwd",
    "url",
    "serverUrl",
    "httpUrl",
    "headers",
    "sandbox",
    "shared",
    "maxProcesses",
    "endIdleAfter",
];
const EDITOR_DIRECTORIES: [&str; 4] = [".vscode", ".cursor", ".roo", ".gemini"];
const FOR_ANY_PROJECT: &str = "it works on the project that the client has open, which this file does not name and the node cannot know; move it to the project's own file, or give a whole path";

/// The entry as the node is to have it, or why it cannot.
pub fn movable(server: &Server, config: &Path) -> Result<Value, String> {
    let mut entry = server.entry.clone();
    let arguments = entry.get("args").and_then(Value::as_array);
    if entry.get("disabled") == Some(&json!(true)) || entry.get("enabled") == Some(&json!(false)) {
        return Err("it is disabled".into());
    } else if arguments
        .is_some_and(|arguments| arguments.starts_with(&[json!("mcp"), json!("connect")]))
    {
        return Err("it goes through a node already".into());
    } else if entry.contains_key("envFile") {
        return Err("the node reads no \"envFile\"; move its values to \"env\"".into());
    }
    entry.retain(|member, _| TRANSPORT.contains(&member.as_str()));
    let project = project_directory(config);
    if project.is_none() && needs_project(&entry) {
        return Err(FOR_ANY_PROJECT.into());
    }
    // A server that falls back on its working directory must not find the user's files there.
    let directory = &project.map_or_else(std::env::temp_dir, Path::to_owned);
    entry
        .values_mut()
        .for_each(|value| fill_in_editor_variables(value, directory));
    if Value::Object(entry.clone())
        .to_string()
        .contains("${input:")
    {
        return Err(
            "only its editor can fill in ${input:…}; use ${env:NAME} or ${file:PATH}".into(),
        );
    }
    if entry.contains_key("command") {
        let given = entry.get("cwd").and_then(Value::as_str).unwrap_or_default();
        if !given.starts_with('$') {
            entry.insert(
                "cwd".into(),
                directory.join(given).display().to_string().into(),
            );
        }
    }
    // The server had the client's roots before.
    entry.insert("roots".into(), true.into());
    let trial = json!({"mcpServers": {"entry": entry}});
    match Config::parse(&trial.to_string(), &|name| std::env::var(name).ok()) {
        Ok(_) => Ok(entry.into()),
        Err(tenzro_mcp_gateway::ConfigError::Server { problem, .. }) => Err(problem),
        Err(error) => Err(error.to_string()),
    }
}

/// Editors keep a project's file in a directory of their own, and start its programs in the one above.
/// A file among the user's own settings is for every project, and so has none.
fn project_directory(config: &Path) -> Option<&Path> {
    let mut directory = config.parent()?;
    if EDITOR_DIRECTORIES
        .iter()
        .any(|name| directory.ends_with(name))
    {
        directory = directory.parent()?;
    }
    let is_editors_profile = directory
        .ancestors()
        .any(|above| above.ends_with("User") && above.join("globalStorage").exists());
    Some(directory).filter(|directory| !is_editors_profile && !holds_user_settings(directory))
}

fn holds_user_settings(directory: &Path) -> bool {
    let Some(home) = std::env::home_dir().and_then(|home| home.canonicalize().ok()) else {
        return false;
    };
    let first = directory
        .strip_prefix(&home)
        .ok()
        .and_then(|inside| inside.iter().next()?.to_str());
    home.starts_with(directory)
        || first.is_some_and(|name| name.starts_with('.') || name == "Library")
}

fn needs_project(entry: &Map<String, Value>) -> bool {
    let text_of = |member| entry.get(member).and_then(Value::as_str);
    let arguments = entry
        .get("args")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    let variables = entry
        .get("env")
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(Map::values);
    let mut words = arguments
        .chain(variables)
        .filter_map(Value::as_str)
        .chain(text_of("command"));
    let is_relative = |word: &str| {
        [".", ".."].contains(
            &word
                .rsplit('=')
                .next()
                .and_then(|path| path.split('/').next())
                .unwrap_or_default(),
        )
    };
    let has_relative_paths = match text_of("cwd") {
        Some(directory) => !directory.starts_with(['/', '$']),
        None => words.any(is_relative),
    };
    has_relative_paths
        || Value::Object(entry.clone())
            .to_string()
            .contains("${workspace")
}

fn fill_in_editor_variables(value: &mut Value, project: &Path) {
    match value {
        Value::String(text) => {
            let home = std::env::home_dir().unwrap_or_default();
            let known = [
                ("workspaceFolder", project.as_os_str()),
                (
                    "workspaceFolderBasename",
                    project.file_name().unwrap_or_default(),
                ),
                ("userHome", home.as_os_str()),
                ("pathSeparator", "/".as_ref()),
            ];
            *text = known.iter().fold(text.clone(), |text, (name, value)| {
                text.replace(&format!("${{{name}}}"), &value.to_string_lossy())
            });
        }
        Value::Array(values) => values
            .iter_mut()
            .for_each(|value| fill_in_editor_variables(value, project)),
        Value::Object(members) => members
            .values_mut()
            .for_each(|value| fill_in_editor_variables(value, project)),
        _ => {}
    }
}
