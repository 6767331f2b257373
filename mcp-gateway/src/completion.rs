//! `completion/complete`: suggestions for an argument, while a person types it.

use std::sync::Arc;

use serde_json::{json, value::RawValue};
use tenzro_runtime::COMPLETION_PREFIX;

use crate::{
    Gateway,
    aside::Aside,
    call::MAX_URI_BYTES,
    message::{Answer, RpcError},
    object::{Object, raw},
    offer::Offer,
    route::Route,
    visit::Visit,
};

const MAX_REQUEST_BYTES: usize = 2 * MAX_URI_BYTES;

impl Gateway {
    /// Only for what the agent may use without an approval.
    pub(crate) async fn complete(self: &Arc<Self>, visit: &Visit, mut params: Object) -> Answer {
        let caller = visit.caller()?;
        params.retain(|member, _| ["ref", "argument", "context"].contains(&member.as_str()));
        if params.bytes() > MAX_REQUEST_BYTES {
            return Err(RpcError::invalid_params(format!(
                "a completion request has at most {MAX_REQUEST_BYTES} bytes"
            )));
        }
        let reference: Object = params.read("ref").unwrap_or_default();
        let (kind, offer) = match reference.read::<String>("type").as_deref() {
            Some("ref/prompt") => ("ref/prompt", Offer::Prompts),
            Some("ref/resource") => ("ref/resource", Offer::Resources),
            _ => {
                return Err(RpcError::invalid_params(
                    "\"ref\" must be a ref/prompt or a ref/resource",
                ));
            }
        };
        let listed: String = reference.read(offer.key()).unwrap_or_default();
        let route = self.route(visit, offer, &listed).await;
        let mandate = self
            .setup
            .access
            .mandate(&caller)
            .map_err(RpcError::internal)?;
        let route = route.filter(|route| {
            mandate.may_call(&route.name, &offer.recorded_as(&route.key), visit.surface)
        });
        let Some(Route {
            name,
            upstream: Some(upstream),
            key,
        }) = route
        else {
            return Err(RpcError::invalid_params(
                "this agent has no such prompt or resource",
            ));
        };
        let completed = offer.recorded_as(&key);
        let failed = |error| RpcError::internal(format!("{name}: {error}"));
        let lane = upstream.lane(visit).map_err(failed)?;
        if mandate.needs_approval(&name, &completed)
            || !lane.declares("completions").await.map_err(failed)?
        {
            return Ok(Object::default().with("completion", &json!({"values": []})));
        }
        params.set("ref", &json!({"type": kind, offer.key(): key}));
        let aside = Aside {
            caller,
            surface: visit.surface,
            upstream: name,
            tool: format!("{COMPLETION_PREFIX}{completed}"),
            sent: raw(&params),
            arguments: arguments_so_far(offer, &key, &params),
        };
        let send = async move {
            let reply = lane.request("completion/complete", params).await?;
            Ok((reply.map(|result| suggestions_in(&result)), ()))
        };
        Ok(self.aside(aside, send).await?.0)
    }
}

/// Those that the prompt or the resource would be asked for with, as far as they are typed.
fn arguments_so_far(offer: Offer, key: &str, params: &Object) -> Box<RawValue> {
    if !offer.is_named() {
        return raw(&json!({"uri": key}));
    }
    let context: Object = params.read("context").unwrap_or_default();
    let mut arguments: Object = context.read("arguments").unwrap_or_default();
    let mut typed: Object = params.read("argument").unwrap_or_default();
    arguments.extend(typed.read::<String>("name").zip(typed.take("value")));
    raw(&arguments)
}

fn suggestions_in(result: &RawValue) -> Object {
    let mut result = Object::parse(result).unwrap_or_default();
    result.retain(|member, _| member == "completion");
    result
}
