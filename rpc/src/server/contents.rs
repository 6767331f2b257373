//! Openings and kept payloads for those who may read an agent's records, and their erasure for operators.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use tenzro_audit::{Part, Person};
use tenzro_export::{Choice, Erasure};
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
    methods::{EntryOpenings, Erase, Erased, GetKeptPayloads, GetOpenings, KeptPayloads},
};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const MAX_LOOKS: u32 = 40;

impl Serves<GetOpenings> for Server {
    const TAKES_TURNS: bool = true;

    async fn serve(
        &self,
        params: GetOpenings,
        visitor: &Asker,
    ) -> Result<Vec<EntryOpenings>, RpcError> {
        self.setup
            .access
            .permissions
            .admit_reader(visitor, params.agent_did)?;
        let session = self.session_of(params.agent_did, params.session)?;
        block_in_place(|| {
            let rows = self
                .setup
                .store
                .contents
                .openings(session, params.from_seq)?;
            let listed = rows.take(GetOpenings::LIMIT).map(|row| {
                row.map(|row| EntryOpenings {
                    seq: row.seq,
                    parts: row.openings,
                })
            });
            Ok(listed.collect::<Result<_, _>>()?)
        })
    }
}

impl Serves<GetKeptPayloads> for Server {
    const TAKES_TURNS: bool = true;

    async fn serve(
        &self,
        params: GetKeptPayloads,
        visitor: &Asker,
    ) -> Result<KeptPayloads, RpcError> {
        self.setup
            .access
            .permissions
            .admit_reader(visitor, params.agent_did)?;
        let session = self.session_of(params.agent_did, params.session)?;
        let payloads = block_in_place(|| self.setup.store.contents.payloads(session, params.seq))?;
        let text = |file: Option<Vec<u8>>| file.map(|file| BASE64_STANDARD.encode(file));
        Ok(KeptPayloads {
            arguments: text(payloads.arguments),
            result: text(payloads.result),
        })
    }
}

impl Serves<Erase> for Server {
    async fn serve(&self, params: Erase, visitor: &Asker) -> Result<Erased, RpcError> {
        let access = self.setup.access.clone();
        let by = access.permissions.admit_operator(visitor, Right::Operate)?;
        let is_dry_run = params.dry_run;
        let is_whole_person = params.agent_did.is_none()
            && params.session.is_none()
            && params.from.or(params.before).is_none();
        let known = params
            .person
            .as_deref()
            .filter(|_| is_whole_person)
            .map(|id| access.people.find(id))
            .transpose()?
            .flatten();
        let choice = self.choice(params)?;
        choice
            .agent
            .iter()
            .try_for_each(|agent| access.retention.check_not_held(*agent))?;
        let erasure = block_in_place(|| Erasure::plan(&self.setup.store, &choice))?;
        if erasure.counts.is_empty()
            && choice.person.as_ref().is_some_and(|id| id.contains('@'))
            && known.is_none()
        {
            return Err(RpcError::new(
                RpcError::NOT_FOUND,
                "the node knows no person by this address, as after a restore; name them by their subject",
            ));
        }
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
                until_calls_have_ended(&store, &person).await?;
                carry_out(block_in_place(|| Erasure::plan(&store, &choice))?).await?;
            }
            Ok::<_, RpcError>(unreached)
        })
        .await?;
        Ok(erased)
    }
}

impl Server {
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
            person: person
                .map(|id| self.setup.access.people.subject_of(&id))
                .transpose()?,
        })
    }
}

/// Their tokens have ended with their profile, so these calls are being cancelled. Each still writes an entry with their name.
async fn until_calls_have_ended(store: &Store, person: &Person) -> Result<(), RpcError> {
    let name = tenzro_primitives::Json::of(person).to_string();
    let is_theirs = |intent: &Intent| intent.particulars.texts.get(&Part::Person) == Some(&name);
    for _ in 0..MAX_LOOKS {
        tokio::time::sleep(LOOK_EVERY).await;
        if !store.log.intents()?.iter().any(is_theirs) {
            return Ok(());
        }
    }
    Err(RpcError::new(
        RpcError::NOT_COMPLETED,
        format!(
            "a call of theirs has not ended; erase them again, by their subject {}",
            person.subject
        ),
    ))
}
