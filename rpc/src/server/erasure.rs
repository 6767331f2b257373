//! Erases openings and kept payloads, on every member of a pool.

use std::time::Duration;

use tenzro_audit::{Part, Person};
use tenzro_export::{Choice, Erasure};
use tenzro_primitives::Did;
use tenzro_requests::Right;
use tenzro_store::{Intent, PersonId, Store};
use tokio::task::block_in_place;

use super::{
    Server,
    dispatch::{Asker, Serves},
    to_the_end,
};
use crate::{
    RpcError,
    methods::{Erase, Erased},
};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const MAX_LOOKS: u32 = 40;

impl Serves<Erase> for Server {
    async fn serve(&self, mut params: Erase, visitor: &Asker) -> Result<Erased, RpcError> {
        let access = &self.setup.access;
        let by = access.permissions.admit_operator(visitor, Right::Operate)?;
        // The first member to erase a person takes their address from all.
        params.person = params
            .person
            .map(|id| access.people.subject_of(&id))
            .transpose()?;

        let plan = self
            .erase_everywhere(
                Erase {
                    dry_run: true,
                    ..params.clone()
                },
                by,
            )
            .await?;
        if plan.entries == 0
            && !plan.profile
            && params.person.as_ref().is_some_and(|id| id.contains('@'))
        {
            return Err(RpcError::new(
                RpcError::NOT_FOUND,
                "the node knows no person by this address, as after a restore; name them by their subject",
            ));
        }
        if params.dry_run {
            Ok(plan)
        } else {
            self.erase_everywhere(params, by).await
        }
    }
}

impl Server {
    async fn erase_everywhere(&self, params: Erase, by: Did) -> Result<Erased, RpcError> {
        let (elsewhere, here) = tokio::join!(
            self.erase_elsewhere(&params, by),
            self.erase_here(params.clone(), by)
        );
        let mut erased = here?;
        let mut holders = usize::from(erased.entries > 0);
        for other in elsewhere? {
            holders += usize::from(other.entries > 0);
            erased.entries += other.entries;
            erased.agents.extend(other.agents);
            erased.profile |= other.profile;
            erased.unreached.extend(other.unreached);
        }
        if holders > 1 && !params.seqs.is_empty() {
            return Err(RpcError::new(
                RpcError::BAD_PARAMS,
                "several sessions have such an entry; name one",
            ));
        }
        erased.agents.sort();
        erased.agents.dedup();
        Ok(erased)
    }

    /// The params name a person by their subject.
    pub(super) async fn erase_here(&self, params: Erase, by: Did) -> Result<Erased, RpcError> {
        let access = self.setup.access.clone();
        let is_dry_run = params.dry_run;
        let is_unbounded = params.agent_did.is_none()
            && params.session.is_none()
            && params.from.or(params.before).is_none();
        let whole_person = params.person.clone().filter(|_| is_unbounded);
        let known = whole_person
            .as_deref()
            .map(|subject| access.people.find(subject))
            .transpose()?
            .flatten();
        let choice = self.choice(params)?;
        choice
            .agent
            .iter()
            .try_for_each(|agent| access.retention.check_not_held(*agent))?;

        let erasure = block_in_place(|| Erasure::plan(&self.setup.store, &choice))?;
        let mut erased = Erased {
            entries: erasure.counts.values().sum(),
            agents: erasure.counts.keys().copied().collect(),
            unreached: Vec::new(),
            profile: known.is_some(),
        };
        erased
            .agents
            .iter()
            .try_for_each(|agent| access.retention.check_not_held(*agent))?;
        if is_dry_run {
            return Ok(erased);
        }

        let store = self.setup.store.clone();
        let directory = self.setup.directory.clone();
        erased.unreached = to_the_end(async move {
            let carry_out = async |erasure: Erasure| {
                access.retention.record_erasure(&erasure.counts, by).await?;
                Ok::<_, RpcError>(block_in_place(|| erasure.carry_out(&store, &directory))?)
            };
            let unreached = carry_out(erasure).await?;
            // Only now, since a repeat after a failure may name them by their address.
            if let Some(person) = known {
                block_in_place(|| store.people.erase(PersonId::of(&person)))?;
            }
            if let Some(subject) = whole_person {
                until_calls_have_ended(&store, &subject).await?;
                carry_out(block_in_place(|| Erasure::plan(&store, &choice))?).await?;
            }
            access.setup.secure_erasure().await?;
            Ok::<_, RpcError>(unreached)
        })
        .await?;
        Ok(erased)
    }

    fn choice(&self, params: Erase) -> Result<Choice, RpcError> {
        let Erase {
            agent_did,
            person,
            session,
            seqs,
            from,
            before,
            ..
        } = params;
        match agent_did {
            Some(agent) => _ = self.setup.access.tenancy.terms(agent)?,
            None if person.is_some() && seqs.is_empty() => {}
            None => {
                return Err(RpcError::new(
                    RpcError::BAD_PARAMS,
                    "it takes \"agent_did\", or \"person\" without \"seqs\"",
                ));
            }
        }
        Ok(Choice {
            agent: agent_did,
            session,
            seqs,
            from,
            before,
            person,
        })
    }
}

/// Their tokens have ended with their profile, so these calls are being cancelled. Each still writes an entry with their name.
async fn until_calls_have_ended(store: &Store, subject: &str) -> Result<(), RpcError> {
    let person_of = |intent: &Intent| {
        serde_json::from_str::<Person>(intent.particulars.texts.get(&Part::Person)?).ok()
    };
    for _ in 0..MAX_LOOKS {
        tokio::time::sleep(LOOK_EVERY).await;
        if !store
            .log
            .intents()?
            .iter()
            .filter_map(person_of)
            .any(|person| person.subject == subject)
        {
            return Ok(());
        }
    }
    Err(RpcError::new(
        RpcError::NOT_COMPLETED,
        format!("a call of theirs has not ended; erase them again, by their subject {subject}"),
    ))
}
