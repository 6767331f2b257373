//! What a root lets an agent do.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_audit::MAX_NAME_BYTES;
use tenzro_primitives::{Did, DidKind, Tagged, Timestamp};
use wildmatch::WildMatch;

/// The upstream that entries name for the node's own tools. They are open to all, so Terms do not
/// limit them.
pub const NODE_UPSTREAM: &str = "tenzro";

const MAX_AGENT_NAME_BYTES: usize = 128;
const MAX_GLOBS: usize = 1024;
const MAX_NODES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Terms {
    pub root_did: Did,
    /// With the root, it gives the agent's DID.
    pub name: String,
    /// From 1.
    pub version: u32,
    /// Globs over `tool`, or over `upstream/tool` where they have a slash.
    pub allow: Vec<String>,
    /// The nodes that may serve the agent.
    pub nodes: Vec<Did>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub expires_at: Option<Timestamp>,
}

/// Why Terms do not cover a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TermsBreach {
    #[error("the agent's Terms have expired")]
    Expired,
    #[error("the agent's Terms do not name this node")]
    Node,
    #[error("the agent's Terms do not allow this tool")]
    Tool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TermsError {
    #[error("an agent's name has 1 to {MAX_AGENT_NAME_BYTES} bytes and no control characters")]
    Name,
    #[error("Terms hold at most {MAX_GLOBS} globs, each of 1 to {max} bytes", max = 2 * MAX_NAME_BYTES)]
    Globs,
    #[error("Terms name 1 to {MAX_NODES} nodes, each by its did:tenzro:machine")]
    Nodes,
    #[error("Terms expire before the year 9999")]
    Expiry,
}

#[derive(Encode)]
struct AgentName<'a>(&'a Did, &'a str);

impl Tagged for AgentName<'_> {
    const TAG: &'static str = "tenzro/agent/1";
}

impl Terms {
    pub fn agent_did(&self) -> Did {
        Did::new(
            DidKind::Agent,
            AgentName(&self.root_did, &self.name).chainless_digest(),
        )
    }

    pub fn has_expired(&self, time: Timestamp) -> bool {
        self.expires_at.is_some_and(|expiry| time >= expiry)
    }

    /// The gateway decides by this, and the verifier replays the decision by it.
    pub fn cover(
        &self,
        node: &Did,
        upstream: &str,
        tool: &str,
        time: Timestamp,
    ) -> Result<(), TermsBreach> {
        if upstream == NODE_UPSTREAM {
            Ok(())
        } else if self.has_expired(time) {
            Err(TermsBreach::Expired)
        } else if !self.nodes.contains(node) {
            Err(TermsBreach::Node)
        } else if !self.allow.iter().any(|glob| matches(glob, upstream, tool)) {
            Err(TermsBreach::Tool)
        } else {
            Ok(())
        }
    }

    pub(crate) fn validate(&self) -> Result<(), TermsError> {
        let is_glob = |glob: &String| (1..=2 * MAX_NAME_BYTES).contains(&glob.len());
        if !(1..=MAX_AGENT_NAME_BYTES).contains(&self.name.len())
            || self.name.contains(char::is_control)
        {
            Err(TermsError::Name)
        } else if self.allow.len() > MAX_GLOBS || !self.allow.iter().all(is_glob) {
            Err(TermsError::Globs)
        } else if !(1..=MAX_NODES).contains(&self.nodes.len())
            || self
                .nodes
                .iter()
                .any(|node| node.kind() != DidKind::Machine)
        {
            Err(TermsError::Nodes)
        } else if self.expires_at > Some(Timestamp::MAX) {
            Err(TermsError::Expiry)
        } else {
            Ok(())
        }
    }
}

impl TermsBreach {
    /// The member of the Terms that refused.
    pub fn clause(self) -> &'static str {
        match self {
            Self::Expired => "expires_at",
            Self::Node => "nodes",
            Self::Tool => "allow",
        }
    }
}

/// The two halves match apart, so that a slash in a tool's name cannot pass for an upstream's.
fn matches(glob: &str, upstream: &str, tool: &str) -> bool {
    let (upstream_glob, tool_glob) = glob.split_once('/').unwrap_or(("*", glob));
    WildMatch::new(tool_glob).matches(tool) && WildMatch::new(upstream_glob).matches(upstream)
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_glob_matches_the_upstream_only_where_it_has_a_slash() {
        assert!(matches("read_*", "files", "read_file"));
        assert!(matches("files/*", "files", "write_file"));
        assert!(matches("*/git_lo?", "git", "git_log"));
        assert!(!matches("files/*", "git", "git_log"));
        assert!(!matches("files*", "files", "read_file"));
        assert!(!matches("read_*", "files", "READ_FILE"));
    }

    #[test]
    fn a_slash_in_a_tool_name_does_not_pass_for_an_upstream() {
        assert!(!matches("files/*", "git", "files/read"));
        assert!(!matches("*/read", "git", "write/read"));
    }
}
