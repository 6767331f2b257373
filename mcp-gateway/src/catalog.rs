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
    open_tool,
    serve::Visit,
    upstream::{Listing, Upstream},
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
            .list(Offer::Tools)
            .await?;
        Ok(tools
            .iter()
            .map(|(tool, definition)| (tool.clone(), raw(definition)))
            .collect())
    }

    pub async fn definition(&self, upstream: &str, tool: &str) -> Definition {
        current_definition(self.upstream(upstream).as_ref(), tool).await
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
        if let Some(name) = &visit.upstream {
            let listing = async { self.upstream(name).ok_or(NO_SUCH_SERVER)?.list(offer).await };
            let listing = listing
                .await
                .map_err(|error| RpcError::internal(format!("{name}: {error}")))?;
            return Ok(self
                .allowed(visit, &mandate, offer, name, &listing, "")
                .await);
        }
        let servers = self.servers();
        let lists = servers.upstreams.iter().map(async |(name, upstream)| match upstream.list_promptly(offer).await {
            Ok(listing) => self.allowed(visit, &mandate, offer, name, &listing, &servers.config.prefix(name)).await,
            Err(error) => {
                tracing::warn!(upstream = name, %error, "its {} are not listed", offer.capability());
                Vec::new()
            }
        });
        let mut items: Vec<Object> = join_all(lists).await.into_iter().flatten().collect();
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

    /// A tool that has changed since it was pinned is left out, so that its new description reaches no model.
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
            allowed.push(item.clone().with(offer.key(), &format!("{prefix}{key}")));
        }
        allowed
    }
}

pub(crate) async fn current_definition(upstream: Option<&Arc<Upstream>>, tool: &str) -> Definition {
    let Some(upstream) = upstream else {
        return Definition::Unknown;
    };
    upstream
        .list(Offer::Tools)
        .await
        .map_or(Definition::Unknown, |tools| {
            tools.get(tool).map_or(Definition::Gone, |definition| {
                Definition::Listed(raw(definition))
            })
        })
}
