//! The JSON view of a signed entry: one object, with a call's members in it or any other kind's `detail`.
//!
//! Every member of its kind is required, also where it is null, so that none can be dropped unnoticed. Only
//! `notice_digest` is left out where there is none.

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::value::{RawValue, to_raw_value};
use tenzro_primitives::{Did, Digest, Height, IdentityLevel, Signature, Timestamp};

use crate::{
    Completion, Entry, EntryKind, Event, KeyNumber, Outcome, Principal, Session, SessionId,
    Severity, SignedEntry, Surface, ToolCall,
};

const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ViewError {
    #[error("entry format {0} is unsupported; this program reads format {VERSION}")]
    Version(u32),
    #[error("the entry's session is not that of its subject, node and generation")]
    Session,
    #[error("the entry lacks a member of its kind, or has one of another")]
    Members,
    #[error("the entry's self_reported is not that of its kind")]
    SelfReported,
    #[error("in the entry's detail: {0}")]
    Detail(#[from] serde_json::Error),
}

/// serde cannot both flatten a call into the entry and refuse unknown members.
macro_rules! view {
    ($($member:ident: $type:ty,)*) => {
        #[derive(Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct EntryView {
            version: u32,
            session: SessionId,
            subject: Did,
            node: Did,
            generation: u32,
            seq: u64,
            previous: Digest,
            time: Timestamp,
            height: Height,
            key: KeyNumber,
            identity: IdentityLevel,
            kind: EntryKind,
            severity: Severity,
            self_reported: bool,
            $(
                #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
                $member: Option<$type>,
            )*
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            notice_digest: Option<Digest>,
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            detail: Option<Box<RawValue>>,
            hash: Digest,
            signature: Signature,
        }

        impl From<SignedEntry> for EntryView {
            fn from(SignedEntry { entry, hash, signature }: SignedEntry) -> Self {
                let Entry { session, seq, previous, time, height, key, identity, severity, event } = entry;
                let Session { subject, node, generation } = session;
                Self {
                    version: VERSION,
                    session: session.id(),
                    kind: event.kind(),
                    self_reported: event.self_report().is_some(),
                    $($member: event.call().map(|call| call.$member.clone()),)*
                    notice_digest: event.call().and_then(|call| call.notice_digest),
                    detail: detail(&event),
                    subject, node, generation, seq, previous, time, height, key, identity, severity, hash, signature,
                }
            }
        }

        impl EntryView {
            fn take_call(&mut self) -> Option<ToolCall> {
                Some(ToolCall { $($member: self.$member.take()?,)* notice_digest: self.notice_digest.take() })
            }

            fn has_spare_member(&self) -> bool {
                self.detail.is_some() || self.notice_digest.is_some() $(|| self.$member.is_some())*
            }
        }
    };
}

view! {
    decided_at: Timestamp,
    decided_height: Height,
    upstream: String,
    tool: String,
    surface: Surface,
    arguments_digest: Digest,
    principal: Principal,
    approval: Option<String>,
    policy: Option<Digest>,
    outcome: Outcome,
    completion: Option<Completion>,
    result_digest: Option<Digest>,
    inputs_digest: Option<Digest>,
}

/// Tells a null from a member that is not there.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

fn detail(event: &Event) -> Option<Box<RawValue>> {
    let detail = match event {
        Event::ToolCall(_) => return None,
        Event::Approval(approval) => to_raw_value(approval),
        Event::Grant(grant) => to_raw_value(grant),
        Event::Violation(violation) => to_raw_value(violation),
        Event::TokenAction(action) => to_raw_value(action),
        Event::AdminAction(action) => to_raw_value(action),
        Event::ModelCall(report) | Event::Decision(report) | Event::Telemetry(report) => {
            to_raw_value(report)
        }
    };
    detail.ok()
}

impl EntryView {
    fn take_detail<T: DeserializeOwned>(&mut self) -> Result<T, ViewError> {
        Ok(serde_json::from_str(
            self.detail.take().ok_or(ViewError::Members)?.get(),
        )?)
    }

    fn take_event(&mut self) -> Result<Event, ViewError> {
        Ok(match self.kind {
            EntryKind::ToolCall => Event::ToolCall(self.take_call().ok_or(ViewError::Members)?),
            EntryKind::Approval => Event::Approval(self.take_detail()?),
            EntryKind::Grant => Event::Grant(self.take_detail()?),
            EntryKind::Violation => Event::Violation(self.take_detail()?),
            EntryKind::TokenAction => Event::TokenAction(self.take_detail()?),
            EntryKind::AdminAction => Event::AdminAction(self.take_detail()?),
            EntryKind::ModelCall => Event::ModelCall(self.take_detail()?),
            EntryKind::Decision => Event::Decision(self.take_detail()?),
            EntryKind::Telemetry => Event::Telemetry(self.take_detail()?),
        })
    }
}

impl TryFrom<EntryView> for SignedEntry {
    type Error = ViewError;

    fn try_from(mut view: EntryView) -> Result<Self, ViewError> {
        if view.version != VERSION {
            return Err(ViewError::Version(view.version));
        }
        let session = Session {
            subject: view.subject,
            node: view.node,
            generation: view.generation,
        };
        let event = view.take_event()?;
        if session.id() != view.session {
            return Err(ViewError::Session);
        }
        if view.has_spare_member() {
            return Err(ViewError::Members);
        }
        if view.self_reported != event.self_report().is_some() {
            return Err(ViewError::SelfReported);
        }
        let EntryView {
            seq,
            previous,
            time,
            height,
            key,
            identity,
            severity,
            hash,
            signature,
            ..
        } = view;
        Ok(Self {
            entry: Entry {
                session,
                seq,
                previous,
                time,
                height,
                key,
                identity,
                severity,
                event,
            },
            hash,
            signature,
        })
    }
}
