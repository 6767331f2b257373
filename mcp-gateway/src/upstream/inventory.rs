//! Everything that the node's servers offer now, under the names that Terms and policies use.

use futures::future::join_all;
use tenzro_access::{Inventory, Offered, Stock};
use tenzro_runtime::{A2A_MESSAGE, CLIENT_UPSTREAM, MODEL_PREFIX, READ_RESOURCE};

use crate::{Upstreams, protocol::primitive::Primitive, upstream::Upstream, wire::object::Object};

impl Upstreams {
    pub async fn inventory(&self) -> Inventory {
        let servers = self.servers();
        let asked = servers
            .upstreams
            .iter()
            .map(async |(name, upstream)| (name.clone(), stock(upstream).await));
        let agents = servers.peers.keys().map(|name| {
            (
                name.clone(),
                Stock::Tools(vec![Offered::named(A2A_MESSAGE)]),
            )
        });
        let models = self
            .models
            .keys()
            .map(|name| (name.clone(), Stock::Open(MODEL_PREFIX.into())));
        let client = (CLIENT_UPSTREAM.into(), Stock::Open(String::new()));
        Inventory::new(
            models
                .chain([client])
                .chain(join_all(asked).await)
                .chain(agents),
        )
    }
}

async fn stock(upstream: &Upstream) -> Stock {
    let lane = upstream.any_lane();
    let tools = match lane.list(Primitive::Tools).await {
        Ok(tools) => tools,
        Err(cause) => return Stock::Unknown(cause),
    };
    let mut offered: Vec<Offered> = tools
        .iter()
        .map(|(name, tool)| Offered {
            name: name.clone(),
            parameters: parameters(tool),
        })
        .collect();
    let prompts = lane.list(Primitive::Prompts).await.unwrap_or_default();
    offered.extend(
        prompts
            .keys()
            .map(|name| Offered::named(&Primitive::Prompts.recorded_as(name))),
    );
    if lane.declares("resources").await.unwrap_or(false) {
        offered.push(Offered::named(READ_RESOURCE));
    }
    Stock::Tools(offered)
}

/// `None` if the schema does not plainly name them all.
fn parameters(tool: &Object) -> Option<Vec<String>> {
    let schema: Object = tool.object("inputSchema")?;
    let has_more = ["$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"]
        .iter()
        .any(|keyword| schema.contains_key(keyword))
        || schema
            .get("additionalProperties")
            .is_some_and(|others| others.get() != "false");
    let named: Object = schema.object("properties").filter(|_| !has_more)?;
    Some(named.keys().map(ToString::to_string).collect()).filter(|_| !named.is_empty())
}
