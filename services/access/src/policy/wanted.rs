//! What the rules read of a call. No other arguments are put to Cedar.

use std::collections::HashSet;

use serde_json::Value;

use super::tree::{conditions, operation, parts, path};

#[derive(Default)]
pub(super) struct Wanted {
    members: HashSet<String>,
    /// Some rule looks at the arguments, or at the context, as a whole.
    pub(super) is_everything: bool,
    /// If no rule does, all agents are treated alike.
    pub(super) looks_at_agent: bool,
    /// The same for people.
    pub(super) looks_at_person: bool,
}

impl Wanted {
    pub(super) fn includes(&self, member: &str) -> bool {
        self.is_everything || self.members.contains(member)
    }

    pub(super) fn note_rule(&mut self, rule: &mut Value) {
        // An entity that is named by its DID has attributes only while it is the caller.
        self.looks_at_agent |=
            rule["principal"]["op"] != "All" || rule.to_string().contains(r#""Agent""#);
        conditions(rule).for_each(|condition| self.note(condition));
    }

    fn note(&mut self, expression: &mut Value) {
        if let Some(member) = member_asked_for(expression) {
            self.members.insert(member.into());
            return;
        }
        match path(expression).as_deref() {
            Some(["context", "arguments", member, ..]) => _ = self.members.insert((*member).into()),
            Some(["context"] | ["context", "arguments"]) => self.is_everything = true,
            Some(["context", "person", ..]) => self.looks_at_person = true,
            Some(["principal", ..]) => self.looks_at_agent = true,
            Some(_) => {}
            None => parts(expression)
                .into_iter()
                .for_each(|part| self.note(part)),
        }
    }
}

/// The NAME of `context.arguments has NAME`.
fn member_asked_for(expression: &Value) -> Option<&str> {
    let ("has", operands) = operation(expression)? else {
        return None;
    };
    operands["attr"]
        .as_str()
        .filter(|_| path(&operands["left"]).is_some_and(|left| left == ["context", "arguments"]))
}
