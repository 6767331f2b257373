//! `completion/complete`: suggestions for an argument, while a person types it.

use axum::http::StatusCode;
use serde_json::json;

use crate::{
    Gateway, call::MAX_URI_BYTES, message::RpcError, object::Object, offer::Offer, visit::Visit,
};

const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(20);
/// A completion leaves no entry, so it has no room for a payload.
const MAX_REQUEST_BYTES: usize = 2 * MAX_URI_BYTES;

impl Gateway {
    /// Only for what the agent may use without an approval.
    pub(crate) async fn complete(
        &self,
        visit: &Visit,
        mut params: Object,
    ) -> Result<Object, RpcError> {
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
        let _place = self.in_flight.enter(caller, None)?;
        let route = self.route(visit, offer, &listed).await;
        let mandate = self
            .setup
            .access
            .mandate(&caller)
            .map_err(RpcError::internal)?;
        let route = route.filter(|route| {
            mandate.may_call(&route.name, &offer.recorded_as(&route.key), visit.surface)
        });
        let Some((upstream, route)) =
            route.and_then(|route| Some((route.upstream.clone()?, route)))
        else {
            return Err(RpcError::invalid_params(
                "this agent has no such prompt or resource",
            ));
        };
        let failed =
            |cause: &dyn std::fmt::Display| RpcError::internal(format!("{}: {cause}", route.name));
        let lane = upstream.lane(visit);
        let suggest = async {
            if mandate.needs_approval(&route.name, &offer.recorded_as(&route.key))
                || !lane
                    .declares("completions")
                    .await
                    .map_err(|error| failed(&error))?
            {
                return Ok(Object::default().with("completion", &json!({"values": []})));
            }
            params.set("ref", &json!({"type": kind, offer.key(): route.key}));
            let reply = lane
                .request("completion/complete", params)
                .await
                .map_err(|error| failed(&error))?;
            let result = reply.map_err(|object| RpcError {
                status: StatusCode::OK,
                object,
            })?;
            let mut result = Object::parse(&result).unwrap_or_default();
            result.retain(|member, _| member == "completion");
            Ok(result)
        };
        tokio::time::timeout(TIMEOUT, suggest)
            .await
            .map_err(|_| failed(&"it did not answer in time"))?
    }
}
