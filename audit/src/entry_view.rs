//! The JSON view of a signed entry: one object, with a call's members in it or any other kind's `detail`.
//!
//! Format 2 has its commitments in a member of their own, so that `arguments_digest` is never anything but a digest.

mod parts;

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::value::{RawValue, to_raw_value};
use tenzro_primitives::{Did, Digest, Height, IdentityLevel, Signature, Timestamp};

use self::parts::{ByPart, Parts, ReportView, ViolationView};
use crate::{
    AskedCall, Completion, Context, Entry, EntryKind, Event, Kept, KeyNumber, Outcome, Part,
    Person, Principal, Salt, Session, SessionId, Severity, SignedEntry, Surface, ToolCall,
    Violation,
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ViewError {
    #[error("entry format {0} is unsupported; this program reads formats 1 and 2")]
    Version(u32),
    #[error("the entry's session is not that of its subject, node and generation")]
    Session,
    #[error("the entry lacks a member of its kind, or has one of another")]
    Members,
    #[error("the entry's commitments, salts and digests do not fit each other in the part {0}")]
    Part(Part),
    #[error("the entry's self_reported is not that of its kind")]
    SelfReported,
    #[error("in the entry's detail: {0}")]
    Detail(#[from] serde_json::Error),
}

/// serde cannot both flatten a call into the entry and refuse unknown members.
macro_rules! view {
    (
        call { $($member:ident: $type:ty,)* }
        context { $($circumstance:ident: $its_type:ty,)* }
        others { $($other:ident: $other_type:ty,)* }
    ) => {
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
            $(
                #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
                $circumstance: Option<$its_type>,
            )*
            $(
                #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
                $other: Option<$other_type>,
            )*
            hash: Digest,
            signature: Signature,
        }

        impl EntryView {
            /// With none of the `others`.
            fn begin(signed: &SignedEntry) -> Self {
                let Entry { session, seq, previous, time, height, key, identity, severity, ref event, ref context } = signed.entry;
                let Session { subject, node, generation } = session;
                Self {
                    version: if context.is_some() { 2 } else { 1 },
                    session: session.id(),
                    kind: kind_of(&signed.entry),
                    self_reported: event.is_self_reported(),
                    $($member: event.call().map(|call| call.$member.clone()),)*
                    $($circumstance: context.as_ref().and_then(|context| context.$circumstance.clone()),)*
                    $($other: None,)*
                    hash: signed.hash,
                    signature: signed.signature.clone(),
                    subject, node, generation, seq, previous, time, height, key, identity, severity,
                }
            }

            fn take_call(&mut self, parts: &mut Parts) -> Result<ToolCall, ViewError> {
                Ok(ToolCall {
                    $($member: self.$member.take().ok_or(ViewError::Members)?,)*
                    arguments_digest: parts.required(Part::Arguments, self.arguments_digest.take())?,
                    result_digest: parts.nullable(Part::Result, self.result_digest.take())?,
                    inputs_digest: parts.nullable(Part::Inputs, self.inputs_digest.take())?,
                    notice_digest: parts.optional(Part::Notice, self.notice_digest.take())?,
                })
            }

            fn take_context(&mut self, parts: &mut Parts) -> Result<Context, ViewError> {
                Ok(Context {
                    $($circumstance: self.$circumstance.take(),)*
                    envelope: parts.optional(Part::Envelope, self.envelope_digest.take())?,
                    person: parts.with_text(Part::Person, self.person.take())?,
                    client: parts.with_text(Part::Client, self.client.take())?,
                    asks: self.asks.take_if(|asks| !asks.is_empty()).unwrap_or_default(),
                })
            }

            fn has_spare_member(&self) -> bool {
                $(self.$member.is_some() ||)* $(self.$circumstance.is_some() ||)* $(self.$other.is_some())||*
            }
        }
    };
}

view! {
    call {
        decided_at: Timestamp,
        decided_height: Height,
        upstream: String,
        tool: String,
        surface: Surface,
        principal: Principal,
        approval: Option<String>,
        policy: Option<Digest>,
        outcome: Outcome,
        completion: Option<Completion>,
    }
    context {
        token: Digest,
        kept: Kept,
        pool: String,
        run: String,
        asked_by: Digest,
        model_id: String,
        input_tokens: u64,
        output_tokens: u64,
        finish_reason: String,
    }
    others {
        asks: Vec<AskedCall>,
        arguments_digest: Digest,
        result_digest: Option<Digest>,
        inputs_digest: Option<Digest>,
        notice_digest: Digest,
        envelope_digest: Digest,
        person: Person,
        client: String,
        detail: Box<RawValue>,
        commitments: ByPart<Digest>,
        salts: ByPart<Salt>,
    }
}

/// Format 1 has no model calls but an agent's own reports.
fn kind_of(entry: &Entry) -> EntryKind {
    match (&entry.event, &entry.context) {
        (Event::ToolCall(_), None) => EntryKind::ToolCall,
        (event, _) => event.kind(),
    }
}

/// Tells a null from a member that is not there.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl From<SignedEntry> for EntryView {
    fn from(signed: SignedEntry) -> Self {
        let mut view = Self::begin(&signed);
        let shown = |part| signed.digest_of(part);
        if signed.entry.event.call().is_some() {
            let shown_or_null = |part| (!signed.hides(part)).then(|| shown(part));
            view.arguments_digest = shown(Part::Arguments);
            view.result_digest = shown_or_null(Part::Result);
            view.inputs_digest = shown_or_null(Part::Inputs);
            view.notice_digest = shown(Part::Notice);
        }
        view.detail = detail(&signed);
        if let Some(context) = &signed.entry.context {
            let commitments = Part::ALL
                .iter()
                .filter_map(|&part| Some((part, signed.entry.field(part)?)));
            let salts = signed
                .openings
                .iter()
                .map(|(part, opening)| (*part, opening.salt));
            view.commitments = ByPart::unless_empty(BTreeMap::from_iter(commitments));
            view.salts = ByPart::unless_empty(BTreeMap::from_iter(salts));
            view.envelope_digest = shown(Part::Envelope);
            view.person = signed.person();
            view.client = signed.client();
            view.asks = Some(context.asks.clone()).filter(|asks| !asks.is_empty());
        }
        view
    }
}

fn detail(signed: &SignedEntry) -> Option<Box<RawValue>> {
    let detail = match &signed.entry.event {
        Event::ToolCall(_) => return None,
        Event::Approval(approval) => to_raw_value(approval),
        Event::Grant(grant) => to_raw_value(grant),
        Event::Violation(Violation::Model(report)) => {
            to_raw_value(&ViolationView::Model(ReportView::of(report, signed)))
        }
        Event::Violation(violation) => to_raw_value(violation),
        Event::TokenAction(action) => to_raw_value(action),
        Event::AdminAction(action) => to_raw_value(action),
        Event::ModelCall(report) | Event::Decision(report) | Event::Telemetry(report) => {
            to_raw_value(&ReportView::of(report, signed))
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

    fn take_event(&mut self, parts: &mut Parts) -> Result<Event, ViewError> {
        Ok(match self.kind {
            EntryKind::ToolCall => Event::ToolCall(self.take_call(parts)?),
            EntryKind::ModelCall if self.detail.is_none() => {
                Event::ToolCall(self.take_call(parts)?)
            }
            EntryKind::Approval => Event::Approval(self.take_detail()?),
            EntryKind::Grant => Event::Grant(self.take_detail()?),
            EntryKind::Violation => {
                Event::Violation(self.take_detail::<ViolationView>()?.read(parts)?)
            }
            EntryKind::TokenAction => Event::TokenAction(self.take_detail()?),
            EntryKind::AdminAction => Event::AdminAction(self.take_detail()?),
            EntryKind::ModelCall => {
                Event::ModelCall(self.take_detail::<ReportView>()?.read(parts)?)
            }
            EntryKind::Decision => Event::Decision(self.take_detail::<ReportView>()?.read(parts)?),
            EntryKind::Telemetry => {
                Event::Telemetry(self.take_detail::<ReportView>()?.read(parts)?)
            }
        })
    }
}

impl TryFrom<EntryView> for SignedEntry {
    type Error = ViewError;

    fn try_from(mut view: EntryView) -> Result<Self, ViewError> {
        let mut parts = match view.version {
            1 => Parts::Plain,
            2 => Parts::hidden(view.commitments.take(), view.salts.take()),
            other => return Err(ViewError::Version(other)),
        };
        let session = Session {
            subject: view.subject,
            node: view.node,
            generation: view.generation,
        };
        let event = view.take_event(&mut parts)?;
        let context = (view.version == 2)
            .then(|| view.take_context(&mut parts).map(Box::new))
            .transpose()?;
        let openings = parts.into_openings()?;
        if session.id() != view.session {
            return Err(ViewError::Session);
        }
        if view.has_spare_member() {
            return Err(ViewError::Members);
        }
        if view.self_reported != event.is_self_reported() {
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
        let entry = Entry {
            session,
            seq,
            previous,
            time,
            height,
            key,
            identity,
            severity,
            event,
            context,
        };
        if view.kind != kind_of(&entry) {
            return Err(ViewError::Members);
        }
        Ok(Self {
            entry,
            hash,
            signature,
            openings,
        })
    }
}
