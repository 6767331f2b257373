//! Finds agents by their names, and entries by what they say.

use serde::{Deserialize, de::IntoDeserializer};
use tenzro_audit::{Session, SignedEntry};
use tenzro_evidence::{Period, Scope, Target};
use tenzro_export::{Search, Window, approver_of};
use tenzro_primitives::{Did, Timestamp};
use tenzro_runtime::{Terms, state::State};
use tenzro_store::{Class, Place};
use tokio::task::block_in_place;

use super::{
    Server,
    dispatch::{Asker, Serves},
};
use crate::{
    RpcError,
    methods::{FindAgents, FoundAgent, FoundEntries, GetStoppedAgents, SearchEntries},
};

const MAX_AGENTS_FOUND: usize = 64;
const MIN_DIGITS: usize = 4;
const DEFAULT_LIMIT: usize = 256;
const MAX_LIMIT: usize = 4096;

impl Serves<FindAgents> for Server {
    const TAKES_TURNS: bool = true;

    async fn serve(
        &self,
        FindAgents { text, root_did }: FindAgents,
        _: &Asker,
    ) -> Result<Vec<FoundAgent>, RpcError> {
        let tenancy = &self.setup.access.tenancy;
        let digits = Some(text.to_ascii_lowercase()).filter(|text| {
            text.len() >= MIN_DIGITS && text.bytes().all(|digit| digit.is_ascii_hexdigit())
        });
        block_in_place(|| {
            let mut roots = tenancy.tenants()?;
            roots.extend(root_did);
            let mut agents = Vec::new();
            for root in roots {
                agents.push(Terms::new(root, text.clone()).agent_did());
                if let Some(digits) = &digits {
                    agents.extend(
                        tenancy
                            .agents_of(root)?
                            .into_iter()
                            .filter(|agent| agent.digest().to_string().starts_with(digits)),
                    );
                }
            }
            let known = agents
                .into_iter()
                .filter_map(|agent| tenancy.terms(agent).ok());
            Ok(known
                .take(MAX_AGENTS_FOUND)
                .map(|terms| FoundAgent {
                    root_did: terms.root_did,
                    name: terms.name,
                })
                .collect())
        })
    }
}

impl Serves<GetStoppedAgents> for Server {
    const TAKES_TURNS: bool = true;

    async fn serve(&self, _: GetStoppedAgents, _: &Asker) -> Result<Vec<Did>, RpcError> {
        block_in_place(|| {
            let mut stopped = Vec::new();
            for (agent, _) in self.setup.store.agents.all()? {
                stopped.extend(
                    self.setup
                        .access
                        .tenancy
                        .is_stopped(agent)?
                        .then_some(agent),
                );
            }
            Ok(stopped)
        })
    }
}

impl Serves<SearchEntries> for Server {
    const TAKES_TURNS: bool = true;

    async fn serve(
        &self,
        params: SearchEntries,
        visitor: &Asker,
    ) -> Result<FoundEntries, RpcError> {
        let scope = Scope::new(
            params.agent_did,
            params.root_did,
            Period {
                from: params.from,
                to: params.to,
            },
        )?;
        self.setup
            .access
            .permissions
            .admit_reader(visitor, scope.target.did())?;
        let limit = params.limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(bad(format!(
                "\"limit\" is from 1 to {MAX_LIMIT}; page with \"after\""
            )));
        }
        let after = params
            .after
            .as_deref()
            .map(str::parse)
            .transpose()
            .map_err(bad)?;
        let search = self.search_for(params, visitor)?;
        block_in_place(|| self.search(scope, &search, after, limit, visitor))
    }
}

impl Server {
    fn search_for(&self, params: SearchEntries, visitor: &Asker) -> Result<Search, RpcError> {
        let sessions = params
            .agent_did
            .map(|subject| {
                self.setup
                    .records
                    .lineage
                    .sessions_here(subject, self.setup.node)
            })
            .transpose()?;
        let class = params
            .outcome
            .as_deref()
            .map(|word| Class::deserialize(word.into_deserializer()));
        Ok(Search {
            sessions: sessions.map(|sessions| sessions.iter().map(Session::id).collect()),
            class: class
                .transpose()
                .map_err(|error: serde::de::value::Error| bad(error))?,
            person: params
                .person
                .map(|id| self.setup.access.people.subject_for(visitor, &id))
                .transpose()?,
            tool: params.tool,
            run: params.run,
        })
    }

    fn search(
        &self,
        scope: Scope,
        search: &Search,
        after: Option<Place>,
        limit: usize,
        visitor: &Asker,
    ) -> Result<FoundEntries, RpcError> {
        let store = &self.setup.records;
        let tenant = match scope.target {
            Target::Agent(subject) => store.latest_state().owner(subject)?.tenant,
            Target::Root(root) => root,
        };
        let window = Window {
            from: scope.period.from.unwrap_or_default(),
            to: scope.period.to.unwrap_or(Timestamp::MAX),
        };
        let mut found = FoundEntries::default();
        let mut effort = 0;
        let mut last = None;
        for row in store.timeline.onwards(tenant, window.from, after)? {
            let (place, class) = row?;
            if place.time > window.to {
                break;
            }
            if found.entries.len() == limit || effort >= Search::EFFORT {
                found.next = last.as_ref().map(Place::to_string);
                break;
            }
            last = Some(place);
            if let Some(signed) = search.entry_at(store, place, class, &mut effort)? {
                self.add_to(&mut found, signed, visitor)?;
            }
        }
        if after.is_none() {
            let agent = Some(scope.target.did()).filter(|subject| *subject != tenant);
            found.gaps = tenzro_export::gaps_under(store, tenant, agent, window)?;
        }
        Ok(found)
    }

    fn add_to(
        &self,
        found: &mut FoundEntries,
        signed: SignedEntry,
        visitor: &Asker,
    ) -> Result<(), RpcError> {
        let (store, people) = (&self.setup.records, &self.setup.access.people);
        let subject = signed.entry.session.subject;
        if let std::collections::btree_map::Entry::Vacant(place) = found.names.entry(subject) {
            place.insert(store.latest_state().owner(subject)?.role);
        }
        if let Some(person) = signed
            .person()
            .filter(|_| people.shows_addresses_to(visitor))
        {
            found.emails.extend(
                people
                    .email_of(&person)?
                    .map(|email| (person.subject, email)),
            );
        }
        found
            .approvers
            .extend(approver_of(store, &signed)?.map(|approver| (signed.hash, approver)));
        found.entries.push(signed);
        Ok(())
    }
}

fn bad(message: impl std::fmt::Display) -> RpcError {
    RpcError::new(RpcError::BAD_PARAMS, message)
}
