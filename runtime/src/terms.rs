//! What a root lets an agent do.

mod workload;
pub use workload::Workload;

mod bytes;
use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_audit::MAX_NAME_BYTES;
use tenzro_primitives::{Amount, Did, DidKind, Digest, MachineKey, Tagged, Timestamp, sparse};
use wildmatch::WildMatch;

/// The upstream that entries name for the node's own tools. They are open to all, so Terms do not
/// limit them.
pub const NODE_UPSTREAM: &str = "tenzro";
/// The tool that Terms and entries name for a message to an A2A agent.
pub const A2A_MESSAGE: &str = "a2a:message";
/// The tool of an entry for what an agent sees of its A2A task beyond the message's own entry. It is
/// allowed where the message is, and needs no second approval.
pub const A2A_RESULT: &str = "a2a:result";
/// The tool of an entry for reading any resource.
pub const READ_RESOURCE: &str = "resources:read";
/// Before a prompt's name, it makes the tool of an entry for getting that prompt.
pub const PROMPT_PREFIX: &str = "prompts:";
/// Before a model's id, it makes the tool of an entry for a call of that model.
pub const MODEL_PREFIX: &str = "model:";
/// The upstream of the calls that an agent's client runs itself.
pub const CLIENT_UPSTREAM: &str = "client";
/// Before the tool of a prompt or of resources, it makes that of a completion for them.
pub const COMPLETION_PREFIX: &str = "completion:";
pub const SUBSCRIPTION: &str = "subscription:resources:read";
/// The tool of an entry for the roots that a client gives a server outside any call.
pub const ROOTS: &str = "roots:list";

/// The tool whose rules decide. A completion or a subscription goes by what it is for.
pub fn governing_tool(tool: &str) -> &str {
    match tool.strip_prefix(COMPLETION_PREFIX) {
        Some(completed) if completed == READ_RESOURCE || completed.starts_with(PROMPT_PREFIX) => {
            completed
        }
        _ if tool == SUBSCRIPTION => READ_RESOURCE,
        _ => tool,
    }
}

/// Whether a server's tool of this name could pass for something else, in Terms and in entries.
pub fn is_reserved_tool(tool: &str) -> bool {
    let prefixes = ["resources:", PROMPT_PREFIX, "a2a:", MODEL_PREFIX];
    tool == ROOTS
        || prefixes
            .iter()
            .any(|prefix| governing_tool(tool).starts_with(prefix))
}

const MAX_AGENT_NAME_BYTES: usize = 128;
const MAX_GLOBS: usize = 1024;
const MAX_PARTIES: usize = 64;
const MAX_CALLS_PER_HOUR: u32 = 1_000_000;
/// What JSON carries exactly.
const MAX_EXACT_NUMBER: u64 = (1 << 53) - 1;
/// Room for a post-quantum key of `age`.
const MAX_RECIPIENT_BYTES: usize = 2048;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Terms {
    pub root_did: Did,
    /// With the root, it gives the agent's DID.
    pub name: String,
    /// From 1.
    pub version: u32,
    /// Globs over `tool`, or over `upstream/tool` where they have a slash.
    pub allow: Vec<String>,
    /// The same, over the skills of A2A agents. If there are any, `allow` has no say on A2A.
    pub skills: Vec<String>,
    pub pins: Vec<Pin>,
    /// The nodes that may serve the agent, and the pools whose members may.
    pub nodes: Vec<Did>,
    /// Globs over the ids of the models that it may use. With none, it may use any.
    pub models: Vec<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub expires_at: Option<Timestamp>,
    /// On each node or pool by itself.
    #[serde(deserialize_with = "Option::deserialize")]
    pub calls_per_hour: Option<u32>,
    /// With none, it may not spend.
    #[serde(deserialize_with = "Option::deserialize")]
    pub spending: Option<Spending>,
    /// Globs over the tools whose every call a person has to approve.
    pub needs_approval: Vec<String>,
    /// With none, the root approves.
    pub approvers: Vec<Did>,
    /// The keys with which the agent gets its own tokens.
    pub keys: Vec<MachineKey>,
    /// Globs over the tools whose arguments and results the node keeps, encrypted.
    #[serde(
        default,
        deserialize_with = "sparse::present",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub keep_payloads: Vec<String>,
    /// The `age` recipients who can read those.
    #[serde(
        default,
        deserialize_with = "sparse::present",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub payload_recipients: Vec<String>,
    /// The people who may act as the agent: globs over their addresses, or `group:NAME`.
    #[serde(
        default,
        deserialize_with = "sparse::present",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub users: Vec<String>,
    /// The programs that may, by the token that their platform gives them.
    #[serde(
        default,
        deserialize_with = "sparse::present",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub workloads: Vec<Workload>,
    /// Of its models, on each node or pool by itself.
    #[serde(
        default,
        deserialize_with = "sparse::present",
        skip_serializing_if = "Option::is_none"
    )]
    pub tokens_per_day: Option<u64>,
}

/// Fixes a tool's whole definition, by the digest of its canonical JSON.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub upstream: String,
    pub tool: String,
    pub digest: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spending {
    pub per_payment: Amount,
    pub per_day: Amount,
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
    #[error("each list of Terms holds at most {MAX_GLOBS} globs of 1 to {max} bytes", max = 2 * MAX_NAME_BYTES)]
    Globs,
    #[error(
        "Terms pin at most {MAX_GLOBS} tools, each once, with names of at most {MAX_NAME_BYTES} bytes"
    )]
    Pins,
    #[error("Terms name 1 to {MAX_PARTIES} nodes, each by its did:tenzro:machine or as pool:NAME")]
    Nodes,
    #[error(
        "Terms name at most {MAX_PARTIES} approvers, each a did:tenzro:human or did:tenzro:machine that is not a key of the agent's own"
    )]
    Approvers,
    #[error("Terms name at most {MAX_PARTIES} keys, and the root's is not one of them")]
    Keys,
    #[error("calls_per_hour is at most {MAX_CALLS_PER_HOUR}")]
    Rate,
    #[error("Terms expire before the year 9999")]
    Expiry,
    #[error(
        "keep_payloads and payload_recipients go together, with 1 to {MAX_PARTIES} recipients as `age-keygen` prints them"
    )]
    Recipients,
    #[error("Terms name at most {MAX_PARTIES} workloads, each with an issuer and a subject of 1 to {max} bytes. A subject says whose the workload is before any `*` or `?`, as in \"repo:OWNER/*\"", max = 2 * MAX_NAME_BYTES)]
    Workloads,
    #[error("tokens_per_day is at most {MAX_EXACT_NUMBER}")]
    Tokens,
}

#[derive(Encode)]
struct AgentName<'a>(&'a Did, &'a str);

impl Tagged for AgentName<'_> {
    const TAG: &'static str = "tenzro/agent/1";
}

impl Terms {
    /// A first version that allows nothing, on no node.
    pub fn new(root_did: Did, name: String) -> Self {
        Self {
            root_did,
            name,
            version: 1,
            allow: Vec::new(),
            skills: Vec::new(),
            pins: Vec::new(),
            nodes: Vec::new(),
            models: Vec::new(),
            expires_at: None,
            calls_per_hour: None,
            spending: None,
            needs_approval: Vec::new(),
            approvers: Vec::new(),
            keys: Vec::new(),
            keep_payloads: Vec::new(),
            payload_recipients: Vec::new(),
            users: Vec::new(),
            workloads: Vec::new(),
            tokens_per_day: None,
        }
    }

    pub fn agent_did(&self) -> Did {
        Did::new(
            DidKind::Agent,
            AgentName(&self.root_did, &self.name).chainless_digest(),
        )
    }

    pub fn has_expired(&self, time: Timestamp) -> bool {
        self.expires_at.is_some_and(|expiry| time >= expiry)
    }

    /// Whether the agent may act on this node at all.
    pub fn hold_on(&self, node: &Did, time: Timestamp) -> Result<(), TermsBreach> {
        if self.has_expired(time) {
            return Err(TermsBreach::Expired);
        }
        self.nodes
            .contains(node)
            .then_some(())
            .ok_or(TermsBreach::Node)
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
            return Ok(());
        }
        self.hold_on(node, time)?;
        self.allows(upstream, tool)
            .then_some(())
            .ok_or(TermsBreach::Tool)
    }

    /// Under `skills` it can only say that a message may be allowed, since the rest hangs on the upstream's card.
    pub fn allows(&self, upstream: &str, tool: &str) -> bool {
        if let Some(model) = tool.strip_prefix(MODEL_PREFIX) {
            return self.allows_model(model);
        }
        match tool {
            A2A_MESSAGE | A2A_RESULT if self.skills.is_empty() => {
                any_matches(&self.allow, upstream, A2A_MESSAGE)
            }
            A2A_MESSAGE | A2A_RESULT => any_reaches(&self.skills, upstream),
            ROOTS => self.may_reach(upstream),
            _ => any_matches(&self.allow, upstream, governing_tool(tool)),
        }
    }

    pub fn allows_skill(&self, upstream: &str, skill: &str) -> bool {
        any_matches(&self.skills, upstream, skill)
    }

    /// Whether they allow any tool that this upstream could have.
    pub fn may_reach(&self, upstream: &str) -> bool {
        any_reaches(&self.allow, upstream)
    }

    pub fn allows_model(&self, model: &str) -> bool {
        self.models.is_empty() || self.models.iter().any(|glob| matches(glob, model))
    }

    /// It ignores case, since some servers do. Only a glob that names models holds a call of one.
    pub fn holds_for_approval(&self, upstream: &str, tool: &str) -> bool {
        let globs: Vec<String> = self
            .needs_approval
            .iter()
            .map(|glob| glob.to_ascii_lowercase())
            .filter(|glob| glob.contains(MODEL_PREFIX) || !tool.starts_with(MODEL_PREFIX))
            .collect();
        !globs.is_empty()
            && upstream != NODE_UPSTREAM
            && ![A2A_RESULT, ROOTS].contains(&tool)
            && any_matches(
                &globs,
                &upstream.to_ascii_lowercase(),
                &governing_tool(tool).to_ascii_lowercase(),
            )
    }

    pub fn keeps_payloads_of(&self, upstream: &str, tool: &str) -> bool {
        let tool = if tool == A2A_RESULT {
            A2A_MESSAGE
        } else {
            governing_tool(tool)
        };
        any_matches(&self.keep_payloads, upstream, tool)
    }

    pub fn is_approver(&self, person: Did) -> bool {
        self.approvers.contains(&person) || (self.approvers.is_empty() && person == self.root_did)
    }

    pub fn pin(&self, upstream: &str, tool: &str) -> Option<Digest> {
        self.pins
            .iter()
            .find(|pin| pin.upstream == upstream && pin.tool == tool)
            .map(|pin| pin.digest)
    }

    /// Once a server is pinned, only its pinned tools can be called.
    pub fn pins_server(&self, upstream: &str) -> bool {
        self.pins.iter().any(|pin| pin.upstream == upstream)
    }

    pub fn validate(&self) -> Result<(), TermsError> {
        let is_glob = |glob: &String| (1..=2 * MAX_NAME_BYTES).contains(&glob.len());
        let are_globs = |globs: &Vec<String>| globs.len() <= MAX_GLOBS && globs.iter().all(is_glob);
        let own_keys: Vec<Did> = self
            .keys
            .iter()
            .take(MAX_PARTIES)
            .map(MachineKey::did)
            .collect();
        let can_approve = |did: &Did| {
            matches!(did.kind(), DidKind::Human | DidKind::Machine) && !own_keys.contains(did)
        };
        let pinned: std::collections::BTreeSet<_> = self
            .pins
            .iter()
            .map(|pin| (&pin.upstream, &pin.tool))
            .collect();
        let has_long_name = pinned
            .iter()
            .any(|(upstream, tool)| upstream.len().max(tool.len()) > MAX_NAME_BYTES);
        if !(1..=MAX_AGENT_NAME_BYTES).contains(&self.name.len())
            || self.name.contains(char::is_control)
        {
            Err(TermsError::Name)
        } else if ![
            &self.allow,
            &self.skills,
            &self.models,
            &self.needs_approval,
            &self.keep_payloads,
            &self.users,
        ]
        .into_iter()
        .all(are_globs)
        {
            Err(TermsError::Globs)
        } else if pinned.len() > MAX_GLOBS || pinned.len() < self.pins.len() || has_long_name {
            Err(TermsError::Pins)
        } else if !(1..=MAX_PARTIES).contains(&self.nodes.len())
            || self
                .nodes
                .iter()
                .any(|node| node.kind() != DidKind::Machine)
        {
            Err(TermsError::Nodes)
        } else if self.approvers.len() > MAX_PARTIES || !self.approvers.iter().all(can_approve) {
            Err(TermsError::Approvers)
        } else if self.keys.len() > MAX_PARTIES || own_keys.contains(&self.root_did) {
            Err(TermsError::Keys)
        } else if self.calls_per_hour > Some(MAX_CALLS_PER_HOUR) {
            Err(TermsError::Rate)
        } else if self.expires_at > Some(Timestamp::MAX) {
            Err(TermsError::Expiry)
        } else if self.payload_recipients.len() > MAX_PARTIES
            || self.payload_recipients.is_empty() != self.keep_payloads.is_empty()
            || !self
                .payload_recipients
                .iter()
                .all(|key| key.starts_with("age1") && key.len() <= MAX_RECIPIENT_BYTES)
        {
            Err(TermsError::Recipients)
        } else if self.workloads.len() > MAX_PARTIES
            || !self.workloads.iter().all(|workload| {
                is_glob(&workload.issuer) && is_glob(&workload.subject) && workload.names_an_owner()
            })
        {
            Err(TermsError::Workloads)
        } else if self.tokens_per_day > Some(MAX_EXACT_NUMBER) {
            Err(TermsError::Tokens)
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
fn any_reaches(globs: &[String], upstream: &str) -> bool {
    globs.iter().any(|glob| {
        glob.split_once('/')
            .is_none_or(|(glob, _)| matches(glob, upstream))
    })
}

fn any_matches(globs: &[String], upstream: &str, tool: &str) -> bool {
    globs.iter().any(|glob| {
        let (upstream_glob, tool_glob) = glob.split_once('/').unwrap_or(("*", glob));
        matches(tool_glob, tool) && matches(upstream_glob, upstream)
    })
}

/// Most globs are a name or a star, and need no matcher built.
fn matches(glob: &str, text: &str) -> bool {
    match glob {
        "*" => true,
        _ if glob.contains(['*', '?']) => WildMatch::new(glob).matches(text),
        _ => glob == text,
    }
}
