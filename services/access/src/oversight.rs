//! What else goes into an agent's log, the operator's stop, and what people are told of.

use std::time::Duration;

use serde::Serialize;
use tenzro_audit::{AdminAction, Event, SelfReport, SignedEntry, Violation};
use tenzro_primitives::{Did, Digest, Timestamp};
use tenzro_runtime::state::{State, keys};
use tenzro_store::LocalAgent;

use crate::{Access, AccessError, Caller};

const EXPIRY_WARNING: Duration = Duration::from_secs(7 * 24 * 3600);
pub const MAX_PURPOSE_BYTES: usize = 1024;

/// Something that a person should look at. It holds no payload.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Notice {
    CallHeld {
        agent_did: Did,
        upstream: String,
        tool: String,
        reference: Digest,
    },
    PinChanged {
        agent_did: Did,
        upstream: String,
        tool: String,
        pinned: Digest,
        found: Option<Digest>,
    },
    TermsExpiring {
        agent_did: Did,
        expires_at: Timestamp,
    },
}

impl Access {
    /// Records what an agent says of itself. A model outside its Terms is recorded too, as a violation.
    pub async fn report(
        &self,
        caller: &Caller,
        report: SelfReport,
        kind: fn(SelfReport) -> Event,
    ) -> Result<Option<SignedEntry>, AccessError> {
        if !report.is_bounded() {
            return Err(AccessError::BadRequest(
                "\"action\" and \"model_id\" have 1 to 256 bytes",
            ));
        }
        let mandate = self.mandate(caller)?;
        let event = kind(report.clone());
        mandate.check_active()?;
        self.use_disk(caller.agent(), 0)?;
        let names_model = report.model_id.is_some() || matches!(event, Event::ModelCall(_));
        if names_model
            && !mandate
                .terms()
                .allows_model(report.model_id.as_deref().unwrap_or_default())
        {
            self.record(caller.agent(), Event::Violation(Violation::Model(report)))
                .await?;
            return Err(AccessError::OutsideTerms(
                "the agent's Terms do not allow this model; the report is recorded as a violation"
                    .into(),
            ));
        }
        self.record(caller.agent(), event).await
    }

    /// Stops or resumes an agent on this node. It needs no chain, and holds across a restart.
    pub async fn set_stopped(
        &self,
        agent: Did,
        is_stopped: bool,
        by: Did,
    ) -> Result<(), AccessError> {
        self.terms(agent)?;
        self.setup
            .store
            .edit_local_agent(agent, |local| local.is_stopped = is_stopped)?;
        self.stops.send_replace(());
        if !is_stopped {
            self.setup.store.confirm(agent)?;
        }
        self.record_for_agent(
            agent,
            Event::AdminAction(if is_stopped {
                AdminAction::Stopped { by }
            } else {
                AdminAction::Resumed { by }
            }),
        )
        .await
    }

    /// Returns once the agent is halted or stopped, with the reason.
    pub async fn halted(&self, caller: &Caller) -> String {
        let mut tip = self.setup.store.watch_tip();
        let mut stops = self.stops.subscribe();
        loop {
            if let Ok(Err(refusal)) = self.mandate(caller).map(|mandate| mandate.check_halts()) {
                return refusal.cause;
            }
            // Both senders live as long as this does.
            tokio::select! {
                _ = tip.changed() => {}
                _ = stops.changed() => {}
            }
        }
    }

    /// An export goes into the admin log of the subject's root.
    pub async fn note_export(
        &self,
        subject: Did,
        by: Option<Did>,
        purpose: Option<String>,
    ) -> Result<(), AccessError> {
        if purpose
            .as_ref()
            .is_some_and(|purpose| purpose.len() > MAX_PURPOSE_BYTES)
        {
            return Err(AccessError::BadRequest("a purpose has at most 1,024 bytes"));
        }
        // Operators must be able to archive, and so make room.
        if !by.is_some_and(|reader| self.is_operator(reader)) {
            self.use_disk(by, purpose.as_ref().map_or(0, String::len))?;
        }
        let root = self.setup.store.latest_state().owner(subject)?.tenant;
        self.note_for_root(
            root,
            AdminAction::Exported {
                subject,
                by,
                purpose,
            },
        )
        .await
    }

    /// Tells of each agent that has had a token here and whose Terms end within a week, once a version.
    pub fn announce_expiries(&self) -> Result<(), AccessError> {
        self.setup
            .store
            .local_agents()?
            .into_iter()
            .try_for_each(|(agent, local)| self.announce_expiry(agent, local))
    }

    pub(crate) fn announce_expiry(
        &self,
        agent_did: Did,
        local: LocalAgent,
    ) -> Result<(), AccessError> {
        let terms = self.terms(agent_did)?;
        let now = self.now();
        if let Some(expires_at) = terms
            .expires_at
            .filter(|expiry| *expiry > now && expiry.since(now) <= EXPIRY_WARNING)
            && local.warned_of < terms.version
            && self.notify(Notice::TermsExpiring {
                agent_did,
                expires_at,
            })
        {
            self.setup
                .store
                .edit_local_agent(agent_did, |local| local.warned_of = terms.version)?;
        }
        Ok(())
    }

    /// False if nobody listens, or too many notices wait.
    pub(crate) fn notify(&self, notice: Notice) -> bool {
        let Some(notices) = &self.setup.notices else {
            return false;
        };
        let is_queued = notices.try_send(notice).is_ok();
        if !is_queued {
            tracing::warn!("a notice is dropped, since the webhook is not keeping up");
        }
        is_queued
    }

    /// For an act that needs no token, and so can concern an agent whose Terms never named this node.
    /// The chain would refuse a session for that one.
    pub(crate) async fn record_for_agent(
        &self,
        agent: Did,
        event: Event,
    ) -> Result<(), AccessError> {
        if self.keeps_log_of(agent)? {
            self.record_if_possible(agent, event).await;
        }
        Ok(())
    }

    pub(crate) fn keeps_log_of(&self, subject: Did) -> Result<bool, AccessError> {
        let lists = self
            .setup
            .store
            .latest_state()
            .get(keys::Lists { subject })?;
        Ok(lists.is_some_and(|lists| {
            lists
                .nodes
                .iter()
                .any(|named| named.node == self.setup.node)
        }))
    }
}
