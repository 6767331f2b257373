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

use crate::history::MAX_CHANGES;
use crate::{Answer, Console, Shared, not_found, sign_in::Tenant};

use tenzro_export::{Search, Window};

const PAGE: usize = 50;

#[serde_as]
#[derive(Deserialize)]
pub(crate) struct Filter {
    agent: Option<Did>,
    class: Option<Class>,
    tool: Option<String>,
    /// An e-mail address or a subject.
    person: Option<String>,
    from: Option<String>,
    run: Option<String>,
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
    /// The halts and the changes of Terms in the time that the page covers.
    changes: Vec<crate::history::Change>,
}

#[derive(Serialize)]
pub(crate) struct Row {
    name: String,
    committed: bool,
    person: Option<String>,
    /// Who granted the call.
    approver: Option<Did>,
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

#[derive(Serialize)]
pub(crate) struct Total {
    count: usize,
    /// If not, there may be more.
    is_exact: bool,
}

pub(crate) async fn total(
    State(console): Shared,
    Tenant(root): Tenant,
    Query(filter): Query<Filter>,
) -> Answer<Total> {
    tokio::task::block_in_place(|| console.count(root, &filter)).map(Json)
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
    fn read_filter(&self, filter: &Filter) -> Result<(Window, Search), RpcError> {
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
        let search = Search {
            sessions: filter
                .agent
                .map(|agent| self.sessions_of(agent))
                .transpose()?,
            class: filter.class,
            tool: filter.tool.clone(),
            person: filter
                .person
                .as_ref()
                .map(|id| self.access.people.subject_of(id))
                .transpose()?,
            run: filter.run.clone(),
        };
        Ok((Window { from, to }, search))
    }

    fn search(&self, root: Did, filter: &Filter) -> Result<Page, RpcError> {
        let (window, search) = self.read_filter(filter)?;
        let mut rows = Vec::new();
        let mut effort = 0;
        let mut last = None;
        let mut next = None;
        for row in self
            .store
            .timeline
            .backwards(root, window.to, filter.before)?
        {
            let (place, class) = row?;
            if place.time < window.from {
                break;
            }
            if rows.len() == PAGE || effort >= Search::EFFORT {
                next = last;
                break;
            }
            last = Some(place);
            if let Some(entry) = search.entry_at(&self.store, place, class, &mut effort)? {
                rows.push(self.view_entry(root, entry)?);
            }
        }
        // Only a search that has reached its start can be taken for all that there was.
        let own = filter
            .agent
            .filter(|agent| self.terms_under(root, *agent).is_ok());
        let gaps = (next.is_none() && own == filter.agent)
            .then(|| tenzro_export::gaps_under(&self.store, root, own, window));
        let covered = Window {
            from: next.map_or(window.from, |place| place.time),
            to: filter.before.map_or(window.to, |place| {
                place.time.minus(std::time::Duration::from_millis(1))
            }),
        };
        let shows_changes =
            search.goes_by_the_index() && filter.class.is_none_or(|class| class == Class::Other);
        let agents = match filter.agent {
            _ if !shows_changes => Vec::new(),
            Some(_) => Vec::from_iter(own),
            None => self.access.tenancy.agents_of(root)?,
        };
        let mut gaps = gaps.transpose()?.unwrap_or_default();
        let mut changes = self.changes(&agents, covered)?;
        if changes.len() > MAX_CHANGES {
            gaps.push(format!("of {} halts and changes of Terms, only the latest {MAX_CHANGES} are listed; choose an agent or a shorter period", changes.len()));
            changes.truncate(MAX_CHANGES);
        }
        Ok(Page {
            rows,
            changes,
            next: next.map(|place| place.to_string()),
            searched_to: next.map(|place| place.time),
            gaps,
        })
    }

    fn count(&self, root: Did, filter: &Filter) -> Result<Total, RpcError> {
        let (window, search) = self.read_filter(filter)?;
        let mut count = 0;
        let mut effort = 0;
        for row in self.store.timeline.backwards(root, window.to, None)? {
            let (place, class) = row?;
            if place.time < window.from {
                break;
            }
            if effort >= Search::EFFORT {
                return Ok(Total {
                    count,
                    is_exact: false,
                });
            }
            if search.goes_by_the_index() {
                effort += 1;
                count += usize::from(search.may_be_at(place, class));
            } else {
                count += usize::from(
                    search
                        .entry_at(&self.store, place, class, &mut effort)?
                        .is_some(),
                );
            }
        }
        Ok(Total {
            count,
            is_exact: true,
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
            approver: tenzro_export::approver_of(&self.store, &entry)?,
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
