//! What a pack is about.

use std::fmt;

use serde::{Deserialize, Serialize};
use tenzro_primitives::{Did, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "ScopeView", try_from = "ScopeView")]
pub struct Scope {
    pub target: Target,
    pub period: Period,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Also a root or a node, for its admin log.
    Agent(Did),
    /// Every agent under it.
    Root(Did),
}

/// Both ends belong to it, and a missing one sets no bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period {
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
}

#[derive(Debug, thiserror::Error)]
pub enum ScopeError {
    #[error("it takes one of \"agent_did\" and \"root_did\", and not both")]
    Target,
    #[error("the period ends before it begins")]
    Backwards,
    #[error(
        "write a date such as 2027-06-30, or a time with its offset such as 2027-06-30T18:00:00+02:00"
    )]
    Time,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ScopeView {
    #[serde(
        default,
        deserialize_with = "given",
        skip_serializing_if = "Option::is_none"
    )]
    agent_did: Option<Did>,
    #[serde(
        default,
        deserialize_with = "given",
        skip_serializing_if = "Option::is_none"
    )]
    root_did: Option<Did>,
    #[serde(deserialize_with = "Option::deserialize")]
    from: Option<Timestamp>,
    #[serde(deserialize_with = "Option::deserialize")]
    to: Option<Timestamp>,
}

fn given<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Did>, D::Error> {
    Did::deserialize(deserializer).map(Some)
}

impl Scope {
    pub fn new(agent: Option<Did>, root: Option<Did>, period: Period) -> Result<Self, ScopeError> {
        if period
            .from
            .zip(period.to)
            .is_some_and(|(from, to)| from > to)
        {
            return Err(ScopeError::Backwards);
        }
        let target = agent
            .map(Target::Agent)
            .xor(root.map(Target::Root))
            .ok_or(ScopeError::Target)?;
        Ok(Self { target, period })
    }

    /// The whole record of one agent.
    pub fn of_agent(agent: Did) -> Self {
        Self {
            target: Target::Agent(agent),
            period: Period::default(),
        }
    }
}

impl Target {
    pub fn did(self) -> Did {
        let (Self::Agent(did) | Self::Root(did)) = self;
        did
    }
}

impl Period {
    /// A date alone means its start in UTC.
    pub fn parse_from(text: &str) -> Result<Timestamp, ScopeError> {
        parse_time(text, "00:00:00")
    }

    /// A date alone means its end in UTC.
    pub fn parse_to(text: &str) -> Result<Timestamp, ScopeError> {
        parse_time(text, "23:59:59.999")
    }

    pub fn starts_after(&self, time: Timestamp) -> bool {
        self.from.is_some_and(|from| time < from)
    }

    pub fn ends_before(&self, time: Timestamp) -> bool {
        self.to.is_some_and(|to| to < time)
    }

    pub fn contains(&self, time: Timestamp) -> bool {
        !self.starts_after(time) && !self.ends_before(time)
    }
}

fn parse_time(text: &str, time_of_day: &str) -> Result<Timestamp, ScopeError> {
    let text = text.trim();
    Timestamp::floor(text)
        .or_else(|_| format!("{text}T{time_of_day}Z").parse())
        .map_err(|_| ScopeError::Time)
}

impl From<Scope> for ScopeView {
    fn from(
        Scope {
            target,
            period: Period { from, to },
        }: Scope,
    ) -> Self {
        match target {
            Target::Agent(did) => Self {
                agent_did: Some(did),
                root_did: None,
                from,
                to,
            },
            Target::Root(did) => Self {
                agent_did: None,
                root_did: Some(did),
                from,
                to,
            },
        }
    }
}

impl TryFrom<ScopeView> for Scope {
    type Error = ScopeError;

    fn try_from(
        ScopeView {
            agent_did,
            root_did,
            from,
            to,
        }: ScopeView,
    ) -> Result<Self, ScopeError> {
        Self::new(agent_did, root_did, Period { from, to })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent(agent) => agent.fmt(formatter),
            Self::Root(root) => write!(formatter, "every agent under {root}"),
        }
    }
}
