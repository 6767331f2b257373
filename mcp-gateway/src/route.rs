//! The way back from a listed name or a URI to its upstream.

use std::sync::Arc;

use futures::future::join_all;
use tenzro_runtime::{NODE_UPSTREAM, READ_RESOURCE};

use crate::{
    Gateway,
    offer::Offer,
    open_tool,
    upstream::{Lane, Upstream},
    visit::Visit,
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

impl Gateway {
    pub(crate) async fn route(&self, visit: &Visit, offer: Offer, listed: &str) -> Option<Route> {
        let servers = self.servers();
        let (name, key) = match &visit.upstream {
            Some(name) => (name.as_str(), listed),
            None if offer == Offer::Tools && listed == open_tool::NAME => {
                return Some(Route {
                    name: NODE_UPSTREAM.into(),
                    upstream: None,
                    key: listed.into(),
                });
            }
            None if offer.is_named() || servers.upstreams.len() == 1 => {
                servers.config.route(listed)?
            }
            None => {
                let mandate = self.setup.access.mandate(visit.caller.as_ref()?).ok()?;
                let open = servers
                    .upstreams
                    .iter()
                    .filter(|(name, _)| mandate.may_call(name, READ_RESOURCE, visit.surface));
                (
                    owner(
                        open.filter_map(|(name, upstream)| {
                            Some((name, upstream.lane(visit).ok()?))
                        })
                        .collect(),
                        listed,
                    )
                    .await?,
                    listed,
                )
            }
        };
        let upstream = servers.upstreams.get(name)?;
        upstream.site.serves(offer, key).then(|| Route {
            name: name.into(),
            upstream: Some(upstream.clone()),
            key: key.into(),
        })
    }
}

/// The one server with the best claim. A tie has no owner, since a guess would show the URI to a stranger.
async fn owner<'a>(candidates: Vec<(&'a String, Arc<Lane>)>, uri: &str) -> Option<&'a str> {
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
        [Offer::Resources, Offer::Templates].map(|offer| lane.list_promptly(offer))
    });
    join_all(lists).await;
    best().map(|(_, name)| name)
}

fn claim(lane: &Lane, uri: &str) -> Option<Claim> {
    let scheme = |text: &'_ str| {
        text.split_once(':')
            .map(|(scheme, _)| scheme.to_ascii_lowercase())
    };
    let listings = [Offer::Resources, Offer::Templates].map(|offer| lane.last_listing(offer));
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
