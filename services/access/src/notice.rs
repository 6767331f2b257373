//! What people are told of.

use serde::Serialize;
use tenzro_audit::{AdminAction, Event, SessionId, TokenAction};
use tenzro_primitives::{Did, Digest, Height, Timestamp};

/// Something that a person should look at. It holds no payload.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Notice {
    CallHeld {
        agent_did: Did,
        upstream: String,
        tool: String,
        reference: Digest,
    },
    PinChanged {
        agent_did: Did,
        upstream: String,
        tool: String,
        pinned: Digest,
        found: Option<Digest>,
    },
    TermsExpiring {
        agent_did: Did,
        expires_at: Timestamp,
    },
    AgentStopped {
        agent_did: Did,
        by: Did,
    },
    AgentResumed {
        agent_did: Did,
        by: Did,
    },
    PersonStopped {
        by: Did,
    },
    TokensRevoked {
        agent_did: Did,
        token_id: Option<Digest>,
        by: Did,
    },
    AgentQuarantined {
        agent_did: Did,
        height: Height,
    },
    QuarantineLifted {
        agent_did: Did,
        height: Height,
    },
    AgentRevoked {
        agent_did: Did,
        height: Height,
    },
    CheckFailed {
        session: Option<SessionId>,
        seq: Option<u64>,
    },
    WitnessDisagrees {
        witness: String,
    },
}

impl Notice {
    /// For an action that an entry of `subject` records. Someone who signs out revokes a token too, which is no news.
    pub(crate) fn of_action(subject: Did, event: &Event) -> Option<Self> {
        let agent_did = subject;
        Some(match *event {
            Event::AdminAction(AdminAction::Stopped { by }) => Self::AgentStopped { agent_did, by },
            Event::AdminAction(AdminAction::Resumed { by }) => Self::AgentResumed { agent_did, by },
            Event::AdminAction(AdminAction::PersonStopped { by }) => Self::PersonStopped { by },
            Event::TokenAction(TokenAction::RevokedAll { by }) => Self::TokensRevoked {
                agent_did,
                token_id: None,
                by,
            },
            Event::TokenAction(TokenAction::Revoked { token_id, by }) if by != subject => {
                Self::TokensRevoked {
                    agent_did,
                    token_id: Some(token_id),
                    by,
                }
            }
            _ => return None,
        })
    }

    pub(crate) fn agent(&self) -> Option<Did> {
        match *self {
            Self::CallHeld { agent_did, .. }
            | Self::PinChanged { agent_did, .. }
            | Self::TermsExpiring { agent_did, .. }
            | Self::AgentStopped { agent_did, .. }
            | Self::AgentResumed { agent_did, .. }
            | Self::TokensRevoked { agent_did, .. }
            | Self::AgentQuarantined { agent_did, .. }
            | Self::QuarantineLifted { agent_did, .. }
            | Self::AgentRevoked { agent_did, .. } => Some(agent_did),
            Self::PersonStopped { .. }
            | Self::CheckFailed { .. }
            | Self::WitnessDisagrees { .. } => None,
        }
    }

    /// Whether its members say which occurrence it is. Several nodes that tell of such a one tell of the same.
    pub(crate) fn is_unique(&self) -> bool {
        matches!(
            self,
            Self::CallHeld { .. }
                | Self::AgentQuarantined { .. }
                | Self::QuarantineLifted { .. }
                | Self::AgentRevoked { .. }
        )
    }

    /// The console's page for it.
    pub(crate) fn page(&self) -> String {
        match (self, self.agent()) {
            (Self::CallHeld { reference, .. }, _) => format!("approvals/{reference}"),
            (Self::CheckFailed { .. }, _) => "forensics".into(),
            (_, Some(agent)) => format!("agents/{agent}"),
            (_, None) => String::new(),
        }
    }

    /// `name` is that of its agent.
    pub(crate) fn text(&self, name: &str) -> String {
        let agent = quoted(name);
        match self {
            Self::CallHeld { upstream, tool, .. } => format!(
                "{agent} waits for approval to call {}.",
                quoted(&format!("{upstream}/{tool}"))
            ),
            Self::PinChanged { upstream, tool, .. } => format!(
                "The pinned tool {} has changed, so {agent} can no longer call it.",
                quoted(&format!("{upstream}/{tool}"))
            ),
            Self::TermsExpiring { expires_at, .. } => {
                format!("The Terms of {agent} expire at {expires_at}.")
            }
            Self::AgentStopped { .. } => format!("An operator has stopped {agent}."),
            Self::AgentResumed { .. } => format!("An operator has resumed {agent}."),
            Self::PersonStopped { .. } => "An operator has stopped a person.".into(),
            Self::TokensRevoked {
                token_id: Some(_), ..
            } => format!("A token of {agent} is revoked."),
            Self::TokensRevoked { .. } => format!("All tokens of {agent} are revoked."),
            Self::AgentQuarantined { .. } => format!("{agent} is quarantined."),
            Self::QuarantineLifted { .. } => format!("The quarantine of {agent} is lifted."),
            Self::AgentRevoked { .. } => format!("{agent} is revoked for good."),
            Self::CheckFailed { .. } => {
                "A check of the log has failed. Run `tenzro db check`.".into()
            }
            Self::WitnessDisagrees { witness } => format!(
                "The witness {} has cosigned another history of this chain.",
                quoted(witness)
            ),
        }
    }
}

/// Chat services read the text as markup, and an agent can choose a tool's name. So a name can be no link, mention or command.
fn quoted(name: &str) -> String {
    const MAX_LETTERS: usize = 80;
    let harmless = |letter: char| {
        if letter.is_alphanumeric() || " _-./".contains(letter) {
            letter
        } else {
            '_'
        }
    };
    format!(
        "`{}`",
        name.chars()
            .take(MAX_LETTERS)
            .map(harmless)
            .collect::<String>()
    )
}
