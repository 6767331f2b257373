//! Edits a coding agent's settings. All else in the file stays as it was typed.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstNode, CstObject, CstRootNode},
    json,
};

use super::{
    application::Application,
    event::{Moment, PATIENCE},
};
use crate::{mcp::client_file, text_file};

/// It tells the node's hooks from all others.
const MARK: &str = " hooks run ";
/// Longer than the hook's own deadline, since a hook that times out lets the tool run.
const TIMEOUT_S: u64 = 2 * PATIENCE.as_secs();

pub(super) struct Settings {
    path: PathBuf,
    root: CstRootNode,
    top: CstObject,
}

impl Settings {
    pub(super) fn read(path: &Path) -> Result<Self> {
        // People link these files from a repository of their own.
        let path = fs::canonicalize(path).unwrap_or(path.into());
        let text = path
            .exists()
            .then(|| text_file::read(&path))
            .transpose()?
            .filter(|text| !text.trim().is_empty());
        let text = text.unwrap_or("{}\n".into());
        let unreadable =
            |cause: String| anyhow!("{} is not an object of JSON: {cause}", path.display());
        // This reader bounds the nesting.
        serde_json_lenient::from_str_lenient::<serde_json::Map<_, _>>(&text)
            .map_err(|error| unreadable(error.to_string()))?;
        let root = CstRootNode::parse(&text, &ParseOptions::default())
            .map_err(|error| unreadable(error.to_string()))?;
        Ok(Self {
            top: root.object_value_or_set(),
            root,
            path,
        })
    }

    pub(super) fn install(
        self,
        application: Application,
        program: &str,
        options: &[String],
    ) -> Result<()> {
        self.remove_ours();
        if application == Application::Cursor && self.top.get("version").is_none() {
            self.top.append("version", 1.into());
        }
        let unexpected = || {
            format!(
                "\"hooks\" in {} is not as {application} has it",
                self.path.display()
            )
        };
        let hooks = self
            .top
            .object_value_or_create("hooks")
            .with_context(unexpected)?;
        let options = shlex::try_join(options.iter().map(String::as_str))?;
        for &(event, moment) in application.events() {
            // Only the exit code 2 stops a tool, so a program that is missing or crashes has to end in that too.
            let or_refuse = if moment == Moment::Before {
                " || exit 2"
            } else {
                ""
            };
            let command = format!(
                "{}{MARK}{application} {moment} {options}{or_refuse}",
                shlex::try_quote(program)?
            );
            hooks
                .array_value_or_create(event)
                .with_context(unexpected)?
                .append(entry(application, moment, command));
        }
        self.write()
    }

    /// Says whether there were any. A list that held nothing else goes too.
    fn remove_ours(&self) -> bool {
        let Some(hooks) = self.top.object_value("hooks") else {
            return false;
        };
        let mut had_any = false;
        for event in hooks.properties() {
            if event
                .value()
                .is_some_and(|list| remove_from(&list, &mut had_any))
            {
                event.remove();
            }
        }
        if let Some(member) = self
            .top
            .get("hooks")
            .filter(|_| had_any && hooks.properties().is_empty())
        {
            member.remove();
        }
        had_any
    }

    fn write(&self) -> Result<()> {
        let text = self.root.to_string();
        if self.path.exists() {
            return client_file::replace(&self.path, text.as_bytes());
        }
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        text_file::create(&self.path, &text)
    }
}

pub(super) fn uninstall(path: &Path) -> Result<bool> {
    let settings = Settings::read(path)?;
    let had_any = settings.remove_ours();
    if had_any {
        settings.write()?;
    }
    Ok(had_any)
}

/// The list holds hooks, or groups of them. Says whether this has emptied it.
fn remove_from(list: &CstNode, had_any: &mut bool) -> bool {
    let elements = list
        .as_array()
        .map(|list| list.elements())
        .unwrap_or_default();
    let mut kept = elements.len();
    for element in &elements {
        let member = |name| element.as_object()?.get(name)?.value();
        let command =
            member("command").and_then(|command| command.as_string_lit()?.decoded_value().ok());
        let is_ours = command.is_some_and(|command| {
            command.contains(MARK) && command.contains("=did:tenzro:agent:")
        });
        *had_any |= is_ours;
        if is_ours || member("hooks").is_some_and(|group| remove_from(&group, had_any)) {
            element.clone().remove();
            kept -= 1;
        }
    }
    kept == 0 && !elements.is_empty()
}

fn entry(application: Application, moment: Moment, command: String) -> CstInputValue {
    let timeout = if application == Application::GeminiCli {
        1000 * TIMEOUT_S
    } else {
        TIMEOUT_S
    };
    match (application, moment) {
        (Application::Cursor, _) => {
            json!({"command": command, "timeout": timeout, "failClosed": (moment == Moment::Before)})
        }
        (Application::ClaudeCode, Moment::Before) => {
            json!({"matcher": "*", "hooks": [{"type": "command", "command": command, "timeout": timeout, "onFailure": "block"}]})
        }
        _ => {
            json!({"matcher": "*", "hooks": [{"type": "command", "command": command, "timeout": timeout}]})
        }
    }
}
