//! Which method of MCP goes where.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tenzro_audit::Surface;
use tenzro_primitives::Json;

use super::{
    calls::Calls,
    catalog::Catalog,
    compact,
    completion::complete,
    dialogue::{Dialogue, ending_with},
    sessions::Sessions,
    subscriptions::Subscriptions,
};
use crate::{
    call::in_flight::CallKey,
    protocol::{
        primitive::Primitive,
        revision::{
            Era, HANDSHAKE_VERSIONS, SERVER_KEY, STATELESS_VERSION, TASKS_EXTENSION, implementation,
        },
        visit::Visit,
    },
    wire::{error::ErrorReply, message::Answer, object::Object},
};

const INSTRUCTIONS_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Methods {
    pub(crate) calls: Arc<Calls>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) subscriptions: Arc<Subscriptions>,
}

impl Methods {
    pub(crate) async fn answer(
        &self,
        visit: Visit,
        id: &Json,
        method: &str,
        params: Object,
    ) -> Result<Dialogue, ErrorReply> {
        let key = CallKey::of(&visit, id);
        let is_compact = visit.surface == Surface::McpCompact;
        // Boxes keep the other methods out of the future of a call, which is copied several times.
        match (method, visit.era, Primitive::used_by(method)) {
            ("tools/call", ..) if is_compact => {
                Box::pin(compact::call(&self.calls, visit, key, params)).await
            }
            (.., Some(primitive)) if !is_compact => {
                self.calls.call(visit, key, primitive, params).await
            }
            ("tasks/result", Era::Handshake, _) => {
                self.calls
                    .tasks
                    .result(&self.calls.waiting, &self.calls.streams, visit, &params)
            }
            ("subscriptions/listen", Era::Stateless, _) if !is_compact => {
                Box::pin(self.subscriptions.listen(visit, id, key, &params)).await
            }
            _ => Ok(ending_with(
                &visit,
                Box::pin(self.answer_at_once(&visit, method, params)).await,
            )),
        }
    }

    async fn answer_at_once(&self, visit: &Visit, method: &str, params: Object) -> Answer {
        let era = visit.era;
        let is_compact = visit.surface == Surface::McpCompact;
        match (method, era) {
            ("initialize", Era::Handshake) => {
                let asked = params
                    .read::<String>("protocolVersion")
                    .filter(|asked| HANDSHAKE_VERSIONS.contains(&asked.as_str()));
                let result = self
                    .introduction(visit)
                    .await
                    .with("serverInfo", &implementation());
                Ok(result.with(
                    "protocolVersion",
                    &asked.as_deref().unwrap_or(HANDSHAKE_VERSIONS[0]),
                ))
            }
            ("server/discover", Era::Stateless) => {
                let result = self
                    .introduction(visit)
                    .await
                    .with("supportedVersions", &[STATELESS_VERSION]);
                Ok(
                    era.forbid_caching(
                        result.with("_meta", &json!({SERVER_KEY: implementation()})),
                    ),
                )
            }
            ("ping", Era::Handshake) => Ok(Object::default()),
            ("logging/setLevel", Era::Handshake) => self.sessions.set_log_level(visit, &params),
            ("tasks/get" | "tasks/cancel", _)
            | ("tasks/list", Era::Handshake)
            | ("tasks/update", Era::Stateless) => {
                self.calls.tasks.manage(visit, method, &params).await
            }
            ("tools/list", _) if is_compact => {
                Ok(era.forbid_caching(Object::default().with("tools", &compact::definitions())))
            }
            _ if is_compact => Err(era.method_not_found()),
            ("resources/subscribe", Era::Handshake) => {
                self.subscriptions.subscribe(visit, &params).await
            }
            ("resources/unsubscribe", Era::Handshake) => {
                Ok(self.sessions.unsubscribe(visit, &params))
            }
            ("completion/complete", _) => {
                complete(&self.calls.pipeline, &self.catalog, visit, params).await
            }
            _ => {
                let primitive =
                    Primitive::listed_by(method).ok_or_else(|| era.method_not_found())?;
                Ok(era.forbid_caching(Object::default().with(
                    primitive.member(),
                    &self.catalog.list(visit, primitive).await?,
                )))
            }
        }
    }

    /// The capabilities are the gateway's, since upstreams can change. What none of them offers is an empty list.
    async fn introduction(&self, visit: &Visit) -> Object {
        let mut capabilities = match visit.surface {
            Surface::McpCompact => json!({"tools": {}}),
            _ if visit.caller.is_none() => json!({"tools": {}, "prompts": {}, "resources": {}}),
            _ => json!({
                "tools": {"listChanged": true},
                "prompts": {"listChanged": true},
                "resources": {"listChanged": true, "subscribe": true},
                "completions": {},
            }),
        };
        let mut result = Object::default();
        if visit.caller.is_some() {
            capabilities["logging"] = json!({});
            match visit.era {
                Era::Handshake => {
                    capabilities["tasks"] =
                        json!({"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}})
                }
                Era::Stateless => capabilities["extensions"] = json!({TASKS_EXTENSION: {}}),
            }
            if let Ok(Some(instructions)) =
                tokio::time::timeout(INSTRUCTIONS_TIMEOUT, self.catalog.instructions(visit)).await
            {
                result.set("instructions", &instructions);
            }
        }
        result.with("capabilities", &capabilities)
    }
}
