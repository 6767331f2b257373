//! Asks the node for what the entries of a pack hide.

use anyhow::Result;
use tenzro_audit::{Openings, SessionId, SignedEntry};
use tenzro_rpc::{
    Client,
    methods::{EntryOpenings, GetOpenings},
};
use tokio::runtime::Handle;

use crate::{globals::Globals, remote::Remote};

/// It connects when it is first asked, and takes entries best in a pack's order.
pub struct NodeOpenings<'a> {
    globals: &'a Globals,
    client: Option<Client>,
    page: Option<Page>,
    has_failed: bool,
}

struct Page {
    session: SessionId,
    seqs: std::ops::RangeInclusive<u64>,
    rows: Vec<EntryOpenings>,
}

impl<'a> NodeOpenings<'a> {
    pub fn new(globals: &'a Globals) -> Self {
        Self {
            globals,
            client: None,
            page: None,
            has_failed: false,
        }
    }

    pub async fn client(&mut self) -> Result<&Client> {
        let client = match self.client.take() {
            Some(client) => client,
            None => Remote::connect(self.globals).await?.as_reader().await?,
        };
        Ok(self.client.insert(client))
    }

    /// None for an entry whose openings are erased.
    pub async fn of(&mut self, signed: &SignedEntry) -> Result<Openings> {
        let session = signed.entry.session.id();
        let seq = signed.entry.seq;
        let page = match self
            .page
            .take()
            .filter(|page| page.session == session && page.seqs.contains(&seq))
        {
            Some(page) => page,
            None => {
                let params = GetOpenings {
                    agent_did: signed.entry.session.subject,
                    session: Some(session),
                    from_seq: seq,
                };
                let rows = self.client().await?.call(&params).await?;
                let last = rows
                    .get(GetOpenings::LIMIT - 1)
                    .map_or(u64::MAX, |last| last.seq);
                Page {
                    session,
                    seqs: seq..=last,
                    rows,
                }
            }
        };
        let rows = &self.page.insert(page).rows;
        let place = rows.binary_search_by_key(&seq, |row| row.seq);
        Ok(place
            .map(|place| rows[place].parts.clone())
            .unwrap_or_default())
    }

    /// For the verifier, which blocks. After one failure it asks no more.
    pub fn if_possible(&mut self, signed: &SignedEntry) -> Openings {
        if self.has_failed {
            return Openings::new();
        }
        Handle::current()
            .block_on(self.of(signed))
            .unwrap_or_else(|error| {
                eprintln!(
                    "warning: the node gives no openings: {}",
                    tenzro_primitives::printable(&format!("{error:#}"))
                );
                self.has_failed = true;
                Openings::new()
            })
    }
}
