//! Which client a file is for, and which project. The same entry means different things to different clients.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// In the node's own copy of a wrapped entry.
pub(super) const ORIGIN_MEMBER: &str = "tenzro/origin";
/// Some editors keep the file one level below their own folder, as in `.kiro/settings`.
const SUBFOLDERS: [&str; 3] = ["settings", "mcp", "mcpServers"];

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Origin {
    pub(super) dialect: Dialect,
    /// The file's own.
    pub(super) directory: PathBuf,
    /// A file among the user's own settings is for every project, and so has none.
    pub(super) project: Option<PathBuf>,
    /// Where programs start. Without it, that is where the node has started.
    pub(super) start: Option<PathBuf>,
}

/// How a client treats a dollar sign. All but Codex have `${env:NAME}` from the node.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Dialect {
    /// Claude Code, and a file that is the node's own: `${NAME}` has to be set.
    Braces,
    /// Claude Desktop, Cursor, VS Code and Windsurf pass `${NAME}` on as it is.
    Editor,
    /// Gemini CLI has `$NAME` too.
    Gemini,
    /// Codex takes every text as it is.
    Literal,
}

impl Origin {
    pub(super) fn of(path: &Path, whole: &Value) -> Self {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let directory = path.parent().unwrap_or(&path);
        let folder = editors_folder(&path);
        let base = folder.and_then(Path::parent).unwrap_or(directory);
        let project = Some(base.to_owned()).filter(|base| !holds_user_settings(base));
        let is_of_project = folder.is_some() || path.ends_with(".mcp.json");
        Self {
            dialect: Dialect::of(&path, whole),
            directory: directory.into(),
            start: project.clone().filter(|_| is_of_project),
            project,
        }
    }

    pub(super) fn in_project(&self, project: &Path) -> Self {
        Self {
            project: Some(project.into()),
            start: Some(project.into()),
            ..self.clone()
        }
    }

    /// A server that falls back on its working directory must not find the user's files there.
    pub(super) fn for_wrapping(&self) -> Self {
        Self {
            start: Some(self.project.clone().unwrap_or_else(std::env::temp_dir)),
            ..self.clone()
        }
    }
}

impl Dialect {
    fn of(path: &Path, whole: &Value) -> Self {
        let is_in = |folders: &[&str]| {
            path.parent()
                .is_some_and(|parent| folders.iter().any(|folder| parent.ends_with(folder)))
        };
        let is_named = |names: &[&str]| names.iter().any(|name| path.ends_with(name));
        if whole["mcp_servers"].is_object() {
            Self::Literal
        } else if is_in(&[".gemini"])
            || (is_named(&["settings.json"]) && whole["mcpServers"].is_object())
        {
            Self::Gemini
        } else if is_in(&[".vscode", ".cursor", "User", "windsurf"])
            || is_named(&["claude_desktop_config.json", "settings.json"])
        {
            Self::Editor
        } else {
            Self::Braces
        }
    }
}

/// Editors keep a project's file in a folder of their own, such as `.cursor`, and start its programs in the one above.
fn editors_folder(file: &Path) -> Option<&Path> {
    let mut folder = file.parent().filter(|_| !file.ends_with(".mcp.json"))?;
    if SUBFOLDERS.iter().any(|name| folder.ends_with(name)) {
        folder = folder.parent()?;
    }
    let name = folder.file_name()?.to_str()?.strip_prefix('.')?;
    let is_word = name
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    (is_word && name != "tenzro" && !name.starts_with("tmp")).then_some(folder)
}

fn holds_user_settings(directory: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let directory = real(directory);
    let is_editors_profile = directory
        .ancestors()
        .any(|above| above.ends_with("User") && above.join("globalStorage").exists());
    let is_users = |home: PathBuf| {
        let first = directory
            .strip_prefix(&home)
            .ok()
            .and_then(|inside| inside.iter().next()?.to_str());
        home.starts_with(&directory)
            || first.is_some_and(|name| name.starts_with('.') || name == "Library")
    };
    is_editors_profile
        || std::env::home_dir()
            .map(|home| real(&home))
            .is_some_and(is_users)
}
