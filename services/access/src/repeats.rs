//! Finds the held call that a plain repeat is of. A model can make the same call again, but cannot present a reference.

use indexmap::IndexMap;
use parity_scale_codec::Encode;
use parking_lot::Mutex;
use tenzro_audit::{HOLD_TIME, Part, SignedEntry};
use tenzro_primitives::Digest;
use tenzro_store::Mark;
use tokio::sync::OwnedSemaphorePermit;

use crate::{AccessError, Call, Mandate, Turns, setup::Setup};

/// Past this many the older half is forgotten, and a repeat of one of those is held anew.
const MAX_REMEMBERED: usize = 1 << 17;

/// What two calls have in common exactly if one repeats the other.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Encode, parity_scale_codec::Decode)]
pub(crate) struct Sameness(Digest);

pub(crate) struct Repeats {
    /// The latest reference of each call. It is read from the log when it is first needed.
    references: Mutex<Option<IndexMap<Sameness, Digest>>>,
    turns: Turns<Sameness>,
}

impl Sameness {
    pub(crate) fn of_call(mandate: &Mandate, call: &Call<'_>) -> Self {
        Self::of(
            mandate,
            call.upstream.unwrap_or_default(),
            call.tool,
            call.arguments_digest,
        )
    }

    pub(crate) fn of(mandate: &Mandate, upstream: &str, tool: &str, arguments: Digest) -> Self {
        let person = mandate.particulars().context.person;
        Self(Digest::of(
            &(mandate.agent, person, upstream, tool, arguments).encode(),
        ))
    }

    /// `held` has its openings.
    pub(crate) fn of_entry(held: &SignedEntry) -> Option<Self> {
        let call = held.entry.event.call()?;
        let person = held.digest_of(Part::Person);
        let parts = (
            held.entry.session.subject,
            person,
            &call.upstream,
            &call.tool,
            held.digest_of(Part::Arguments)?,
        );
        Some(Self(Digest::of(&parts.encode())))
    }
}

impl Repeats {
    pub(crate) fn new() -> Self {
        Self {
            references: Mutex::default(),
            turns: Turns::new(1),
        }
    }

    /// Equal calls are decided one after the other, so that only the first asks an approver.
    pub(crate) async fn turn(&self, call: Sameness) -> Option<OwnedSemaphorePermit> {
        self.turns.take(call).await
    }

    pub(crate) fn reference(
        &self,
        setup: &Setup,
        call: Sameness,
    ) -> Result<Option<Digest>, AccessError> {
        let mut references = self.references.lock();
        if references.is_none() {
            *references = Some(tokio::task::block_in_place(|| logged(setup))?);
        }
        Ok(references
            .as_ref()
            .and_then(|references| references.get(&call).copied()))
    }

    pub(crate) fn note(&self, call: Sameness, reference: Digest) {
        if let Some(references) = &mut *self.references.lock() {
            remember(references, call, reference);
        }
    }

    pub(crate) fn forget(&self, call: Sameness, reference: Digest) {
        if let Some(references) = &mut *self.references.lock()
            && references.get(&call) == Some(&reference)
        {
            references.shift_remove(&call);
        }
    }
}

fn logged(setup: &Setup) -> Result<IndexMap<Sameness, Digest>, AccessError> {
    let store = &setup.store;
    let mut references = IndexMap::new();
    for row in store.log.held_since(setup.now().minus(HOLD_TIME))? {
        let (_, reference) = row?;
        let held = store.log.marked(Mark::Held(reference))?;
        let held = held.map(|held| store.contents.open(held)).transpose()?;
        if let Some(call) = held.as_ref().and_then(Sameness::of_entry) {
            remember(&mut references, call, reference);
        }
    }
    Ok(references)
}

fn remember(references: &mut IndexMap<Sameness, Digest>, call: Sameness, reference: Digest) {
    references.insert(call, reference);
    if references.len() > MAX_REMEMBERED {
        references.drain(..MAX_REMEMBERED / 2);
    }
}
