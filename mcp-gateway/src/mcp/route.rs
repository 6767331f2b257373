//! The way back from a listed name or a URI to its upstream.

use std::sync::Arc;

use futures::future::join_all;

use crate::{
    protocol::primitive::Primitive,
    upstream::{Lane, Upstream},
};

pub(crate) struct Route {
    pub(crate) name: String,
    /// Fixed before the decision, so that a reload cannot send the call elsewhere. The node's own tools have none.
    pub(crate) upstream: Option<Arc<Upstream>>,
    /// The upstream's own name or URI for the item.
    pub(crate) key: String,
}

/// How well a server's lists fit a URI, worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Scheme,
    /// With the length of the template's fixed beginning.
    Template(usize),
    Listed,
}

/// The one server with the best claim. A tie has no owner, since a guess would show the URI to a stranger.
pub(super) async fn owner<'a>(
    candidates: Vec<(&'a String, Arc<Lane>)>,
    uri: &str,
) -> Option<&'a str> {
    let best = || {
        let mut claims: Vec<_> = candidates
            .iter()
            .filter_map(|(name, lane)| Some((claim(lane, uri)?, name.as_str())))
            .collect();
        claims.sort_unstable();
        let (claim, name) = claims.pop()?;
        claims
            .last()
            .is_none_or(|(next, _)| *next < claim)
            .then_some((claim, name))
    };
    if let Some((Claim::Listed, name)) = best() {
        return Some(name);
    }
    let lists = candidates.iter().flat_map(|(_, lane)| {
        [Primitive::Resources, Primitive::Templates].map(|primitive| lane.list_promptly(primitive))
    });
    join_all(lists).await;
    best().map(|(_, name)| name)
}

fn claim(lane: &Lane, uri: &str) -> Option<Claim> {
    let scheme = |text: &'_ str| {
        text.split_once(':')
            .map(|(scheme, _)| scheme.to_ascii_lowercase())
    };
    let listings =
        [Primitive::Resources, Primitive::Templates].map(|primitive| lane.last_listing(primitive));
    let claims = listings
        .iter()
        .flatten()
        .flat_map(|listing| listing.keys())
        .filter_map(|key| match key.split_once('{') {
            _ if key == uri => Some(Claim::Listed),
            Some((fixed, _)) if !fixed.is_empty() && uri.starts_with(fixed) => {
                Some(Claim::Template(fixed.len()))
            }
            _ => (scheme(key)? == scheme(uri)?).then_some(Claim::Scheme),
        });
    claims.max()
}
