//! The MCP configuration file that people already have for their clients.
//!
//! The comments and trailing commas that editors allow are passed over. No error quotes a value, which may be a secret.

mod command;
mod outline;
mod spelling;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use reqwest::{
    Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use serde::Deserialize;
use tenzro_runtime::NODE_UPSTREAM;

use crate::{object::Members, upstream::MAX_PROCESSES};
pub use command::Command;

/// Between an upstream's name and its tool's, where `/mcp` serves several.
const SEPARATOR: &str = "__";
const MAX_SERVERS: usize = 256;
const MAX_SERVER_NAME_BYTES: usize = 64;
const DEFAULT_MAX_PROCESSES: usize = 512;
const DEFAULT_MAX_SESSIONS: usize = 1024;
const DEFAULT_IDLE_TIME: Duration = Duration::from_secs(600);

#[derive(Clone, Default, PartialEq)]
pub struct Config {
    servers: BTreeMap<String, Server>,
    agents: BTreeMap<String, Endpoint>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Server {
    pub(crate) transport: Transport,
    /// All agents use one process or session.
    pub(crate) is_shared: bool,
    /// Whether it may have a client's roots: always, never, or, if unset, during a call.
    pub(crate) roots: Option<bool>,
    /// How many processes or sessions agents may have of it.
    pub(crate) max_lanes: usize,
    /// One of those ends after this long without use.
    pub(crate) idle_time: Duration,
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
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("it is not an MCP configuration: {0}")]
    Malformed(String),
    #[error("it needs one of the members \"mcpServers\" and \"servers\", and not both")]
    NoServers,
    #[error("it has more than {MAX_SERVERS} servers")]
    TooMany,
    #[error(
        "rename the server {0:?}: a name has 1 to {MAX_SERVER_NAME_BYTES} ASCII letters, digits, '_', '-' or '.', and is neither \"{NODE_UPSTREAM}\" nor \"compact\""
    )]
    Name(String),
    #[error("rename the server {0:?} or {1:?}: their tools could get the same name")]
    Clash(String, String),
    #[error("server {name:?}: {problem}")]
    Server { name: String, problem: String },
}

#[derive(Deserialize)]
struct File {
    #[serde(rename = "mcpServers")]
    mcp_servers: Option<Members<Entry>>,
    servers: Option<Members<Entry>>,
    #[serde(rename = "a2aAgents")]
    agents: Option<Members<Entry>>,
    #[serde(flatten)]
    others: spelling::Others,
}

#[derive(Default, Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    transport: Option<String>,
    command: Option<String>,
    args: Option<Vec<Scalar>>,
    env: Option<Members<Scalar>>,
    cwd: Option<String>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    url: Option<String>,
    headers: Option<Members<Scalar>>,
    disabled: Option<bool>,
    shared: Option<bool>,
    roots: Option<bool>,
    sandbox: Option<serde_json::Value>,
    #[serde(rename = "maxProcesses")]
    max_processes: Option<usize>,
    #[serde(rename = "endIdleAfter")]
    end_idle_after: Option<String>,
    #[serde(flatten)]
    others: spelling::Others,
}

/// People write `"PORT": 8080` as readily as `"PORT": "8080"`.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text, a whole number or a boolean")]
enum Scalar {
    Text(String),
    Number(i64),
    Flag(bool),
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Config {
    pub const RESERVED_NAMES: [&str; 4] = [NODE_UPSTREAM, "compact", ".", ".."];
    /// `variables` gives the values for `${NAME}` and `${env:NAME}`, and is asked `file:PATH` for `${file:PATH}`.
    pub fn parse(text: &str, variables: Variables<'_>) -> Result<Self, ConfigError> {
        let file: File = serde_json_lenient::from_str_lenient(text)
            .map_err(|error| ConfigError::Malformed(without_values(&error.to_string())))?;
        spelling::check(&file.others, &spelling::OF_THE_FILE).map_err(ConfigError::Malformed)?;
        let entries = match (file.mcp_servers, file.servers, &file.agents) {
            (None, None, Some(_)) => Members::default(),
            (first, second, _) => first.xor(second).ok_or(ConfigError::NoServers)?,
        };
        let enabled = |entries: Members<Entry>| {
            entries
                .into_iter()
                .filter(|(_, entry)| entry.disabled != Some(true))
        };
        let mut config = Self::default();
        for (name, entry) in enabled(entries) {
            config.add_server(&name, entry.resolve(&name, variables)?)?;
        }
        for (name, entry) in enabled(file.agents.unwrap_or_default()) {
            config.add_agent(&name, entry.resolve(&name, variables)?.transport)?;
        }
        Ok(config)
    }

    /// With one more A2A agent, which needs no headers.
    pub fn with_agent(mut self, name: &str, url: &str) -> Result<Self, ConfigError> {
        let entry = Entry {
            url: Some(url.into()),
            ..Entry::default()
        };
        self.add_agent(name, entry.resolve(name, &|_| None)?.transport)
            .map(|()| self)
    }

    pub fn merged(mut self, other: Self) -> Result<Self, ConfigError> {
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
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
        if !is_plain
            || !(1..=MAX_SERVER_NAME_BYTES).contains(&name.len())
            || Self::RESERVED_NAMES.contains(&name)
        {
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

impl Entry {
    fn resolve(self, name: &str, variables: Variables<'_>) -> Result<Server, ConfigError> {
        self.server(variables)
            .map_err(|problem| ConfigError::Server {
                name: name.into(),
                problem,
            })
    }

    fn server(self, variables: Variables<'_>) -> Result<Server, String> {
        spelling::check(&self.others, &spelling::OF_A_SERVER)?;
        if self
            .transport
            .is_some_and(|transport| transport.eq_ignore_ascii_case("sse"))
        {
            return Err(
                "the HTTP+SSE transport is not supported; use the server's Streamable HTTP URL"
                    .into(),
            );
        }
        let transport = match (self.command, self.url) {
            (Some(command), None) => Ok(Transport::Stdio(Command {
                sandbox: command::sandbox(self.sandbox, variables)?,
                name: expand(&command, variables)?,
                args: self
                    .args
                    .into_iter()
                    .flatten()
                    .map(|arg| arg.expand(variables))
                    .collect::<Result<_, _>>()?,
                env: expand_values(self.env, variables)?,
                cwd: self
                    .cwd
                    .map(|cwd| expand(&cwd, variables).map(PathBuf::from))
                    .transpose()?,
            })),
            (None, Some(_)) if self.sandbox.is_some_and(|sandbox| sandbox != false) => {
                Err("the node can confine only a server that it starts; remove its \"sandbox\"")
            }
            (None, Some(url)) => {
                let url = Url::parse(&expand(&url, variables)?)
                    .ok()
                    .filter(|url| ["http", "https"].contains(&url.scheme()));
                Ok(Transport::Http(Box::new(Endpoint {
                    url: url.ok_or("its \"url\" is not an http or https URL")?,
                    headers: expand_values(self.headers, variables)?
                        .into_iter()
                        .map(header)
                        .collect::<Result<_, _>>()?,
                })))
            }
            _ => Err("it needs one of \"command\" and \"url\", and not both"),
        }?;
        let default_max_lanes = match transport {
            Transport::Stdio(_) => DEFAULT_MAX_PROCESSES,
            Transport::Http(_) => DEFAULT_MAX_SESSIONS,
        };
        Ok(Server {
            max_lanes: self
                .max_processes
                .map_or(Ok(default_max_lanes), max_lanes)?,
            idle_time: self
                .end_idle_after
                .as_deref()
                .map_or(Ok(DEFAULT_IDLE_TIME), idle_time)?,
            transport,
            is_shared: self.shared == Some(true),
            roots: self.roots,
        })
    }
}

impl Scalar {
    fn expand(self, variables: Variables<'_>) -> Result<String, String> {
        match self {
            Self::Text(text) => expand(&text, variables),
            Self::Number(number) => Ok(number.to_string()),
            Self::Flag(flag) => Ok(flag.to_string()),
        }
    }
}

fn max_lanes(written: usize) -> Result<usize, String> {
    let is_in_range = (1..=MAX_PROCESSES).contains(&written);
    is_in_range
        .then_some(written)
        .ok_or_else(|| format!("its \"maxProcesses\" is from 1 to {MAX_PROCESSES}"))
}

fn idle_time(written: &str) -> Result<Duration, &'static str> {
    let time = humantime::parse_duration(written)
        .ok()
        .filter(|time| time.as_secs() >= 1);
    time.ok_or("write its \"endIdleAfter\" as a time of a second or more, such as \"30m\"")
}

fn expand_values(
    members: Option<Members<Scalar>>,
    variables: Variables<'_>,
) -> Result<Vec<(String, String)>, String> {
    members
        .into_iter()
        .flatten()
        .map(|(name, value)| Ok((name, value.expand(variables)?)))
        .collect()
}

/// Takes `${NAME}`, `${env:NAME}` and `${NAME:-default}`.
fn expand(mut text: &str, variables: Variables<'_>) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${")
        && let Some((reference, rest)) = after.split_once('}')
    {
        let (name, default) = reference
            .split_once(":-")
            .map_or((reference, None), |(name, default)| {
                (name, Some(default.into()))
            });
        let value = variables(name.strip_prefix("env:").unwrap_or(name)).or(default);
        expanded.extend([
            before,
            &value.ok_or_else(|| match name.strip_prefix("file:") {
                Some(path) => format!("the node cannot read {path:?} as text"),
                None => format!("${{{name}}} is not set in the node's environment"),
            })?,
        ]);
        text = rest;
    }
    Ok(expanded + text)
}

fn header((name, value): (String, String)) -> Result<(HeaderName, HeaderValue), String> {
    let (Ok(parsed), Ok(mut value)) = (name.parse(), HeaderValue::try_from(value)) else {
        return Err(format!("its header {name:?} is not valid in HTTP"));
    };
    value.set_sensitive(true);
    Ok((parsed, value))
}

/// serde quotes a string that it did not expect.
fn without_values(message: &str) -> String {
    match (
        message.split_once("string \""),
        message.rsplit_once("\", expected"),
    ) {
        (Some((before, _)), Some((_, after))) => format!("{before}string, expected{after}"),
        _ => message.into(),
    }
}

#[cfg(test)]
mod tests;
