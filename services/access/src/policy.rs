//! The operator's access policy, in Cedar. `docs/guides/policy.md` gives what it can speak of.
//!
//! Cedar passes over a rule that fails to evaluate, which would let a call with odd arguments slip past
//! a `forbid`. Here such a rule refuses. Cedar's messages can quote arguments, so only a missing name is passed on.

mod arguments;
mod comparison;
mod doubts;
mod mentions;
mod parties;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;
mod wanted;

use std::{collections::BTreeSet, sync::Arc};

use cedar_policy::{
    AuthorizationError, Decision, Effect, EvaluationError, PolicyId, PolicySet, Response,
    RestrictedExpression,
};
use comparison::{Comparison, Members};
pub use doubts::Doubt;
use mentions::Mention;
use parity_scale_codec::Encode;
use parking_lot::RwLock;
use parties::Parties;
use syntax::MAX_NESTING;
use tenzro_audit::{MAX_NAME_BYTES, Surface};
use tenzro_primitives::{Did, Digest, Json};
use tenzro_runtime::Terms;
use tenzro_store::{Memo, Vouched};
use wanted::Wanted;

use crate::Inventory;

const MAX_CASES_REMEMBERED: usize = 8192;
const MAX_SUBSETS_REMEMBERED: usize = 256;
/// What an entry names when no rule permits.
const NO_PERMIT: &str = "default";
/// What it names when the arguments cannot be put to the policy.
const UNREADABLE: &str = "arguments";
/// Marks a rule whose names need not be served here.
const ELSEWHERE: &str = "elsewhere";

pub struct Policy {
    rules: PolicySet,
    comparisons: Vec<Comparison>,
    /// By the rule's name.
    mentions: Vec<(String, Vec<Mention>)>,
    doubts: RwLock<Vec<Doubt>>,
    text: String,
    digest: Digest,
    /// By the digest of all that they are made from.
    cases: Memo<Digest, Arc<Case>>,
    /// Many cases have the same rules left.
    subsets: Memo<BTreeSet<PolicyId>, Arc<PolicySet>>,
    wanted: Wanted,
}

/// One agent's calls of one tool, as far as they can be decided without their arguments.
struct Case {
    may_permit: bool,
    ruling: Ruling,
}

enum Ruling {
    /// No rule that applies reads the arguments.
    Fixed(Option<Denial>),
    Open {
        parties: Box<Parties>,
        rules: Arc<PolicySet>,
    },
}

pub(crate) struct Question<'a> {
    pub(crate) terms: &'a Terms,
    pub(crate) person: Option<&'a Vouched>,
    pub(crate) upstream: &'a str,
    pub(crate) tool: &'a str,
    pub(crate) surface: Surface,
}

#[derive(Clone)]
pub(crate) struct Denial {
    pub(crate) rule: String,
    /// Why a rule could not be worked out, if that is the cause.
    pub(crate) failure: Option<String>,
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
    #[error("rule {rule:?}: {advice}")]
    NeverMatches { rule: String, advice: String },
    #[error("rule {0:?} cannot be prepared; write it in another way")]
    Unprepared(String),
}

impl Policy {
    pub fn parse(text: &str) -> Result<Self, PolicyError> {
        let text = text.replace("\r\n", "\n");
        let mut policy = Self {
            rules: PolicySet::new(),
            comparisons: Vec::new(),
            mentions: Vec::new(),
            doubts: RwLock::default(),
            digest: Digest::of(text.as_bytes()),
            text: text.clone(),
            cases: Memo::new(MAX_CASES_REMEMBERED),
            subsets: Memo::new(MAX_SUBSETS_REMEMBERED),
            wanted: Wanted::default(),
        };
        syntax::with_rules(&text, |rules| {
            rules.policies().try_for_each(|rule| policy.add(rule))
        })?;
        Ok(policy)
    }

    /// SHA-256 of its text, with Unix line ends.
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The names that the node does not serve. Until the next review, the calls that they seem meant for are refused.
    pub fn review(&self, inventory: &Inventory) -> Vec<Doubt> {
        let doubts: Vec<Doubt> = self
            .mentions
            .iter()
            .flat_map(|(rule, mentions)| doubts::of(rule, mentions, inventory))
            .collect();
        self.doubts.write().clone_from(&doubts);
        doubts
    }

    /// Each agent that is named by its DID, with the rule.
    pub fn agents(&self) -> impl Iterator<Item = (&str, Did)> {
        self.mentions.iter().flat_map(|(rule, mentions)| {
            mentions.iter().filter_map(move |mention| match mention {
                Mention::Agent(agent) => Some((rule.as_str(), *agent)),
                _ => None,
            })
        })
    }

    /// Whether it has any name that only a node can confirm.
    pub fn has_names(&self) -> bool {
        !self.mentions.is_empty()
    }

    pub(crate) fn permit(
        &self,
        question: &Question<'_>,
        arguments: Option<&Json>,
    ) -> Result<(), Denial> {
        if let Some(doubt) = self
            .doubts
            .read()
            .iter()
            .find(|doubt| doubt.refuses(question))
        {
            return Err(Denial::new(&doubt.rule, Some(Doubt::FAILURE.into())));
        }
        let unreadable = || Denial::new(UNREADABLE, None);
        let case = self.case(question).ok_or_else(unreadable)?;
        let (parties, rules) = match &case.ruling {
            Ruling::Fixed(denial) => return denial.clone().map_or(Ok(()), Err),
            Ruling::Open { parties, rules } => (parties, rules),
        };
        let text = arguments.map_or("{}", Json::get);
        let mut members = Members::new(text);
        let outcomes: Vec<_> = self
            .comparisons
            .iter()
            .map(|comparison| comparison.outcome(&mut members))
            .collect();
        let known = outcomes.iter().enumerate().filter_map(|(index, outcome)| {
            let outcome = RestrictedExpression::new_bool(*outcome.as_ref().ok()?);
            Some((comparison::attribute(index), outcome))
        });
        let arguments = arguments::record(text, &self.wanted).ok_or_else(unreadable)?;
        let context = known.chain([("arguments".into(), arguments)]);
        let response = parties.ask(rules, context).ok_or_else(unreadable)?;
        self.denial(&response, &outcomes).map_or(Ok(()), Err)
    }

    /// Whether some arguments might be permitted.
    pub(crate) fn may_permit(&self, question: &Question<'_>) -> bool {
        self.case(question).is_some_and(|case| case.may_permit)
    }

    fn add(&mut self, rule: &cedar_policy::Policy) -> Result<(), PolicyError> {
        let name = name_of(rule);
        let unprepared = || PolicyError::Unprepared(name.clone());
        let mut tree = rule.to_json().map_err(|_| unprepared())?;
        let mentions = mentions::of(&mut tree).map_err(|advice| PolicyError::NeverMatches {
            rule: name.clone(),
            advice,
        })?;
        if !mentions.is_empty() && rule.annotation(ELSEWHERE).is_none() {
            self.mentions.push((name.clone(), mentions));
        }
        let changed = tree::conditions(&mut tree).filter_map(|condition| {
            comparison::extract(condition, &mut self.comparisons).then_some(())
        });
        let changes = changed.count();
        self.wanted.note_rule(&mut tree);
        let prepared = match changes {
            0 => rule.clone(),
            _ => cedar_policy::Policy::from_json(Some(rule.id().clone()), tree)
                .map_err(|_| unprepared())?,
        };
        self.rules.add(prepared).map_err(|_| unprepared())
    }

    fn case(&self, question: &Question<'_>) -> Option<Arc<Case>> {
        let Question {
            terms,
            person,
            upstream,
            tool,
            surface,
        } = *question;
        let agent = self
            .wanted
            .looks_at_agent
            .then_some((terms.root_did, &terms.name));
        let person = person.filter(|_| self.wanted.looks_at_person || self.wanted.is_everything);
        let key = Digest::of(&(agent, person, upstream, tool, surface).encode());
        let make = || self.prepare(question).map(Arc::new).ok_or(());
        // Long names would fill the memory.
        match tool.len() {
            ..=MAX_NAME_BYTES => self.cases.get_or_make(key, make).ok(),
            _ => make().ok(),
        }
    }

    /// Asked without arguments, a rule that comes to read them fails. Every other rule gives what it always will.
    fn prepare(&self, question: &Question<'_>) -> Option<Case> {
        let parties = Box::new(Parties::of(question)?);
        let response = parties.ask(&self.rules, [])?;
        let failed = |effect| self.failed(&response, effect).map(|(rule, _)| rule);
        let holding = || response.diagnostics().reason();
        let may_permit = response.decision() == Decision::Allow
            || (holding().next().is_none() && failed(Effect::Permit).next().is_some());
        let open: Vec<&PolicyId> = match self.wanted.is_everything {
            // A rule that asks whether there are arguments does not fail for want of them.
            true => self
                .rules
                .policies()
                .map(cedar_policy::Policy::id)
                .collect(),
            false => failed(Effect::Permit)
                .chain(failed(Effect::Forbid))
                .collect(),
        };
        let ruling = if open.is_empty() {
            Ruling::Fixed(self.denial(&response, &[]))
        } else {
            let rules = self.subset(open.into_iter().chain(holding()).cloned().collect())?;
            Ruling::Open { parties, rules }
        };
        Some(Case { may_permit, ruling })
    }

    fn subset(&self, ids: BTreeSet<PolicyId>) -> Option<Arc<PolicySet>> {
        let rules = self
            .rules
            .policies()
            .filter(|rule| ids.contains(rule.id()))
            .cloned();
        let make = || PolicySet::from_policies(rules).map(Arc::new).map_err(drop);
        self.subsets.get_or_make(ids.clone(), make).ok()
    }

    fn denial(&self, response: &Response, outcomes: &[Result<bool, String>]) -> Option<Denial> {
        let is_denied = response.decision() == Decision::Deny;
        let forbids = response
            .diagnostics()
            .reason()
            .filter(|_| is_denied)
            .map(|rule| Denial::new(&self.name(rule), None));
        let failures = |effect| {
            self.failed(response, effect)
                .map(|(rule, error)| Denial::new(&self.name(rule), Some(failure(error, outcomes))))
        };
        let by_name = |one: &Denial, other: &Denial| one.rule.cmp(&other.rule);
        forbids
            .chain(failures(Effect::Forbid))
            .min_by(by_name)
            .or_else(|| {
                let cause = failures(Effect::Permit).min_by(by_name).and_then(
                    |Denial { rule, failure }| Some(format!("for the rule {rule:?} {}", failure?)),
                );
                is_denied.then(|| Denial::new(NO_PERMIT, cause))
            })
    }

    /// The rules of one effect that could not be worked out.
    fn failed<'a>(
        &'a self,
        response: &'a Response,
        effect: Effect,
    ) -> impl Iterator<Item = (&'a PolicyId, &'a EvaluationError)> {
        let errors = response.diagnostics().errors();
        errors
            .map(|AuthorizationError::PolicyEvaluationError(error)| {
                (error.policy_id(), error.inner())
            })
            .filter(move |(rule, _)| {
                self.rules
                    .policy(rule)
                    .is_some_and(|rule| rule.effect() == effect)
            })
    }

    fn name(&self, rule: &PolicyId) -> String {
        self.rules
            .policy(rule)
            .map_or_else(|| rule.to_string(), name_of)
    }
}

impl Denial {
    fn new(rule: &str, failure: Option<String>) -> Self {
        Self {
            rule: rule.into(),
            failure,
        }
    }
}

fn name_of(rule: &cedar_policy::Policy) -> String {
    rule.annotation("id")
        .map_or_else(|| rule.id().to_string(), String::from)
}

fn failure(error: &EvaluationError, outcomes: &[Result<bool, String>]) -> String {
    match error {
        EvaluationError::RecordAttrDoesNotExist(error) => {
            // Cedar gives the name, which is the rule's own text, only inside its message.
            let message = error.to_string();
            let name = message.split('`').nth(1).unwrap_or_default();
            let compared = outcomes
                .iter()
                .enumerate()
                .find(|(index, _)| comparison::attribute(*index) == name);
            compared
                .and_then(|(_, outcome)| outcome.clone().err())
                .unwrap_or_else(|| format!("the argument {name:?} is missing"))
        }
        EvaluationError::TypeError(_) => {
            "an argument is not of the type that the rule needs".into()
        }
        _ => "the rule cannot be worked out for these arguments".into(),
    }
}
