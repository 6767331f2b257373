//! A tenant's entries, newest first, and one of them with its proof.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as};
use tenzro_audit::{SessionId, SignedEntry};
use tenzro_evidence::{Period, ScopeError};
use tenzro_primitives::{Did, Height, Timestamp};
use tenzro_rpc::RpcError;
use tenzro_runtime::{
    check::Item,
    state::{State as _, keys},
};
use tenzro_store::{Class, Place};

use crate::{Answer, Console, Shared, not_found, sign_in::Tenant};

const PAGE: usize = 50;
/// How far one request searches, so that a rare filter answers as quickly as any. A row of the index costs 1.
const EFFORT: usize = 200_000;
const EFFORT_OF_AN_ENTRY: usize = 10;

#[serde_as]
#[derive(Deserialize)]
pub(crate) struct Filter {
    agent: Option<Did>,
    class: Option<Class>,
    tool: Option<String>,
    /// An e-mail address or a subject.
    person: Option<String>,
    from: Option<String>,
    to: Option<String>,
    #[serde_as(as = "Option<DisplayFromStr>")]
    before: Option<Place>,
}

#[derive(Serialize)]
pub(crate) struct Page {
    rows: Vec<Row>,
    next: Option<String>,
    searched_to: Option<Timestamp>,
    gaps: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Row {
    name: String,
    committed: bool,
    person: Option<String>,
    entry: SignedEntry,
}

#[derive(Serialize)]
pub(crate) struct WithProof {
    #[serde(flatten)]
    row: Row,
    proof: Option<Proof>,
}

#[derive(Serialize)]
pub(crate) struct Proof {
    item: Item,
    height: Option<Height>,
    time: Option<Timestamp>,
    verified: bool,
    reason: Option<String>,
}

pub(crate) async fn page(
    State(console): Shared,
    Tenant(root): Tenant,
    Query(filter): Query<Filter>,
) -> Answer<Page> {
    tokio::task::block_in_place(|| console.search(root, &filter)).map(Json)
}

pub(crate) async fn entry(
    State(console): Shared,
    Tenant(root): Tenant,
    Path((session, seq)): Path<(SessionId, u64)>,
) -> Answer<WithProof> {
    let entry = console
        .store
        .log
        .entry(session, seq)?
        .ok_or_else(|| not_found("entry"))?;
    Ok(Json(WithProof {
        row: console.view_entry(root, entry)?,
        proof: console.proof(session, seq)?,
    }))
}

impl Console {
    fn search(&self, root: Did, filter: &Filter) -> Result<Page, RpcError> {
        let from = filter
            .from
            .as_deref()
            .map(Period::parse_from)
            .transpose()?
            .unwrap_or_default();
        let to = filter
            .to
            .as_deref()
            .map(Period::parse_to)
            .transpose()?
            .unwrap_or(Timestamp::MAX);
        if from > to {
            return Err(ScopeError::Backwards.into());
        }
        let sessions = filter
            .agent
            .map(|agent| self.sessions_of(agent))
            .transpose()?;
        let tool = filter.tool.as_ref().map(|tool| tool.trim().to_lowercase());
        let person = filter
            .person
            .as_ref()
            .map(|id| self.access.people.subject_of(id))
            .transpose()?;
        let mut rows = Vec::new();
        let mut effort = 0;
        let mut last = None;
        let mut next = None;
        for row in self.store.timeline.backwards(root, to, filter.before)? {
            let (place, class) = row?;
            if place.time < from {
                break;
            }
            if rows.len() == PAGE || effort >= EFFORT {
                next = last;
                break;
            }
            (last, effort) = (Some(place), effort + 1);
            if filter.class.is_some_and(|wanted| wanted != class)
                || sessions
                    .as_ref()
                    .is_some_and(|sessions| !sessions.contains(&place.session))
            {
                continue;
            }
            effort += EFFORT_OF_AN_ENTRY;
            let entry = self.store.log.entry(place.session, place.seq)?;
            if let Some(entry) =
                entry.filter(|entry| tool.as_ref().is_none_or(|tool| is_call_of(entry, tool)))
            {
                let row = self.view_entry(root, entry)?;
                let is_theirs =
                    person.is_none() || person == row.entry.person().map(|person| person.subject);
                rows.extend(is_theirs.then_some(row));
            }
        }
        // Only a search that has reached its start can be taken for all that there was.
        let own = filter
            .agent
            .filter(|agent| self.terms_under(root, *agent).is_ok());
        let gaps = (next.is_none() && own == filter.agent).then(|| {
            tenzro_export::gaps_under(&self.store, root, own, tenzro_export::Window { from, to })
        });
        Ok(Page {
            rows,
            next: next.map(|place| place.to_string()),
            searched_to: next.map(|place| place.time),
            gaps: gaps.transpose()?.unwrap_or_default(),
        })
    }

    fn sessions_of(&self, subject: Did) -> Result<Vec<SessionId>, RpcError> {
        let sessions = self.store.lineage.sessions_here(subject, self.node)?;
        Ok(sessions.iter().map(|session| session.id()).collect())
    }

    fn view_entry(&self, root: Did, signed: SignedEntry) -> Result<Row, RpcError> {
        let state = self.store.latest_state();
        let session = signed.entry.session;
        let name = if session.subject == root {
            "root".into()
        } else {
            self.terms_under(root, session.subject)
                .map_err(|_| not_found("entry"))?
                .name
        };
        let committed = state
            .get(keys::Head {
                session: session.id(),
            })?
            .is_some_and(|head| signed.entry.seq < head.size);
        let entry = self.store.contents.open(signed)?;
        Ok(Row {
            name,
            committed,
            person: self.name_person_of(&entry)?,
            entry,
        })
    }

    /// It goes through the same check as `tenzro_verifyEvidence`.
    fn proof(&self, session: SessionId, seq: u64) -> Result<Option<Proof>, RpcError> {
        let Some(item) = tenzro_export::audit_item(&self.store, session, seq)? else {
            return Ok(None);
        };
        let commit = item.inclusion.as_ref().map(|inclusion| keys::Commit {
            node: inclusion.line.session.node,
            number: inclusion.commit,
        });
        let commit = commit
            .map(|key| self.store.latest_state().get(key))
            .transpose()?
            .flatten();
        let item = Item::Audit(Box::new(item));
        let checked = tenzro_export::answer(&self.store, vec![item.clone()], false)?
            .items
            .pop();
        Ok(checked.map(|checked| Proof {
            item,
            height: commit.map(|commit| commit.height),
            time: commit.map(|commit| commit.time),
            verified: checked.verified_on_chain,
            reason: checked.reason,
        }))
    }
}

fn is_call_of(signed: &SignedEntry, tool: &str) -> bool {
    signed.entry.event.call().is_some_and(|call| {
        format!("{}/{}", call.upstream, call.tool)
            .to_lowercase()
            .contains(tool)
    })
}
