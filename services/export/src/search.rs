//! Which of a tenant's entries someone is looking for.

use tenzro_audit::{Event, SessionId, SignedEntry};
use tenzro_primitives::Did;
use tenzro_store::{Class, Mark, Place, Store, StoreError};

/// A member that is absent asks for nothing.
#[derive(Default)]
pub struct Search {
    pub sessions: Option<Vec<SessionId>>,
    pub class: Option<Class>,
    /// A part of `upstream/tool`, in any case.
    pub tool: Option<String>,
    /// Their subject.
    pub person: Option<String>,
    pub run: Option<String>,
}

impl Search {
    /// How far one request searches, so that a rare filter answers as quickly as any. A row of the index costs 1.
    pub const EFFORT: usize = 200_000;
    const EFFORT_OF_AN_ENTRY: usize = 10;

    /// As far as the index can tell.
    pub fn may_be_at(&self, place: Place, class: Class) -> bool {
        self.class.is_none_or(|wanted| wanted == class)
            && self
                .sessions
                .as_ref()
                .is_none_or(|sessions| sessions.contains(&place.session))
    }

    pub fn goes_by_the_index(&self) -> bool {
        self.tool.is_none() && self.person.is_none() && self.run.is_none()
    }

    /// The entry with its openings, if it is wanted. What that took is added to `effort`.
    pub fn entry_at(
        &self,
        store: &Store,
        place: Place,
        class: Class,
        effort: &mut usize,
    ) -> Result<Option<SignedEntry>, StoreError> {
        *effort += 1;
        if !self.may_be_at(place, class) {
            return Ok(None);
        }
        *effort += Self::EFFORT_OF_AN_ENTRY;
        let signed = store
            .log
            .entry(place.session, place.seq)?
            .filter(|signed| self.has_tool(signed) && self.has_run(signed));
        let opened = signed
            .map(|signed| store.contents.open(signed))
            .transpose()?;
        Ok(opened.filter(|signed| {
            self.person.is_none() || self.person == signed.person().map(|person| person.subject)
        }))
    }

    fn has_tool(&self, signed: &SignedEntry) -> bool {
        let name = || {
            signed
                .entry
                .event
                .call()
                .map(|call| format!("{}/{}", call.upstream, call.tool).to_lowercase())
        };
        self.tool.as_ref().is_none_or(|tool| {
            name().is_some_and(|name| name.contains(&tool.trim().to_lowercase()))
        })
    }

    fn has_run(&self, signed: &SignedEntry) -> bool {
        let run = signed
            .entry
            .context
            .as_ref()
            .and_then(|context| context.run.as_deref());
        self.run
            .as_ref()
            .is_none_or(|wanted| run == Some(wanted.trim()))
    }
}

/// Who granted the approval by which this call ran. A call that needs none can present any reference, so the held call has to fit.
pub fn approver_of(store: &Store, signed: &SignedEntry) -> Result<Option<Did>, StoreError> {
    let Some(call) = signed
        .entry
        .event
        .call()
        .filter(|call| call.outcome.is_allowed())
    else {
        return Ok(None);
    };
    let Some(reference) = call
        .approval
        .as_ref()
        .and_then(|presented| presented.parse().ok())
    else {
        return Ok(None);
    };
    let held = store
        .log
        .marked(Mark::Held(reference))?
        .filter(|held| held.entry.session == signed.entry.session);
    if !held
        .as_ref()
        .and_then(|held| held.entry.event.call())
        .is_some_and(|held| {
            (&held.tool, held.arguments_digest) == (&call.tool, call.arguments_digest)
        })
    {
        return Ok(None);
    }
    Ok(
        match store
            .log
            .marked(Mark::Ruled(reference))?
            .map(|ruled| ruled.entry.event)
        {
            Some(Event::Approval(approval)) if approval.ruling.granted => {
                Some(approval.ruling.approver)
            }
            _ => None,
        },
    )
}
