//! Works out each agent's mandate from the chain, the operator's policy and the operator's stops.

use std::sync::Arc;

use parity_scale_codec::Encode;
use parking_lot::RwLock;
use quick_cache::{Weighter, sync::Cache};
use tenzro_audit::{AdminAction, Event, Particulars, Person};
use tenzro_primitives::{Did, Digest, Height};
use tenzro_runtime::{
    Terms,
    state::{Halt, State, TermsRecord},
};
use tenzro_store::{PersonId, Vouched};

use crate::{
    announcements::Announcements,
    behalf::{Acting, Behalf},
    error::AccessError,
    logs::Logs,
    mandate::Mandate,
    people::People,
    policy::Policy,
    setup::Setup,
    tenancy::Tenancy,
    visitor::Caller,
};

const MAX_BYTES_REMEMBERED: u64 = 16 << 20;
const USUAL_TERMS_BYTES: u64 = 1024;

/// What the chain says of an agent, as of one block.
#[derive(Clone)]
struct OnChain {
    height: Height,
    record: Arc<TermsRecord>,
    halt: Option<Halt>,
    /// What its Terms call this node.
    node: Did,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Did, OnChain> for BySize {
    fn weight(&self, _: &Did, known: &OnChain) -> u64 {
        (size_of::<TermsRecord>() + 2 * known.record.encoded_size()) as u64
    }
}

pub struct Mandates {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
    logs: Arc<Logs>,
    announcements: Arc<Announcements>,
    people: Arc<People>,
    policy: RwLock<Option<Arc<Policy>>>,

    on_chain: Cache<Did, OnChain, BySize>,
}

impl Mandates {
    pub(crate) fn new(
        setup: &Arc<Setup>,
        tenancy: &Arc<Tenancy>,
        logs: &Arc<Logs>,
        announcements: &Arc<Announcements>,
        people: &Arc<People>,
    ) -> Arc<Self> {
        Arc::new(Self {
            policy: RwLock::default(),

            on_chain: Cache::with_weighter(
                (MAX_BYTES_REMEMBERED / USUAL_TERMS_BYTES) as usize,
                MAX_BYTES_REMEMBERED,
                BySize,
            ),
            setup: setup.clone(),
            tenancy: tenancy.clone(),
            logs: logs.clone(),
            announcements: announcements.clone(),
            people: people.clone(),
        })
    }

    pub fn of(&self, caller: &Caller) -> Result<Mandate, AccessError> {
        Ok(Mandate {
            caller: Some(caller.clone()),
            ..self.on_behalf(caller.agent(), caller.0.behalf.as_ref())?
        })
    }

    pub(crate) fn on_behalf(
        &self,
        agent: Did,
        behalf: Option<&Behalf>,
    ) -> Result<Mandate, AccessError> {
        let mut mandate = self.of_agent(agent)?;
        mandate.acting = match behalf {
            None => None,
            Some(Behalf::Person(person)) => {
                let vouched = self.setup.store.people.vouched(person.id, person.vouched)?;
                Some(self.acting(
                    mandate.terms(),
                    vouched.ok_or(AccessError::Revoked)?,
                    &person.client,
                )?)
            }
            Some(Behalf::Workload(program)) => Some(Acting {
                person: None,
                client: format!("{} at {}", program.subject, program.issuer),
                is_named: mandate
                    .terms()
                    .workloads
                    .iter()
                    .any(|rule| rule.covers(program)),
                is_stopped: false,
            }),
        };
        Ok(mandate)
    }

    /// What one member of a pool serves together with this caller's requests. `None` if the Terms name no pool of this node.
    pub fn home_key(&self, caller: &Caller) -> Option<Digest> {
        let OnChain { record, node, .. } = self.on_chain(caller.agent()).ok()?;
        // A budget is exact only where one member counts it.
        let has_budget =
            record.terms.calls_per_hour.is_some() || record.terms.tokens_per_day.is_some();
        node.is_pool().then(|| {
            if has_budget {
                caller.agent()
            } else {
                caller.seat().did()
            }
            .digest()
        })
    }

    /// For a dry run, by what the provider said of the person last.
    pub(crate) fn supposed(
        &self,
        agent: Did,
        person: Option<&Person>,
    ) -> Result<Mandate, AccessError> {
        let mut mandate = self.of_agent(agent)?;
        if let Some(person) = person {
            let (vouched, _) = self
                .setup
                .store
                .people
                .latest(PersonId::of(person))?
                .ok_or(AccessError::UnknownPerson)?;
            mandate.acting = Some(self.acting(mandate.terms(), vouched.into(), "")?);
        }
        Ok(mandate)
    }

    fn acting(
        &self,
        terms: &Terms,
        vouched: Arc<Vouched>,
        client: &str,
    ) -> Result<Acting, AccessError> {
        Ok(Acting {
            client: client.into(),
            is_named: self.people.are_users(terms, &vouched),
            is_stopped: self
                .setup
                .store
                .people
                .is_stopped(PersonId::of(&vouched.person))?,
            person: Some(vouched),
        })
    }

    fn of_agent(&self, agent: Did) -> Result<Mandate, AccessError> {
        let OnChain {
            height,
            record,
            halt,
            node,
        } = self.on_chain(agent)?;
        Ok(Mandate {
            agent,
            caller: None,
            acting: None,
            halt,
            record,
            is_stopped: self
                .setup
                .store
                .agents
                .get(agent)?
                .is_some_and(|local| local.is_stopped),
            policy: self.policy.read().clone(),
            node,
            height,
            time: self.setup.now(),
        })
    }

    fn on_chain(&self, agent: Did) -> Result<OnChain, AccessError> {
        let state = self.setup.store.latest_state();
        let height = state.height();
        if let Some(known) = self
            .on_chain
            .get(&agent)
            .filter(|known| known.height == height)
        {
            return Ok(known);
        }
        let record = state
            .current_terms(agent)?
            .ok_or(AccessError::UnknownAgent(agent))?;
        let known = OnChain {
            height,
            halt: state.halt(&record.terms)?,
            node: state.name_in(&record.terms, self.setup.node)?,
            record: record.into(),
        };
        self.on_chain.insert(agent, known.clone());
        Ok(known)
    }
    /// It decides every call from now on.
    pub fn set_policy(&self, policy: Arc<Policy>) {
        if self.policy_digest() != Some(policy.digest()) {
            self.announcements.announce_policy(policy.clone());
        }
        *self.policy.write() = Some(policy);
    }

    pub fn policy_digest(&self) -> Option<Digest> {
        self.policy.read().as_ref().map(|policy| policy.digest())
    }

    /// Stops or resumes an agent on this node. It needs no chain, and holds across a restart.
    pub async fn set_stopped(
        &self,
        agent: Did,
        is_stopped: bool,
        by: Did,
        in_person: Option<&Person>,
    ) -> Result<(), AccessError> {
        self.tenancy.terms(agent)?;
        self.setup.store.agents.set_stopped(agent, is_stopped)?;
        if !is_stopped {
            self.setup.store.lineage.confirm(agent)?;
        }
        let action = if is_stopped {
            AdminAction::Stopped { by }
        } else {
            AdminAction::Resumed { by }
        };
        let mut particulars = Particulars::default();
        in_person
            .into_iter()
            .for_each(|person| particulars.name_person(person));
        self.logs
            .record_for_agent(agent, Event::AdminAction(action), particulars)
            .await?;
        self.setup.secure().await
    }

    /// The same for one person, with every agent. `in_person` is who does it, if that is known.
    pub async fn set_person_stopped(
        &self,
        person: &Person,
        is_stopped: bool,
        by: Did,
        in_person: Option<&Person>,
    ) -> Result<(), AccessError> {
        let (people, id) = (&self.setup.store.people, PersonId::of(person));
        people.set_stopped(id, is_stopped)?;
        // A stolen refresh token must not work again once they are resumed.
        if is_stopped {
            people
                .sign_ins(id)?
                .iter()
                .try_for_each(|row| people.delete_sign_in(id, row.id))?;
        }
        self.setup.store.agents.stops().send_replace(());
        let action = if is_stopped {
            AdminAction::PersonStopped { by }
        } else {
            AdminAction::PersonResumed { by }
        };
        let mut particulars = Particulars::default();
        particulars.name_person(person);
        in_person
            .into_iter()
            .for_each(|actor| particulars.name_client(&Person::console_of(&actor.subject)));
        self.logs
            .record_if_possible(self.setup.node, Event::AdminAction(action), particulars)
            .await;
        self.setup.secure().await
    }

    /// Returns once the agent is halted or stopped, with the reason.
    pub async fn halted(&self, caller: &Caller) -> String {
        let mut tip = self.setup.store.watch_tip();
        let mut stops = self.setup.store.agents.stops().subscribe();
        loop {
            if let Ok(Err(refusal)) = self.of(caller).map(|mandate| mandate.check_halts()) {
                return refusal.cause;
            }
            // Both senders live as long as this does.
            tokio::select! {
                _ = tip.changed() => {}
                _ = stops.changed() => {}
            }
        }
    }
}
