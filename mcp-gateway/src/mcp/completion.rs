//! `completion/complete`: suggestions for an argument, while a person types it.

use std::sync::Arc;

use serde_json::json;
use tenzro_primitives::Json;
use tenzro_runtime::COMPLETION_PREFIX;

use super::{
    aside::{Aside, send_aside},
    calls::MAX_URI_BYTES,
    catalog::Catalog,
    route::Route,
};
use crate::{
    call::Pipeline,
    protocol::{primitive::Primitive, visit::Visit},
    wire::{error::ErrorReply, message::Answer, object::Object},
};

const MAX_REQUEST_BYTES: usize = 2 * MAX_URI_BYTES;

/// Only for what the agent may use without an approval.
pub(crate) async fn complete(
    pipeline: &Arc<Pipeline>,
    catalog: &Catalog,
    visit: &Visit,
    mut params: Object,
) -> Answer {
    let caller = visit.caller()?;
    params.retain(|member, _| ["ref", "argument", "context"].contains(&member.as_str()));
    if params.bytes() > MAX_REQUEST_BYTES {
        return Err(ErrorReply::invalid_params(format!(
            "a completion request has at most {MAX_REQUEST_BYTES} bytes"
        )));
    }
    let reference: Object = params.object("ref").unwrap_or_default();
    let (kind, primitive) = match reference.read::<String>("type").as_deref() {
        Some("ref/prompt") => ("ref/prompt", Primitive::Prompts),
        Some("ref/resource") => ("ref/resource", Primitive::Resources),
        _ => {
            return Err(ErrorReply::invalid_params(
                "\"ref\" must be a ref/prompt or a ref/resource",
            ));
        }
    };
    let listed: String = reference.read(primitive.key()).unwrap_or_default();
    let route = catalog.route(visit, primitive, &listed).await;
    let mandate = catalog
        .access
        .mandates
        .of(&caller)
        .map_err(ErrorReply::internal)?;
    let route = route.filter(|route| {
        mandate.may_call(
            &route.name,
            &primitive.recorded_as(&route.key),
            visit.surface,
        )
    });
    let Some(Route {
        name,
        upstream: Some(upstream),
        key,
    }) = route
    else {
        return Err(ErrorReply::invalid_params(
            "this agent has no such prompt or resource",
        ));
    };
    let completed = primitive.recorded_as(&key);
    let failed = |error| ErrorReply::internal(format!("{name}: {error}"));
    let lane = upstream.lane(visit).map_err(failed)?;
    if mandate.needs_approval(&name, &completed)
        || !lane.declares("completions").await.map_err(failed)?
    {
        return Ok(Object::default().with("completion", &json!({"values": []})));
    }
    params.set("ref", &json!({"type": kind, primitive.key(): key}));
    let aside = Aside {
        caller,
        surface: visit.surface,
        upstream: name,
        tool: format!("{COMPLETION_PREFIX}{completed}"),
        sent: Json::of(&params),
        arguments: arguments_so_far(primitive, &key, &params),
    };
    let send = async move {
        let reply = lane.request("completion/complete", params).await?;
        Ok((reply.map(|result| suggestions_in(&result)), ()))
    };
    Ok(send_aside(pipeline, aside, send).await?.0)
}

/// Those that the prompt or the resource would be asked for with, as far as they are typed.
fn arguments_so_far(primitive: Primitive, key: &str, params: &Object) -> Json {
    if !primitive.is_named() {
        return Json::of(&json!({"uri": key}));
    }
    let context: Object = params.object("context").unwrap_or_default();
    let mut arguments: Object = context.object("arguments").unwrap_or_default();
    let mut typed: Object = params.object("argument").unwrap_or_default();
    arguments.extend(typed.read("name").zip(typed.take("value")));
    Json::of(&arguments)
}

fn suggestions_in(result: &Json) -> Object {
    let mut result = Object::parse(result).unwrap_or_default();
    result.retain(|member, _| member == "completion");
    result
}
