//! Fills in the variables of an entry's texts, as its client would.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::{Captures, Regex};

use super::origin::{Dialect, Origin};

static REFERENCE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\$(?:\{([^}]*)\}|([A-Za-z_][A-Za-z0-9_]*))").ok());

/// What a configuration can quote.
pub trait Surroundings {
    fn variable(&self, name: &str) -> Option<String>;
    /// The text of a file, which may hold a secret.
    fn file(&self, path: &Path) -> Option<String>;
}

#[derive(Clone, Copy)]
pub(super) struct Variables<'a> {
    pub(super) origin: &'a Origin,
    pub(super) surroundings: &'a dyn Surroundings,
    /// Names that are the program's to fill in.
    pub(super) of_program: &'a [String],
}

impl Variables<'_> {
    pub(super) fn expand(&self, text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        let mut end = 0;
        for found in REFERENCE
            .iter()
            .flat_map(|reference| reference.captures_iter(text))
        {
            if let Some(value) = self.value(&found, text)? {
                expanded.extend([&text[end..found.get_match().start()], &value]);
                end = found.get_match().end();
            }
        }
        Ok(expanded + &text[end..])
    }

    /// It also takes `~` for the home directory.
    pub(super) fn path(&self, text: &str) -> Result<PathBuf, String> {
        self.without_tilde(&self.expand(text)?).map(PathBuf::from)
    }

    pub(super) fn without_tilde(&self, text: &str) -> Result<String, String> {
        match text.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                Ok(self.required("HOME")? + rest)
            }
            _ => Ok(text.into()),
        }
    }

    pub(super) fn required(&self, name: &str) -> Result<String, String> {
        self.surroundings
            .variable(name)
            .ok_or_else(|| format!("${{{name}}} is not set in the node's environment"))
    }

    pub(super) fn file(&self, path: &Path) -> Result<String, String> {
        self.surroundings
            .file(path)
            .ok_or_else(|| format!("the node cannot read {} as text", path.display()))
    }

    /// `None` leaves the reference as it is written.
    fn value(&self, found: &Captures<'_>, text: &str) -> Result<Option<String>, String> {
        match (found.get(1), found.get(2)) {
            (Some(braced), _) => self.braced(braced.as_str()),
            (_, Some(bare))
                if self.origin.dialect == Dialect::Gemini && !self.is_of_program(bare.as_str()) =>
            {
                // Inside a longer text, as in a password, it may be no variable at all.
                let is_whole = found.get_match().len() == text.len();
                self.required(bare.as_str())
                    .map(Some)
                    .or_else(|unset| if is_whole { Err(unset) } else { Ok(None) })
            }
            _ => Ok(None),
        }
    }

    fn braced(&self, reference: &str) -> Result<Option<String>, String> {
        let (name, default) = reference
            .split_once(":-")
            .map_or((reference, None), |(name, default)| (name, Some(default)));
        if self.is_of_program(name)
            || (self.origin.dialect == Dialect::Literal && !name.starts_with("file:"))
        {
            return Ok(None);
        }
        let is_bare = !name.contains(':') && !name.starts_with("workspace");
        match (self.named(name), default) {
            (Ok(value), _) => Ok(Some(value)),
            (Err(_), Some(default)) => Ok(Some(default.into())),
            (Err(_), None) if is_bare && self.origin.dialect == Dialect::Editor => Ok(None),
            (Err(problem), None) => Err(problem),
        }
    }

    fn named(&self, name: &str) -> Result<String, String> {
        let project = || {
            let unknown = || {
                format!(
                    "${{{name}}} is the project that the client has open, which this file does not name"
                )
            };
            self.origin.project.as_deref().ok_or_else(unknown)
        };
        match name.split_once(':').unwrap_or(("", name)) {
            ("", "workspaceFolder" | "workspaceRoot" | "workspacePath" | "CLAUDE_PROJECT_DIR") => {
                Ok(project()?.display().to_string())
            }
            ("", "workspaceFolderBasename") => Ok(project()?
                .file_name()
                .unwrap_or_default()
                .display()
                .to_string()),
            ("", "userHome") => self.required("HOME"),
            ("", "pathSeparator" | "/") => Ok("/".into()),
            ("" | "env", variable) => self.required(variable),
            ("file", path) => Ok(self
                .file(&self.origin.directory.join(self.without_tilde(path)?))?
                .trim()
                .into()),
            (kind, _) => Err(format!(
                "only its editor can fill in ${{{kind}:…}}; use ${{env:NAME}} or ${{file:PATH}}"
            )),
        }
    }

    fn is_of_program(&self, name: &str) -> bool {
        self.of_program.iter().any(|own| own == name)
    }
}
