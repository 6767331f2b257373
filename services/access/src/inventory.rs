//! What a node serves, for finding the names in Terms and policies that lead nowhere.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use tenzro_runtime::Terms;
use wildmatch::WildMatch;

const AS_LISTED: &str = "is how clients list the tool";

/// By the name of the server, or of the A2A agent.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Inventory(BTreeMap<String, Stock>);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stock {
    Tools(Vec<Offered>),
    /// Why its server has not listed them.
    Unknown(String),
    /// A provider of models, or the client. It takes any name that starts with this.
    Open(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Offered {
    pub name: String,
    /// `None` if its schema does not plainly name them all.
    pub parameters: Option<Vec<String>>,
}

/// A glob of some Terms that matches nothing here.
#[derive(PartialEq)]
pub struct Slip {
    /// It is one of `needs_approval`, so the calls that it was meant for would run unapproved.
    pub is_guard: bool,
    glob: String,
    advice: String,
}

impl Offered {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            parameters: None,
        }
    }
}

impl Inventory {
    pub fn new(stocks: impl IntoIterator<Item = (String, Stock)>) -> Self {
        Self(stocks.into_iter().collect())
    }

    /// For when only the servers' names are at hand.
    pub fn of_servers(names: impl IntoIterator<Item = String>) -> Self {
        let client = (
            tenzro_runtime::CLIENT_UPSTREAM.into(),
            Stock::Open(String::new()),
        );
        Self::new(
            [client].into_iter().chain(
                names
                    .into_iter()
                    .map(|name| (name, Stock::Unknown("it has not been asked".into()))),
            ),
        )
    }

    /// As Terms name them. A server that has listed none stands for all that it may have.
    pub fn names(&self) -> Vec<String> {
        let names_of = |(upstream, stock): (&String, &Stock)| match stock {
            Stock::Tools(tools) => tools
                .iter()
                .map(|tool| format!("{upstream}/{}", tool.name))
                .collect(),
            Stock::Open(prefix) if !prefix.is_empty() => Vec::new(),
            _ => vec![format!("{upstream}/*")],
        };
        self.0.iter().flat_map(names_of).collect()
    }

    pub fn slips(&self, terms: &Terms) -> Vec<Slip> {
        let allowed = terms.allow.iter().map(|glob| (glob, false));
        let guarded = terms.needs_approval.iter().map(|glob| (glob, true));
        let slip = |(glob, is_guard): (&String, bool)| {
            let advice = self.advice_on(glob, is_guard)?;
            Some(Slip {
                is_guard,
                glob: glob.clone(),
                advice,
            })
        };
        allowed.chain(guarded).filter_map(slip).collect()
    }

    /// What is wrong with the name, unless the node serves it or cannot tell.
    pub fn lacks(&self, upstream: &str, tool: &str) -> Option<String> {
        let is_served = match self.0.get(upstream) {
            Some(Stock::Tools(tools)) => tools.iter().any(|offered| offered.name == tool),
            Some(Stock::Unknown(_)) => true,
            Some(Stock::Open(prefix)) => tool.starts_with(prefix),
            None => false,
        };
        let name = format!("{upstream}/{tool}");
        (!is_served).then(|| format!("the node serves no {name:?}{}", self.hint(&name)))
    }

    /// The servers whose tools are not known, with the reasons.
    pub fn silent(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(name, stock)| match stock {
            Stock::Tools(_) | Stock::Open(_) => None,
            Stock::Unknown(cause) => Some((name.as_str(), cause.as_str())),
        })
    }

    pub(crate) fn servers(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = (&str, &Offered)> {
        self.0.iter().flat_map(|(upstream, stock)| {
            let tools = match stock {
                Stock::Tools(tools) => tools.as_slice(),
                Stock::Unknown(_) | Stock::Open(_) => &[],
            };
            tools.iter().map(move |tool| (upstream.as_str(), tool))
        })
    }

    fn advice_on(&self, glob: &str, is_guard: bool) -> Option<String> {
        let pattern = |text: &str| {
            if is_guard {
                WildMatch::new_case_insensitive(text)
            } else {
                WildMatch::new(text)
            }
        };
        let (of_server, of_tool) = glob.split_once('/').unwrap_or(("*", glob));
        let server = pattern(of_server);
        let tool = pattern(of_tool);
        let is_whole_server =
            of_tool == "*" && (of_server == "*" || self.servers().any(|name| server.matches(name)));
        if is_whole_server
            || self.is_open_to(of_server, of_tool)
            || self
                .tools()
                .any(|(upstream, offered)| server.matches(upstream) && tool.matches(&offered.name))
        {
            return None;
        }
        if let Some(right) = self.unprefixed(glob) {
            return Some(format!("{AS_LISTED}; write {right:?}"));
        }
        if !self.servers().any(|name| server.matches(name)) && glob.contains('/') {
            let hint =
                nearest(of_server, self.servers()).map(|name| format!("; the nearest is {name:?}"));
            return Some(format!(
                "matches nothing: the node has no server {of_server:?}{}",
                hint.unwrap_or_default()
            ));
        }
        let hint = self.hint(glob);
        match self.silent().find(|(name, _)| server.matches(name)) {
            Some((name, cause)) => is_guard.then(|| {
                format!("cannot be checked, since {name} does not list its tools ({cause}){hint}")
            }),
            None => Some(format!("matches no tool that the node serves{hint}")),
        }
    }

    /// Any slip could pass for a client's tool, so that takes `client/` before it.
    pub(crate) fn is_open_to(&self, of_server: &str, of_tool: &str) -> bool {
        self.0.iter().any(|(name, stock)| match stock {
            Stock::Open(prefix) if prefix.is_empty() => name == of_server,
            Stock::Open(prefix) => {
                of_tool.starts_with(prefix) && WildMatch::new(of_server).matches(name)
            }
            _ => false,
        })
    }

    /// Clients list a tool as `files__write`, and Terms know it as `files/write`.
    fn unprefixed(&self, glob: &str) -> Option<String> {
        let name = glob.split_once('/').map_or(glob, |(_, tool)| tool);
        self.servers().find_map(|upstream| {
            let tool = name.strip_prefix(upstream)?.strip_prefix("__")?;
            Some(format!("{upstream}/{tool}"))
        })
    }

    fn hint(&self, name: &str) -> String {
        let spell = |(upstream, tool): (&str, &Offered)| match name.contains('/') {
            true => format!("{upstream}/{}", tool.name),
            false => tool.name.clone(),
        };
        let hint =
            nearest(name, self.tools().map(spell)).map(|near| format!("; the nearest is {near:?}"));
        hint.unwrap_or_default()
    }
}

impl Slip {
    /// Whether it is only written as clients list the tool, and so is surely a mistake.
    pub fn is_listed_name(&self) -> bool {
        self.advice.starts_with(AS_LISTED)
    }
}

impl fmt::Display for Slip {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} {}", self.glob, self.advice)
    }
}

pub(crate) fn nearest<T: AsRef<str>>(name: &str, names: impl Iterator<Item = T>) -> Option<T> {
    names.min_by_key(|other| distance(name, other.as_ref()))
}

/// In slips of the keyboard. Case, and what stands between words, count for nothing.
pub(crate) fn distance(one: &str, other: &str) -> usize {
    let letters = |name: &str| {
        name.to_lowercase()
            .replace(|letter: char| !letter.is_alphanumeric(), "")
    };
    strsim::osa_distance(&letters(one), &letters(other))
}
