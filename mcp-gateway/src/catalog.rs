//! `tools/list`, and the way back from a listed name to its upstream.

use std::time::Duration;

use futures::future::join_all;
use indexmap::IndexMap;
use serde_json::value::RawValue;
use tenzro_access::{Definition, Mandate};
use tenzro_audit::Surface;
use tenzro_runtime::NODE_UPSTREAM;

use crate::{
    Gateway,
    message::RpcError,
    object::{Object, raw},
    open_tool,
    serve::Visit,
};

/// After this, a list goes out without the upstreams that have not answered.
const LIST_TIMEOUT: Duration = Duration::from_secs(20);

impl Gateway {
    /// What an upstream offers now, by name. The error says why that is not known.
    pub async fn definitions(
        &self,
        upstream: &str,
    ) -> Result<Vec<(String, Box<RawValue>)>, String> {
        Ok(self
            .offered(upstream)
            .await?
            .into_iter()
            .map(|(tool, definition)| (tool, raw(&definition)))
            .collect())
    }

    /// It asks the upstream every time, since one that changes a tool need not say so.
    pub async fn definition(&self, upstream: &str, tool: &str) -> Definition {
        match self.offered(upstream).await {
            Ok(tools) => tools.get(tool).map_or(Definition::Gone, |definition| {
                Definition::Listed(raw(definition))
            }),
            Err(_) => Definition::Unknown,
        }
    }

    /// The tools that the caller may call at this endpoint.
    pub(crate) async fn list_tools(&self, visit: &Visit) -> Result<Vec<Object>, RpcError> {
        let Some(caller) = &visit.caller else {
            return Ok(vec![open_tool::definition()]);
        };
        let mandate = self
            .setup
            .access
            .mandate(caller)
            .map_err(RpcError::internal)?;
        if let Some(name) = &visit.upstream {
            return self
                .allowed_tools(name, "", &mandate)
                .await
                .map_err(|error| RpcError::internal(format!("{name}: {error}")));
        }
        let lists = self.upstreams.keys().map(async |name| {
            let tools = self
                .allowed_tools(name, &self.config.prefix(name), &mandate)
                .await;
            tools
                .inspect_err(
                    |error| tracing::warn!(upstream = name, %error, "its tools are not listed"),
                )
                .unwrap_or_default()
        });
        let mut tools: Vec<Object> = join_all(lists).await.into_iter().flatten().collect();
        tools.retain(|tool| tool.read::<String>("name").as_deref() != Some(open_tool::NAME));
        tools.extend(
            mandate
                .may_call(NODE_UPSTREAM, open_tool::NAME, Surface::Mcp)
                .then(open_tool::definition),
        );
        Ok(tools)
    }

    /// The upstream, and its own name for the tool.
    pub(crate) fn route<'a>(
        &'a self,
        visit: &'a Visit,
        listed: &'a str,
    ) -> Option<(&'a str, &'a str)> {
        match &visit.upstream {
            Some(upstream) => Some((upstream, listed)),
            None if listed == open_tool::NAME => Some((NODE_UPSTREAM, listed)),
            None => self.config.route(listed),
        }
    }

    async fn offered(&self, upstream: &str) -> Result<IndexMap<String, Object>, String> {
        let upstream = self
            .upstreams
            .get(upstream)
            .ok_or("this node has no server of that name")?;
        let tools = tokio::time::timeout(LIST_TIMEOUT, upstream.list_tools()).await;
        tools
            .map_err(|_| "it did not list its tools in time")?
            .map_err(|error| error.to_string())
    }

    /// A tool that has changed since it was pinned is left out, so that its new description reaches no model.
    async fn allowed_tools(
        &self,
        upstream: &str,
        prefix: &str,
        mandate: &Mandate,
    ) -> Result<Vec<Object>, String> {
        let mut allowed = Vec::new();
        for (tool, definition) in self.offered(upstream).await? {
            if !mandate.may_call(upstream, &tool, Surface::Mcp) {
                continue;
            }
            let listed = Definition::Listed(raw(&definition));
            if self
                .setup
                .access
                .check_pin(mandate, upstream, &tool, &listed)
                .await
                .unwrap_or(false)
            {
                allowed.push(definition.with("name", &format!("{prefix}{tool}")));
            }
        }
        Ok(allowed)
    }
}
