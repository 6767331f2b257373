//! Holds the names in a policy against what a node serves.
//!
//! A rule with a misspelt name would let through the very calls that it was written for. So while a name
//! leads nowhere and is a slip or two from one that does, the calls of that one are refused.

use std::fmt;

use wildmatch::WildMatch;

use super::{Question, mentions::Mention};
use crate::{
    Inventory,
    inventory::{distance, nearest},
};

/// In edits. A short name gets fewer, or it would be near every other.
const MAX_SLIPS: usize = 2;
const LETTERS_A_SLIP: usize = 4;

/// A name in a rule that the node does not serve.
#[derive(Clone, PartialEq)]
pub struct Doubt {
    pub(super) rule: String,
    finding: Finding,
}

#[derive(Clone, PartialEq)]
struct Finding {
    problem: String,
    /// The calls that the rule was most likely meant for.
    meant: Vec<Target>,
}

#[derive(Clone, PartialEq)]
struct Target {
    upstream: String,
    /// With none, all of the server's.
    tool: Option<String>,
}

pub(super) fn of(rule: &str, mentions: &[Mention], inventory: &Inventory) -> Vec<Doubt> {
    let findings = mentions.iter().filter_map(|mention| match mention {
        Mention::Agent(_) => None,
        Mention::Upstream(name) => upstream(name, None, inventory),
        Mention::Tool {
            upstream: name,
            tool: its,
        } => upstream(name, Some(its), inventory).or_else(|| tool(name, its, inventory)),
        Mention::ToolName(glob) if is_open(glob, mentions, inventory) => None,
        Mention::ToolName(glob) => tool_name(glob, inventory),
        Mention::Argument(name) => argument(name, mentions, inventory),
    });
    let mut doubts = Vec::new();
    for doubt in findings.map(|finding| Doubt {
        rule: rule.into(),
        finding,
    }) {
        if !doubts.contains(&doubt) {
            doubts.push(doubt);
        }
    }
    doubts
}

impl Doubt {
    /// Whether calls are refused for it.
    pub fn refuses_calls(&self) -> bool {
        !self.finding.meant.is_empty()
    }

    pub(super) fn refuses(&self, question: &Question<'_>) -> bool {
        self.finding.meant.iter().any(|Target { upstream, tool }| {
            upstream == question.upstream && tool.as_ref().is_none_or(|tool| tool == question.tool)
        })
    }

    /// For an agent, which is not to learn the names of other tools.
    pub(super) const FAILURE: &str = "that rule has a name that this node does not serve, and seems to be meant for this call; tell the operator";
}

impl fmt::Display for Doubt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "rule {:?}: {}", self.rule, self.finding.problem)
    }
}

impl Target {
    fn new(upstream: &str, tool: Option<&str>) -> Self {
        Self {
            upstream: upstream.into(),
            tool: tool.map(String::from),
        }
    }
}

fn upstream(name: &str, tool: Option<&str>, inventory: &Inventory) -> Option<Finding> {
    if inventory.servers().any(|server| server == name) {
        return None;
    }
    let suffix = tool.map(|tool| format!("/{tool}")).unwrap_or_default();
    let hint = nearest(name, inventory.servers())
        .map(|server| format!("; the nearest is \"{server}{suffix}\""));
    let near = inventory
        .servers()
        .filter(|server| is_slip_for(name, server));
    Some(Finding {
        problem: format!(
            "the node has no server {name:?}{}",
            hint.unwrap_or_default()
        ),
        meant: near.map(|server| Target::new(server, tool)).collect(),
    })
}

fn tool(upstream: &str, name: &str, inventory: &Inventory) -> Option<Finding> {
    let problem = inventory.lacks(upstream, name)?;
    let near = inventory
        .tools()
        .filter(|(server, tool)| *server == upstream && is_meant(name, server, &tool.name));
    let meant = near
        .map(|(server, tool)| Target::new(server, Some(&tool.name)))
        .collect();
    Some(Finding { problem, meant })
}

/// Whether the rule is about models, or about the client, whose names the node cannot know.
fn is_open(glob: &str, mentions: &[Mention], inventory: &Inventory) -> bool {
    let servers = mentions.iter().filter_map(|mention| match mention {
        Mention::Upstream(name) => Some(name.as_str()),
        _ => None,
    });
    servers
        .chain(["*"])
        .any(|server| inventory.is_open_to(server, glob))
}

fn tool_name(glob: &str, inventory: &Inventory) -> Option<Finding> {
    let pattern = WildMatch::new(glob);
    if inventory.silent().next().is_some()
        || inventory
            .tools()
            .any(|(_, tool)| pattern.matches(&tool.name))
    {
        return None;
    }
    let hint = nearest(glob, inventory.tools().map(|(_, tool)| &tool.name))
        .map(|name| format!("; the nearest is {name:?}"));
    let near = inventory
        .tools()
        .filter(|(server, tool)| is_meant(glob, server, &tool.name));
    Some(Finding {
        problem: format!(
            "no tool of the node has a name like {glob:?}{}",
            hint.unwrap_or_default()
        ),
        meant: near
            .map(|(server, tool)| Target::new(server, Some(&tool.name)))
            .collect(),
    })
}

/// Only for a rule that names its tools, where each of them names all its parameters.
fn argument(name: &str, mentions: &[Mention], inventory: &Inventory) -> Option<Finding> {
    let is_named = |server: &str, name: &str| {
        mentions.contains(&Mention::Tool {
            upstream: server.into(),
            tool: name.into(),
        })
    };
    let mut parameters = Vec::new();
    let mut meant = Vec::new();
    for (server, tool) in inventory
        .tools()
        .filter(|(server, tool)| is_named(server, &tool.name))
    {
        let its = tool
            .parameters
            .as_ref()
            .filter(|its| its.iter().all(|parameter| parameter != name))?;
        if its.iter().any(|parameter| is_slip_for(name, parameter)) {
            meant.push(Target::new(server, Some(&tool.name)));
        }
        parameters.extend(its);
    }
    let near = nearest(name, parameters.into_iter())?;
    let problem = format!("its tool takes no argument {name:?}; the nearest is {near:?}");
    Some(Finding { problem, meant })
}

/// People also write a tool with its server before it, as clients and Terms do.
fn is_meant(written: &str, upstream: &str, tool: &str) -> bool {
    let pattern = WildMatch::new_case_insensitive(written);
    let spellings = [
        tool.into(),
        format!("{upstream}/{tool}"),
        format!("{upstream}__{tool}"),
    ];
    spellings
        .iter()
        .any(|spelling: &String| pattern.matches(spelling))
        || is_slip_for(written, tool)
}

fn is_slip_for(written: &str, name: &str) -> bool {
    distance(written, name) <= MAX_SLIPS.min(name.len() / LETTERS_A_SLIP)
}
