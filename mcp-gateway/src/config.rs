//! The MCP configuration file that people already have for their clients.
//!
//! One reader serves `--mcp-config` and `tenzro mcp wrap`. No error quotes a value, which may be a secret.

mod client_file;
mod command;
mod entry;
mod env_file;
mod json_file;
mod origin;
pub(crate) mod outline;
mod spelling;
mod switches;
mod syntax;
mod toml_file;
mod variables;

use std::{collections::BTreeMap, path::Path, time::Duration};

pub use client_file::{ClientFile, Listed, Replacement};
pub use command::Command;
use reqwest::{Url, header::HeaderMap};
use switches::ToolSwitches;
use tenzro_runtime::NODE_UPSTREAM;
pub use variables::Surroundings;

use crate::login::LoginOptions;

/// Between an upstream's name and its tool's, where `/mcp` serves several.
const SEPARATOR: &str = "__";
/// Of all servers together.
pub(crate) const MAX_PROCESSES: usize = 1024;
const MAX_SERVERS: usize = 256;
const MAX_SERVER_NAME_BYTES: usize = 64;
/// It leaves room for a number.
const MAX_STEM_BYTES: usize = 56;

#[derive(Clone, Default, PartialEq)]
pub struct Config {
    servers: BTreeMap<String, Server>,
    agents: BTreeMap<String, Endpoint>,
    /// The servers of the file that the node does not serve, and why.
    left_out: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Server {
    pub(crate) transport: Transport,
    /// All agents use one process or session.
    pub(crate) is_shared: bool,
    /// Each person connects their own account. The node introduces itself with these.
    pub(crate) personal_login: Option<LoginOptions>,
    /// Whether it may have a client's roots: always, never, or, if unset, during a call.
    pub(crate) roots: Option<bool>,
    /// How many processes or sessions agents may have of it.
    pub(crate) max_lanes: usize,
    /// One of those ends after this long without use.
    pub(crate) idle_time: Duration,
    pub(crate) tools: ToolSwitches,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Transport {
    Stdio(Command),
    Http(Box<Endpoint>),
}

#[derive(Clone, PartialEq)]
pub(crate) struct Endpoint {
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    /// The file says that it speaks HTTP+SSE.
    pub(crate) is_legacy: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("it is not an MCP configuration: {0}")]
    Malformed(String),
    #[error(
        "it needs one list of servers: \"mcpServers\", \"servers\", \"mcp.servers\", or Codex's [mcp_servers]"
    )]
    NoServers,
    #[error("it needs one list of servers, and has several")]
    SeveralLists,
    #[error("it has more than {MAX_SERVERS} servers")]
    TooMany,
    #[error("rename the server {0:?}: the node keeps that name for itself")]
    Name(String),
    #[error("rename the server {0:?} or {1:?}: their tools could get the same name")]
    Clash(String, String),
    #[error("server {name:?}: {problem}")]
    Server { name: String, problem: String },
}

impl Config {
    pub const RESERVED_NAMES: [&str; 4] = [NODE_UPSTREAM, "compact", ".", ".."];

    /// `path` tells which client the file is for, and which project.
    pub fn parse(
        text: &str,
        path: &Path,
        surroundings: &dyn Surroundings,
    ) -> Result<Self, ConfigError> {
        let file = ClientFile::parse(text.into(), path)?;
        let mut config = Self::default();
        for listed in &file.servers {
            if let Some(why) = listed.off_because {
                config.left_out.insert(listed.label(), why.into());
            } else if listed.of_one_project.is_some() {
                let why = "it is for one project only; `tenzro mcp wrap` takes such servers";
                config.left_out.insert(listed.label(), why.into());
            } else {
                config.add_server(&plain_name(&listed.name), listed.server(surroundings)?)?;
            }
        }
        for listed in file
            .agents
            .iter()
            .filter(|listed| listed.off_because.is_none())
        {
            config.add_agent(
                &plain_name(&listed.name),
                listed.server(surroundings)?.transport,
            )?;
        }
        Ok(config)
    }

    /// With one more A2A agent, which needs no headers.
    pub fn with_agent(mut self, name: &str, url: &str) -> Result<Self, ConfigError> {
        let url = entry::web_url(url).map_err(|problem| ConfigError::Server {
            name: name.into(),
            problem: problem.into(),
        })?;
        self.add_agent(&plain_name(name), Transport::Http(Endpoint::at(url).into()))?;
        Ok(self)
    }

    /// The words of a client's name for a server, joined by hyphens. Clients allow any name.
    pub fn stem(name: &str) -> String {
        let words: Vec<&str> = name
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        if words.is_empty() {
            return "server".into();
        }
        words.join("-").chars().take(MAX_STEM_BYTES).collect()
    }

    pub fn left_out(&self) -> &BTreeMap<String, String> {
        &self.left_out
    }

    pub fn merged(mut self, other: Self) -> Result<Self, ConfigError> {
        self.left_out.extend(other.left_out);
        for (name, server) in other.servers {
            self.add_server(&name, server)?;
        }
        for (name, endpoint) in other.agents {
            self.add_agent(&name, Transport::Http(endpoint.into()))?;
        }
        Ok(self)
    }

    /// The upstream, and its own name for the tool, behind a name that `/mcp` lists.
    pub fn route<'a>(&'a self, listed: &'a str) -> Option<(&'a str, &'a str)> {
        self.servers
            .keys()
            .find_map(|name| Some((name.as_str(), listed.strip_prefix(&self.prefix(name))?)))
    }

    /// What `/mcp` puts before the names of an upstream's tools.
    pub fn prefix(&self, upstream: &str) -> String {
        if self.servers.len() == 1 {
            String::new()
        } else {
            format!("{upstream}{SEPARATOR}")
        }
    }

    /// That of an MCP server over HTTP.
    pub fn url_of(&self, name: &str) -> Option<&Url> {
        self.servers.get(name)?.url()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.servers.keys().map(String::as_str)
    }

    /// The servers that the node starts, by name.
    pub fn commands(&self) -> impl Iterator<Item = (&str, &Command)> {
        self.servers
            .iter()
            .filter_map(|(name, server)| match &server.transport {
                Transport::Stdio(command) => Some((name.as_str(), command)),
                Transport::Http(_) => None,
            })
    }

    pub(crate) fn servers(&self) -> impl Iterator<Item = (&String, &Server)> {
        self.servers.iter()
    }

    pub(crate) fn agents(&self) -> impl Iterator<Item = (&String, &Endpoint)> {
        self.agents.iter()
    }

    fn add_agent(&mut self, name: &str, transport: Transport) -> Result<(), ConfigError> {
        self.check_name(name)?;
        let problem = match transport {
            Transport::Stdio(_) => "an A2A agent needs a \"url\"",
            Transport::Http(endpoint) => match self.agents.insert(name.into(), *endpoint) {
                Some(_) => "two A2A agents have this name",
                None => return Ok(()),
            },
        };
        Err(ConfigError::Server {
            name: name.into(),
            problem: problem.into(),
        })
    }

    fn check_name(&self, name: &str) -> Result<(), ConfigError> {
        if Self::RESERVED_NAMES.contains(&name) {
            return Err(ConfigError::Name(name.into()));
        }
        (self.servers.len() + self.agents.len() < MAX_SERVERS)
            .then_some(())
            .ok_or(ConfigError::TooMany)
    }

    fn add_server(&mut self, name: &str, server: Server) -> Result<(), ConfigError> {
        self.check_name(name)?;
        let shadows = |short: &str, long: &str| {
            format!("{long}{SEPARATOR}").starts_with(&format!("{short}{SEPARATOR}"))
        };
        match self
            .servers
            .keys()
            .find(|other| shadows(other, name) || shadows(name, other))
        {
            Some(other) => Err(ConfigError::Clash(other.clone(), name.into())),
            None => {
                self.servers.insert(name.into(), server);
                Ok(())
            }
        }
    }
}

impl Server {
    pub(crate) fn url(&self) -> Option<&Url> {
        match &self.transport {
            Transport::Http(endpoint) => Some(&endpoint.url),
            Transport::Stdio(_) => None,
        }
    }
}

impl Endpoint {
    pub(crate) fn at(url: Url) -> Self {
        Self {
            url,
            headers: HeaderMap::new(),
            is_legacy: false,
        }
    }

    /// Another place at the same origin. The endpoint's query may hold a key, and stays unless `path` has its own.
    pub(crate) fn with_path(&self, path: &str) -> Url {
        let (path, query) = path
            .split_once('?')
            .map_or((path, None), |(path, query)| (path, Some(query)));
        let mut url = self.url.clone();
        url.set_path(path);
        url.set_query(query.or(self.url.query()));
        url
    }
}

/// One that can stand in a path and in Terms.
fn plain_name(name: &str) -> String {
    let has_plain_letters = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    if has_plain_letters && (1..=MAX_SERVER_NAME_BYTES).contains(&name.len()) {
        name.into()
    } else {
        Config::stem(name)
    }
}

#[cfg(test)]
mod tests;
