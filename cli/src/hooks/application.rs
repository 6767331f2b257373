//! Where each coding agent keeps its settings, and what it calls things.

use std::path::PathBuf;

use clap::ValueEnum;

use super::event::Moment;

#[derive(Clone, Copy, PartialEq, ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Application {
    ClaudeCode,
    Codex,
    #[value(alias = "gemini")]
    GeminiCli,
    Cursor,
}

impl Application {
    /// Claude Code's is the one that is not committed, since the hooks name paths of this machine.
    pub(super) fn project_settings(self) -> &'static str {
        match self {
            Self::ClaudeCode => ".claude/settings.local.json",
            Self::Codex => ".codex/hooks.json",
            Self::GeminiCli => ".gemini/settings.json",
            Self::Cursor => ".cursor/hooks.json",
        }
    }

    pub(super) fn user_settings(self) -> Option<PathBuf> {
        Some(
            self.home()?
                .join(if matches!(self, Self::Codex | Self::Cursor) {
                    "hooks.json"
                } else {
                    "settings.json"
                }),
        )
    }

    /// Those of the user, and those below a project.
    pub(super) fn mcp_files(self) -> (Option<PathBuf>, &'static str) {
        let in_home = |name| self.home().map(|home| home.join(name));
        match self {
            Self::ClaudeCode => (
                std::env::var_os("CLAUDE_CONFIG_DIR")
                    .map(PathBuf::from)
                    .or_else(std::env::home_dir)
                    .map(|home| home.join(".claude.json")),
                ".mcp.json",
            ),
            Self::Codex => (in_home("config.toml"), ".codex/config.toml"),
            Self::GeminiCli => (in_home("settings.json"), ".gemini/settings.json"),
            Self::Cursor => (in_home("mcp.json"), ".cursor/mcp.json"),
        }
    }

    pub(super) fn events(self) -> &'static [(&'static str, Moment)] {
        use Moment::{After, Before, Failure};
        match self {
            Self::ClaudeCode => &[
                ("PreToolUse", Before),
                ("PostToolUse", After),
                ("PostToolUseFailure", Failure),
            ],
            Self::Codex => &[("PreToolUse", Before), ("PostToolUse", After)],
            Self::GeminiCli => &[("BeforeTool", Before), ("AfterTool", After)],
            Self::Cursor => &[
                ("preToolUse", Before),
                ("postToolUse", After),
                ("postToolUseFailure", Failure),
            ],
        }
    }

    pub(super) fn last_step(self) -> &'static str {
        match self {
            Self::Codex => {
                "\nCodex skips a new hook until you trust it. Start Codex, and do that under /hooks."
            }
            _ => "\nStart it again if it is running.",
        }
    }

    fn home(self) -> Option<PathBuf> {
        let (variable, name) = match self {
            Self::ClaudeCode => (Some("CLAUDE_CONFIG_DIR"), ".claude"),
            Self::Codex => (Some("CODEX_HOME"), ".codex"),
            Self::GeminiCli => (None, ".gemini"),
            Self::Cursor => (None, ".cursor"),
        };
        variable
            .and_then(std::env::var_os)
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(name)))
    }
}
