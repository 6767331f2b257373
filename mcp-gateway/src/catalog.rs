//! The lists of tools, prompts and resources, cut down to what the caller may use.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::value::RawValue;
use tenzro_access::{Definition, Mandate};
use tenzro_runtime::NODE_UPSTREAM;

use crate::{
    Gateway,
    message::RpcError,
    object::{Object, raw},
    offer::Offer,
    open_tool, output_schema,
    revision::Era,
    upstream::{Lane, Listing},
    visit::Visit,
};

pub(crate) const NO_SUCH_SERVER: &str = "this node has no server of that name";

impl Gateway {
    /// What an upstream offers now, by name. The error says why that is not known.
    pub async fn definitions(
        &self,
        upstream: &str,
    ) -> Result<Vec<(String, Box<RawValue>)>, String> {
        let tools = self
            .upstream(upstream)
            .ok_or(NO_SUCH_SERVER)?
            .any_lane()
            .list(Offer::Tools)
            .await?;
        Ok(tools
            .iter()
            .map(|(tool, definition)| (tool.clone(), raw(definition)))
            .collect())
    }

    /// `tool` is a name as Terms have it.
    pub async fn definition(&self, upstream: &str, tool: &str) -> Definition {
        if let Some(peer) = self.servers().peers.get(upstream) {
            return peer.definition().await;
        }
        current_definition(
            self.upstream(upstream).map(|upstream| upstream.any_lane()),
            tool,
        )
        .await
    }

    /// What the caller may use at this endpoint.
    pub(crate) async fn list(&self, visit: &Visit, offer: Offer) -> Result<Vec<Object>, RpcError> {
        let own = (offer == Offer::Tools).then(open_tool::definition);
        let Some(caller) = &visit.caller else {
            return Ok(own.into_iter().collect());
        };
        let mandate = self
            .setup
            .access
            .mandate(caller)
            .map_err(RpcError::internal)?;
        let servers = self.servers();
        let upstreams = self.reachable(visit);
        let is_alone = upstreams.len() == 1;
        let listings = upstreams.iter().map(async |upstream| {
            let lane = upstream.lane(visit).map_err(|error| error.to_string())?;
            // With only one, there is nobody to hold up.
            if is_alone {
                lane.list(offer).await
            } else {
                lane.list_promptly(offer).await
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
                    .allowed(visit, &mandate, offer, name, &listing, &prefix)
                    .await),
                Err(error) => Err(format!("{name}: {error}")),
            });
        }
        if visit.upstream.is_some() {
            return lists
                .into_iter()
                .next()
                .unwrap_or(Ok(Vec::new()))
                .map_err(RpcError::internal);
        }
        let warn = |error: &String| {
            tracing::warn!(error, "a server's {} are not listed", offer.capability())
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
        offer: Offer,
        upstream: &str,
        listing: &Listing,
        prefix: &str,
    ) -> Vec<Object> {
        let mut allowed = Vec::new();
        for (key, item) in listing.iter() {
            if !mandate.may_call(upstream, &offer.recorded_as(key), visit.surface) {
                continue;
            }
            if offer == Offer::Tools {
                let listed = Definition::Listed(raw(item));
                if !self
                    .setup
                    .access
                    .check_pin(mandate, upstream, key, &listed)
                    .await
                    .unwrap_or(false)
                {
                    continue;
                }
            }
            let prefix = if offer.is_named() { prefix } else { "" };
            let mut item = item.clone().with(offer.key(), &format!("{prefix}{key}"));
            if offer == Offer::Tools && visit.era == Era::Handshake {
                output_schema::wrap_tool(&mut item);
            }
            allowed.push(item);
        }
        allowed
    }
}

pub(crate) async fn current_definition(lane: Option<Arc<Lane>>, tool: &str) -> Definition {
    let Some(lane) = lane else {
        return Definition::Unknown;
    };
    lane.list(Offer::Tools)
        .await
        .map_or(Definition::Unknown, |tools| {
            tools.get(tool).map_or(Definition::Gone, |definition| {
                Definition::Listed(raw(definition))
            })
        })
}
