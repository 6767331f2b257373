//! `tools/list`, and the way back from a listed name to its upstream.

use std::time::Duration;

use futures::future::join_all;
use tenzro_access::Mandate;
use tenzro_runtime::NODE_UPSTREAM;

use crate::{
    Gateway,
    message::RpcError,
    object::Object,
    open_tool,
    serve::Visit,
    upstream::{Upstream, UpstreamError},
};

/// After this, a list goes out without the upstreams that have not answered.
const LIST_TIMEOUT: Duration = Duration::from_secs(20);

impl Gateway {
    /// The tools that the caller may call at this endpoint.
    pub(crate) async fn list_tools(&self, visit: &Visit) -> Result<Vec<Object>, RpcError> {
        let Some(caller) = &visit.caller else {
            return Ok(vec![open_tool::definition()]);
        };
        let mandate = self.mandate(caller)?;
        if let Some((name, upstream)) = visit
            .upstream
            .as_ref()
            .and_then(|name| self.upstreams.get_key_value(name))
        {
            return allowed_tools(name, upstream, "", &mandate)
                .await
                .map_err(|error| RpcError::internal(format!("{name}: {error}")));
        }
        let lists = self.upstreams.iter().map(async |(name, upstream)| {
            let tools = allowed_tools(name, upstream, &self.config.prefix(name), &mandate).await;
            tools
                .inspect_err(
                    |error| tracing::warn!(upstream = name, %error, "its tools are not listed"),
                )
                .unwrap_or_default()
        });
        let mut tools: Vec<Object> = join_all(lists).await.into_iter().flatten().collect();
        tools.retain(|tool| tool.read::<String>("name").as_deref() != Some(open_tool::NAME));
        tools.push(open_tool::definition());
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
}

async fn allowed_tools(
    name: &str,
    upstream: &std::sync::Arc<Upstream>,
    prefix: &str,
    mandate: &Mandate,
) -> Result<Vec<Object>, UpstreamError> {
    let tools = tokio::time::timeout(LIST_TIMEOUT, upstream.list_tools()).await;
    let tools =
        tools.map_err(|_| UpstreamError::Lost("it did not list its tools in time".into()))??;
    let allowed = tools
        .into_iter()
        .filter(|(tool, _)| mandate.allows(name, tool));
    Ok(allowed
        .map(|(tool, definition)| definition.with("name", &format!("{prefix}{tool}")))
        .collect())
}
