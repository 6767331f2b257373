//! What the members of a pool ask each other about approvals and token requests, and this member's answers.

use std::{future::ready, sync::Arc};

use axum::Router;
use parity_scale_codec::{Decode, Encode};
use tenzro_audit::{Approval, Openings, SignedEntry};
use tenzro_pool::{Members, Question};
use tenzro_primitives::{Did, Digest, Timestamp};
use tokio::task::block_in_place;

use crate::{Access, AccessError, repeats::Sameness};

/// The bytes of an entry leave its openings out.
#[derive(Encode, Decode)]
pub(crate) struct Opened(SignedEntry, Openings);

#[derive(Encode, Decode)]
pub(crate) struct ListHolds(pub(crate) Did);

#[derive(Encode, Decode)]
pub(crate) struct ShowHold {
    pub(crate) person: Did,
    pub(crate) reference: Digest,
}

#[derive(Encode, Decode)]
pub(crate) struct Rule(pub(crate) Approval);

#[derive(Encode, Decode)]
pub(crate) struct HasHold {
    pub(crate) call: Sameness,
    pub(crate) presented: Option<Digest>,
}

/// A signed request for a token works once in the whole pool.
#[derive(Encode, Decode)]
pub(crate) struct UsedRequest {
    pub(crate) time: Timestamp,
    pub(crate) digest: Digest,
}

impl Question for ListHolds {
    const TOPIC: &'static str = "holds";
    type Answer = Vec<Opened>;
}

impl Question for ShowHold {
    const TOPIC: &'static str = "hold";
    type Answer = Option<(Opened, Option<String>)>;
}

impl Question for Rule {
    const TOPIC: &'static str = "ruling";
    /// `None` from a member that does not hold the call.
    type Answer = Option<Result<Option<SignedEntry>, String>>;
}

impl Question for HasHold {
    const TOPIC: &'static str = "holder";
    type Answer = bool;
}

impl Question for UsedRequest {
    const TOPIC: &'static str = "token-request";
    /// Whether it was new there.
    type Answer = bool;
}

pub(crate) fn router(access: &Access, members: &Arc<Members>) -> Router {
    let [listing, showing, ruling, holding] = [(); 4].map(|()| access.approvals.clone());
    let issuer = access.issuer.clone();
    let list = move |ListHolds(person)| {
        ready(
            block_in_place(|| listing.held_calls_here(person))
                .into_iter()
                .flatten()
                .map(Opened::from)
                .collect(),
        )
    };
    let show = move |ShowHold { person, reference }| {
        ready(
            showing
                .held_call_here(person, reference)
                .ok()
                .map(|(held, arguments)| (held.into(), arguments.map(|text| text.to_string()))),
        )
    };
    let rule = move |Rule(approval)| {
        let approvals = ruling.clone();
        async move {
            match approvals.rule_here(approval).await {
                Err(AccessError::UnknownHold) => None,
                ruled => Some(ruled.map_err(|error| error.to_string())),
            }
        }
    };
    let has_hold = move |HasHold { call, presented }| {
        ready(holding.has_hold_for(call, presented).unwrap_or(false))
    };
    let use_request = move |used: UsedRequest| {
        ready(!matches!(
            issuer.use_request(&used),
            Err(AccessError::Replayed)
        ))
    };
    members
        .answering_with(list)
        .merge(members.answering_with(show))
        .merge(members.answering_with(rule))
        .merge(members.answering_with(has_hold))
        .merge(members.answering_with(use_request))
}

impl From<SignedEntry> for Opened {
    fn from(mut signed: SignedEntry) -> Self {
        let openings = std::mem::take(&mut signed.openings);
        Self(signed, openings)
    }
}

impl From<Opened> for SignedEntry {
    fn from(Opened(signed, openings): Opened) -> Self {
        Self { openings, ..signed }
    }
}
