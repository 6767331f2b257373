//! Writes entries other than those of calls that run, each into the log where it belongs.

use std::sync::Arc;

use crate::Notice;
use parking_lot::Mutex;
use serde_json::json;
use tenzro_audit::{AdminAction, Event, Particulars, SignedEntry};
use tenzro_primitives::Did;
use tenzro_primitives::printable;
use tenzro_runtime::state::State;

use crate::{disk::DiskShares, error::AccessError, setup::Setup, tenancy::Tenancy};

pub const MAX_PURPOSE_BYTES: usize = 1024;

pub struct Logs {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
    notices: Arc<crate::notices::Notices>,
    disk: Mutex<DiskShares>,
}

impl Logs {
    pub(crate) fn new(
        setup: &Arc<Setup>,
        tenancy: &Arc<Tenancy>,
        notices: &Arc<crate::notices::Notices>,
    ) -> Arc<Self> {
        Arc::new(Self {
            notices: notices.clone(),
            disk: Mutex::default(),
            setup: setup.clone(),
            tenancy: tenancy.clone(),
        })
    }

    /// Counts an entry that the sender is about to cause. `text_bytes` is the free text in it.
    pub(crate) fn use_disk(
        &self,
        sender: impl Into<Option<Did>>,
        text_bytes: usize,
    ) -> Result<(), AccessError> {
        self.disk.lock().count_entry(
            &self.setup.database,
            sender.into(),
            text_bytes,
            self.setup.now(),
        )
    }

    /// Returns no entry on a node without an identity.
    pub(crate) async fn record(
        &self,
        subject: Did,
        event: Event,
    ) -> Result<Option<SignedEntry>, AccessError> {
        self.record_with(subject, event, Particulars::default())
            .await
    }

    pub(crate) async fn record_with(
        &self,
        subject: Did,
        event: Event,
        particulars: Particulars,
    ) -> Result<Option<SignedEntry>, AccessError> {
        let entry = self
            .setup
            .recorder
            .record_with(subject, event, particulars)
            .await?;
        entry.iter().for_each(|signed| self.write_line(signed));
        Ok(entry)
    }

    /// For the log output. A call has its line from the gateway, a notice has its own, and an agent's reports have none.
    fn write_line(&self, signed: &SignedEntry) {
        let subject = signed.entry.session.subject;
        let (what, detail) = match &signed.entry.event {
            event if Notice::of_action(subject, event).is_some() => return,
            Event::AdminAction(AdminAction::PolicyText { .. }) => return,
            Event::AdminAction(action) => ("an administrative action is recorded", json!(action)),
            Event::TokenAction(action) => ("a token is issued or revoked", json!(action)),
            Event::Approval(approval) => ("an approver has ruled", json!(approval.ruling)),
            _ => return,
        };
        let agent = self.tenancy.terms(subject).ok().map(|terms| terms.name);
        tracing::info!(agent, seq = signed.entry.seq, detail = %printable(&detail.to_string()), "{what}");
    }

    /// Counts what is written whatever the sender's share, so that its next entry finds that much less room.
    pub(crate) fn overdraw_disk(&self, sender: Did, bytes: usize) {
        self.disk.lock().overdraw(Some(sender), bytes);
    }

    /// For what has to work also while the node cannot record, such as a stop.
    pub(crate) async fn record_if_possible(
        &self,
        subject: Did,
        event: Event,
        particulars: Particulars,
    ) {
        let notice = Notice::of_action(subject, &event);
        if let Err(error) = self.record_with(subject, event, particulars).await {
            tracing::warn!(%subject, %error, "an action is not in the log");
        }
        notice
            .into_iter()
            .for_each(|notice| _ = self.notices.notify(notice));
    }

    /// For an act that needs no token, and so can concern an agent whose Terms never named this node.
    /// The chain would refuse a session for that one.
    pub(crate) async fn record_for_agent(
        &self,
        agent: Did,
        event: Event,
        particulars: Particulars,
    ) -> Result<(), AccessError> {
        if self.tenancy.keeps_log_of(agent)? {
            self.record_if_possible(agent, event, particulars).await;
        }
        Ok(())
    }

    /// It goes into the root's admin log, or into the node's if it may keep none for that root. A node
    /// that cannot record still hands out its evidence.
    pub async fn note_for_root(&self, root: Did, action: AdminAction) -> Result<(), AccessError> {
        let keeper = if self.tenancy.keeps_log_of(root)? {
            root
        } else {
            self.setup.node
        };
        self.record_if_possible(keeper, Event::AdminAction(action), Particulars::default())
            .await;
        Ok(())
    }

    /// It goes into the admin log of the subject's root, or fails.
    pub async fn account_for(&self, subject: Did, action: AdminAction) -> Result<(), AccessError> {
        let root = self.setup.store.latest_state().owner(subject)?.tenant;
        if root != self.setup.node && !self.tenancy.keeps_log_of(root)? {
            return Err(AccessError::BadRequest(
                "no Terms under this root name this node, so it keeps no admin log for it",
            ));
        }
        self.record(root, Event::AdminAction(action))
            .await?
            .map(drop)
            .ok_or(AccessError::Recorder(
                tenzro_recorder::RecorderError::NoIdentity,
            ))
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
        if !by.is_some_and(|reader| self.tenancy.is_operator(reader)) {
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
}
