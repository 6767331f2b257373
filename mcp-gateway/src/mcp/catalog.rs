//! The lists of tools, prompts and resources, cut down to what the caller may use.

use std::sync::Arc;

use futures::future::join_all;
use tenzro_access::{Access, Definition, Mandate};
use tenzro_audit::Surface;
use tenzro_primitives::Json;
use tenzro_runtime::{NODE_UPSTREAM, READ_RESOURCE};

use super::{
    connect_tool,
    route::{Route, owner},
};
use crate::{
    Upstreams, open_tool,
    protocol::{output_schema, primitive::Primitive, revision::Era, visit::Visit},
    upstream::{Listing, Upstream},
    wire::{error::ErrorReply, object::Object},
};

pub(crate) struct Catalog {
    pub(crate) access: Arc<Access>,
    pub(crate) upstreams: Arc<Upstreams>,
}

impl Catalog {
    pub(crate) async fn route(
        &self,
        visit: &Visit,
        primitive: Primitive,
        listed: &str,
    ) -> Option<Route> {
        let servers = self.upstreams.servers();
        let (name, key) = match &visit.upstream {
            Some(name) => (name.as_str(), listed),
            None if primitive == Primitive::Tools && listed == open_tool::NAME => {
                return Some(Route {
                    name: NODE_UPSTREAM.into(),
                    upstream: None,
                    key: listed.into(),
                });
            }
            None if primitive.is_named() || servers.upstreams.len() == 1 => {
                servers.config.route(listed)?
            }
            None => {
                let mandate = self.access.mandates.of(visit.caller.as_ref()?).ok()?;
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
        upstream.site.serves(primitive, key).then(|| Route {
            name: name.into(),
            upstream: Some(upstream.clone()),
            key: key.into(),
        })
    }

    /// The endpoint's servers that the caller's Terms have any use for.
    pub(crate) fn reachable(&self, visit: &Visit) -> Vec<Arc<Upstream>> {
        let servers = self.upstreams.servers();
        let terms = visit
            .caller
            .as_ref()
            .and_then(|caller| self.access.tenancy.terms(caller.agent()).ok());
        let is_open = |name: &str| {
            visit.upstream.as_deref().is_none_or(|only| only == name)
                && terms.as_ref().is_some_and(|terms| terms.may_reach(name))
        };
        servers
            .upstreams
            .values()
            .filter(|upstream| is_open(&upstream.site.name))
            .cloned()
            .collect()
    }

    /// Has the caller's servers ask for its roots again.
    pub(crate) fn roots_changed(&self, visit: &Visit) {
        let Some(caller) = &visit.caller else { return };
        for upstream in self.reachable(visit) {
            upstream.roots_changed(caller.seat());
        }
    }

    /// Those of the endpoint's only server. No pin covers them, so an agent with pins gets none.
    pub(crate) async fn instructions(&self, visit: &Visit) -> Option<String> {
        let is_alone = visit.surface == Surface::Mcp
            && (visit.upstream.is_some() || self.upstreams.servers().upstreams.len() == 1);
        let is_unpinned = self
            .access
            .tenancy
            .terms(visit.caller.as_ref()?.agent())
            .ok()?
            .pins
            .is_empty();
        self.reachable(visit)
            .first()
            .filter(|_| is_alone && is_unpinned)?
            .lane_to_ask(visit)?
            .instructions()
            .await
    }

    /// What the caller may use at this endpoint.
    pub(crate) async fn list(
        &self,
        visit: &Visit,
        primitive: Primitive,
    ) -> Result<Vec<Object>, ErrorReply> {
        let own = (primitive == Primitive::Tools).then(open_tool::definition);
        let Some(caller) = &visit.caller else {
            return Ok(own.into_iter().collect());
        };
        let mandate = self
            .access
            .mandates
            .of(caller)
            .map_err(ErrorReply::internal)?;
        let servers = self.upstreams.servers();
        let upstreams = self.reachable(visit);
        let is_alone = upstreams.len() == 1;
        let listings = upstreams.iter().map(async |upstream| {
            let lane = upstream.lane(visit).map_err(|error| error.to_string())?;
            // With only one, there is nobody to hold up.
            if is_alone {
                lane.list(primitive).await
            } else {
                lane.list_promptly(primitive).await
            }
        });
        // The items are copied only once all servers have answered, so that many requests do not wait with a copy each.
        let mut lists: Vec<Result<Vec<Object>, String>> = Vec::new();
        for (upstream, listing) in upstreams.iter().zip(join_all(listings).await) {
            let name = &upstream.site.name;
            let prefix = visit
                .upstream
                .as_ref()
                .map_or_else(|| servers.config.prefix(name), |_| String::new());
            lists.push(match listing {
                Ok(listing) => Ok(self
                    .allowed(visit, &mandate, primitive, name, &listing, &prefix)
                    .await),
                Err(error) => connect_tool::in_place_of(primitive, caller, upstream, &prefix)
                    .ok_or_else(|| format!("{name}: {error}")),
            });
        }
        if visit.upstream.is_some() {
            return lists
                .into_iter()
                .next()
                .unwrap_or(Ok(Vec::new()))
                .map_err(ErrorReply::internal);
        }
        let warn = |error: &String| {
            tracing::warn!(
                error,
                "a server's {} are not listed",
                primitive.capability()
            )
        };
        let mut items: Vec<Object> = lists
            .into_iter()
            .flat_map(|list| list.inspect_err(warn).unwrap_or_default())
            .collect();
        if let Some(own) = own {
            items.retain(|tool| tool.read::<String>("name").as_deref() != Some(open_tool::NAME));
            items.extend(
                mandate
                    .may_call(NODE_UPSTREAM, open_tool::NAME, visit.surface)
                    .then_some(own),
            );
        }
        Ok(items)
    }

    /// A tool that is new or has changed since its server was pinned is left out, so that its description reaches no model.
    async fn allowed(
        &self,
        visit: &Visit,
        mandate: &Mandate,
        primitive: Primitive,
        upstream: &str,
        listing: &Listing,
        prefix: &str,
    ) -> Vec<Object> {
        let mut allowed = Vec::new();
        for (key, item) in listing.iter() {
            if !mandate.may_call(upstream, &primitive.recorded_as(key), visit.surface) {
                continue;
            }
            if primitive == Primitive::Tools {
                let listed = Definition::Listed(Json::of(item));
                if !self
                    .access
                    .pins
                    .check(mandate, upstream, key, &listed)
                    .await
                    .unwrap_or(false)
                {
                    continue;
                }
            }
            let prefix = if primitive.is_named() { prefix } else { "" };
            let mut item = item
                .clone()
                .with(primitive.key(), &format!("{prefix}{key}"));
            if primitive == Primitive::Tools && visit.era == Era::Handshake {
                output_schema::wrap_tool(&mut item);
            }
            allowed.push(item);
        }
        allowed
    }
}
