//! The servers in a client's file, and edits of it that leave all else as it was typed.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value};

use super::{
    ConfigError, Server, Surroundings, entry, json_file,
    origin::{ORIGIN_MEMBER, Origin},
    switches,
    syntax::{Contents, Edit, Found, PROJECTS},
    toml_file,
};

/// The members of an entry that say how to reach its server. The rest are the client's own settings.
const TRANSPORT: [&str; 19] = [
    "type",
    "transport",
    "command",
    "args",
    "env",
    "envFile",
    "env_vars",
    "cwd",
    "url",
    "serverUrl",
    "httpUrl",
    "headers",
    "http_headers",
    "env_http_headers",
    "bearer_token_env_var",
    "sandbox",
    "shared",
    "maxProcesses",
    "endIdleAfter",
];
const ON_THIS_PROJECT: &str = "it works on the project that the client has open, which this file does not name and the node cannot know; move it to the project's own file, or give a whole path";

pub struct ClientFile {
    pub text: String,
    pub servers: Vec<Listed>,
    pub(super) agents: Vec<Listed>,
    is_toml: bool,
}

/// A server, as its client's file has it.
pub struct Listed {
    pub name: String,
    pub entry: Map<String, Value>,
    pub off_because: Option<&'static str>,
    /// Claude Code keeps such servers in the user's own file.
    pub(super) of_one_project: Option<PathBuf>,
    /// The members that lead from the file's root to the entry.
    pub(super) place: Vec<String>,
    /// Tools that the file switches off outside the entry.
    pub(super) excluded_tools: Vec<String>,
    origin: Origin,
}

pub enum Replacement<'a> {
    Entry(Map<String, Value>),
    /// An entry of another file, as it was typed there.
    Original(&'a ClientFile, &'a Listed),
}

impl ClientFile {
    pub fn parse(text: String, path: &Path) -> Result<Self, ConfigError> {
        let is_toml = path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        let Contents {
            whole,
            servers,
            agents,
        } = if is_toml {
            toml_file::read(&text)?
        } else {
            json_file::read(&text)?
        };
        let origin = Origin::of(path, &whole);
        let list = |found: Vec<Found>| -> Result<Vec<Listed>, ConfigError> {
            found
                .into_iter()
                .map(|found| Listed::new(found, &whole, &origin))
                .collect()
        };
        let servers = list(servers)?;
        let mut labels = HashSet::new();
        if let Some(twin) = servers.iter().find(|listed| !labels.insert(listed.label())) {
            return Err(ConfigError::Malformed(format!(
                "the server {:?} is there twice",
                twin.name
            )));
        }
        Ok(Self {
            servers,
            agents: list(agents)?,
            text,
            is_toml,
        })
    }

    /// The text, with those entries replaced that `replacement` gives something for.
    pub fn edited<'a>(
        &self,
        replacement: impl Fn(&Listed) -> Option<Replacement<'a>>,
    ) -> Result<String, ConfigError> {
        let changes = self
            .servers
            .iter()
            .filter_map(|listed| Some((&listed.place[..], replacement(listed)?.of(listed))));
        if self.is_toml {
            toml_file::edit(&self.text, changes)
        } else {
            json_file::edit(&self.text, changes)
        }
    }
}

impl<'a> Replacement<'a> {
    fn of(self, listed: &'a Listed) -> Edit<'a> {
        match self {
            Self::Entry(after) => Edit::Entry {
                before: &listed.entry,
                after,
            },
            Self::Original(file, original) => Edit::Original {
                text: &file.text,
                place: &original.place,
            },
        }
    }
}

impl Listed {
    fn new((place, entry): Found, whole: &Value, origin: &Origin) -> Result<Self, ConfigError> {
        let name = place.last().cloned().unwrap_or_default();
        let problem = |problem: &str| ConfigError::Server {
            name: name.clone(),
            problem: problem.into(),
        };
        let Value::Object(entry) = entry else {
            return Err(problem("its entry is not an object"));
        };
        let of_one_project = (place.first().is_some_and(|first| first == PROJECTS))
            .then(|| place.get(1).map(PathBuf::from))
            .flatten();
        let origin = match (entry.get(ORIGIN_MEMBER), &of_one_project) {
            (Some(kept), _) => serde_json::from_value(kept.clone())
                .map_err(|_| problem("a newer tenzro has wrapped it"))?,
            (None, Some(project)) => origin.in_project(project),
            (None, None) => origin.clone(),
        };
        Ok(Self {
            off_because: switches::off_because(&name, &entry, whole, of_one_project.as_deref()),
            excluded_tools: switches::excluded_by_file(&name, whole),
            name,
            entry,
            of_one_project,
            place,
            origin,
        })
    }

    /// It tells the server from all others of its file.
    pub fn label(&self) -> String {
        match &self.of_one_project {
            Some(project) => format!("{} (in {})", self.name, project.display()),
            None => self.name.clone(),
        }
    }

    /// An entry that means the same wherever the node keeps it, or why there is none.
    pub fn moved(&self, surroundings: &dyn Surroundings) -> Result<Value, String> {
        let mut entry = self.entry.clone();
        entry.retain(|member, _| TRANSPORT.contains(&member.as_str()));
        let origin = self.origin.for_wrapping();
        if origin.project.is_none() && entry::needs_project(&entry) {
            return Err(ON_THIS_PROJECT.into());
        }
        entry.extend(switches::ToolSwitches::of(&self.entry, &self.excluded_tools)?.into_members());
        // The server had the client's roots before.
        entry.insert("roots".into(), true.into());
        entry::resolve(&entry, &origin, surroundings)?;
        entry.insert(
            ORIGIN_MEMBER.into(),
            serde_json::to_value(origin).map_err(|error| error.to_string())?,
        );
        Ok(entry.into())
    }

    /// The entry with the client's own settings, and this program in the server's place.
    pub fn bridged(&self, program: &Path, arguments: Vec<String>) -> Replacement<'static> {
        let mut entry = self.entry.clone();
        entry.retain(|member, _| !TRANSPORT.contains(&member.as_str()));
        if self.entry.contains_key("type") {
            entry.insert("type".into(), "stdio".into());
        }
        entry.insert("command".into(), program.display().to_string().into());
        entry.insert("args".into(), arguments.into());
        Replacement::Entry(entry)
    }

    pub(super) fn server(&self, surroundings: &dyn Surroundings) -> Result<Server, ConfigError> {
        let resolve = || {
            let server = entry::resolve(&self.entry, &self.origin, surroundings)?;
            Ok(Server {
                tools: switches::ToolSwitches::of(&self.entry, &self.excluded_tools)?,
                ..server
            })
        };
        resolve().map_err(|problem| ConfigError::Server {
            name: self.name.clone(),
            problem,
        })
    }
}
