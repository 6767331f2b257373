//! The operator's access policy, in Cedar. `docs/policy.md` gives what it can speak of.
//!
//! Cedar passes over a rule that fails to evaluate, which would let a call with odd arguments slip past
//! a `forbid`. Here such a rule refuses. Cedar's messages can quote arguments, so none is passed on.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, LazyLock},
};

use cedar_policy::{
    AuthorizationError, Authorizer, Context, Decision, Effect, Entities, Entity, EntityId,
    EntityTypeName, EntityUid, PolicyId, PolicySet, Request, Response, RestrictedExpression,
};
use parity_scale_codec::Encode;
use serde_json::{Value, value::RawValue};
use tenzro_audit::{MAX_NAME_BYTES, Surface};
use tenzro_primitives::Digest;
use tenzro_runtime::Terms;
use tenzro_store::Memo;

const MAX_BYTES: usize = 1 << 20;
const MAX_RULE_BYTES: usize = 16 << 10;
const MAX_NESTING: usize = 32;
/// Cedar's parser recurses.
const PARSER_STACK_BYTES: usize = 256 << 20;
const MAX_PARTIES_REMEMBERED: usize = 16_384;
/// What an entry names when no rule permits.
const NO_PERMIT: &str = "default";
/// What it names when the arguments cannot be put to the policy.
const UNREADABLE: &str = "arguments";

pub struct Policy {
    rules: PolicySet,
    digest: Digest,
    /// By the digest of all that they are made from.
    parties: Memo<Digest, Arc<Parties>>,
}

/// An agent and a tool, as Cedar knows them. Making them takes longer than deciding on them.
struct Parties {
    agent: EntityUid,
    action: EntityUid,
    tool: EntityUid,
    entities: Entities,
}

pub(crate) struct Question<'a> {
    pub(crate) terms: &'a Terms,
    pub(crate) upstream: &'a str,
    pub(crate) tool: &'a str,
    pub(crate) surface: Surface,
}

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error(
        "a policy has at most 1 MiB, a rule 16 KiB and {MAX_NESTING} levels of brackets, and a rule's @id {MAX_NAME_BYTES} bytes"
    )]
    TooLarge,
    #[error("line {line}: {message}")]
    Syntax { line: usize, message: String },
    #[error("a policy has no templates; nothing would fill their slots")]
    Template,
}

impl Policy {
    pub fn parse(text: &str) -> Result<Self, PolicyError> {
        let text = text.replace("\r\n", "\n");
        let depths = text.bytes().scan(0_usize, |depth, byte| {
            *depth = (*depth + usize::from(b"([{".contains(&byte)))
                .saturating_sub(usize::from(b")]}".contains(&byte)));
            Some(*depth)
        });
        if text.len() > MAX_BYTES
            || depths.max() > Some(MAX_NESTING)
            || text.split(';').any(|rule| rule.len() > MAX_RULE_BYTES)
        {
            return Err(PolicyError::TooLarge);
        }
        let parsed = std::thread::scope(|scope| {
            let parser = std::thread::Builder::new()
                .stack_size(PARSER_STACK_BYTES)
                .spawn_scoped(scope, || parse_rules(&text));
            parser.ok().and_then(|parser| parser.join().ok())
        });
        let rules = parsed.ok_or(PolicyError::TooLarge)??;
        if rules.num_of_templates() > 0 {
            return Err(PolicyError::Template);
        }
        if rules.policies().any(|rule| {
            rule.annotation("id")
                .is_some_and(|name| name.len() > MAX_NAME_BYTES)
        }) {
            return Err(PolicyError::TooLarge);
        }
        Ok(Self {
            rules,
            digest: Digest::of(text.as_bytes()),
            parties: Memo::new(MAX_PARTIES_REMEMBERED),
        })
    }

    /// SHA-256 of its text, with Unix line ends.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The error is the rule that refused.
    pub(crate) fn permit(
        &self,
        question: &Question<'_>,
        arguments: Option<&RawValue>,
    ) -> Result<(), String> {
        let arguments = serde_json::from_str(arguments.map_or("{}", RawValue::get))
            .ok()
            .filter(|arguments| !is_ambiguous(arguments))
            .and_then(expression);
        let response = arguments
            .and_then(|arguments| self.ask(question, Some(arguments)))
            .ok_or(UNREADABLE)?;
        let failed_forbids = failed(&response).filter(|rule| self.has_effect(rule, Effect::Forbid));
        let forbids = response
            .diagnostics()
            .reason()
            .filter(|_| response.decision() == Decision::Deny);
        match forbids
            .chain(failed_forbids)
            .map(|rule| self.name(rule))
            .min()
        {
            Some(rule) => Err(rule),
            None if response.decision() == Decision::Allow => Ok(()),
            None => Err(NO_PERMIT.into()),
        }
    }

    /// Whether some arguments might be permitted. Asked without any, a rule that reads them fails, and counts as open.
    pub(crate) fn may_permit(&self, question: &Question<'_>) -> bool {
        self.ask(question, None).is_some_and(|response| {
            let is_forbidden = response.diagnostics().reason().next().is_some();
            response.decision() == Decision::Allow
                || (!is_forbidden
                    && failed(&response).any(|rule| self.has_effect(rule, Effect::Permit)))
        })
    }

    fn ask(
        &self,
        question: &Question<'_>,
        arguments: Option<RestrictedExpression>,
    ) -> Option<Response> {
        let Question {
            terms,
            upstream,
            tool,
            surface,
        } = *question;
        let key = Digest::of(&(terms.root_did, &terms.name, upstream, tool).encode());
        let make = || Parties::of(terms, upstream, tool).map(Arc::new).ok_or(());
        // A completion names any prompt that it likes, and long names would fill the memory.
        let parties = match tool.len() {
            ..=MAX_NAME_BYTES => self.parties.get_or_make(key, make),
            _ => make(),
        }
        .ok()?;
        let context = [text(
            "surface",
            serde_json::to_value(surface).ok()?.as_str()?,
        )]
        .into_iter()
        .chain(arguments.map(|arguments| ("arguments".into(), arguments)));
        let request = Request::new(
            parties.agent.clone(),
            parties.action.clone(),
            parties.tool.clone(),
            Context::from_pairs(context).ok()?,
            None,
        );
        Some(Authorizer::new().is_authorized(&request.ok()?, &self.rules, &parties.entities))
    }

    fn has_effect(&self, rule: &PolicyId, effect: Effect) -> bool {
        self.rules
            .policy(rule)
            .is_some_and(|rule| rule.effect() == effect)
    }

    fn name(&self, rule: &PolicyId) -> String {
        self.rules
            .annotation(rule, "id")
            .map_or_else(|| rule.to_string(), String::from)
    }
}

impl Parties {
    /// An agent's DID derives from its root and its name.
    fn of(terms: &Terms, upstream: &str, tool: &str) -> Option<Self> {
        let agent = Entity::new(
            uid("Agent", &terms.agent_did().to_string())?,
            HashMap::from([text("name", &terms.name)]),
            HashSet::from([uid("Root", &terms.root_did.to_string())?]),
        )
        .ok()?;
        let tool = Entity::new(
            uid("Tool", &format!("{upstream}/{tool}"))?,
            HashMap::from([text("name", tool), text("upstream", upstream)]),
            HashSet::from([uid("Upstream", upstream)?]),
        )
        .ok()?;
        Some(Self {
            agent: agent.uid(),
            action: uid("Action", "call")?,
            tool: tool.uid(),
            entities: Entities::from_entities([agent, tool], None).ok()?,
        })
    }
}

fn text(name: &str, text: &str) -> (String, RestrictedExpression) {
    (name.into(), RestrictedExpression::new_string(text.into()))
}

fn parse_rules(text: &str) -> Result<PolicySet, PolicyError> {
    text.parse().map_err(|errors: cedar_policy::ParseErrors| {
        let offset = miette::Diagnostic::labels(&errors)
            .and_then(|mut labels| labels.next())
            .map_or(0, |label| label.offset());
        PolicyError::Syntax {
            line: text
                .bytes()
                .take(offset)
                .filter(|byte| *byte == b'\n')
                .count()
                + 1,
            message: errors.to_string(),
        }
    })
}

fn failed(response: &Response) -> impl Iterator<Item = &PolicyId> {
    response
        .diagnostics()
        .errors()
        .map(|AuthorizationError::PolicyEvaluationError(error)| error.policy_id())
}

/// Cedar's parser would take most of a call's time to read the five names again.
fn uid(kind: &str, id: &str) -> Option<EntityUid> {
    static KINDS: LazyLock<[(&str, Option<EntityTypeName>); 5]> = LazyLock::new(|| {
        ["Agent", "Root", "Tool", "Upstream", "Action"].map(|kind| (kind, kind.parse().ok()))
    });
    Some(EntityUid::from_type_name_and_id(
        KINDS.iter().find(|(known, _)| *known == kind)?.1.clone()?,
        EntityId::new(id),
    ))
}

/// Whether two members differ only in case. Some servers would read the one that the policy did not.
fn is_ambiguous(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(is_ambiguous),
        Value::Object(members) => {
            let mut names = HashSet::new();
            members.iter().any(|(name, value)| {
                !names.insert(name.to_uppercase().to_lowercase()) || is_ambiguous(value)
            })
        }
        _ => false,
    }
}

/// Built by hand, since Cedar's own JSON would let arguments name entities. Cedar has no null and no
/// fractions: a null is left out, and a number that is no 64-bit integer becomes its text.
fn expression(value: Value) -> Option<RestrictedExpression> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => RestrictedExpression::new_bool(flag),
        Value::Number(number) => {
            let whole = number.as_i64().or_else(|| {
                number
                    .as_f64()
                    .filter(|float| float.fract() == 0.0 && float.abs() < 9e15)
                    .map(|float| float as i64)
            });
            whole.map_or_else(
                || RestrictedExpression::new_string(number.to_string()),
                RestrictedExpression::new_long,
            )
        }
        Value::String(text) => RestrictedExpression::new_string(text),
        Value::Array(items) => {
            RestrictedExpression::new_set(items.into_iter().filter_map(expression))
        }
        Value::Object(members) => RestrictedExpression::new_record(
            members
                .into_iter()
                .filter_map(|(name, value)| Some((name, expression(value)?))),
        )
        .ok()?,
    })
}
