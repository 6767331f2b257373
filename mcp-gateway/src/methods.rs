//! Which method of MCP goes where.

use std::{sync::Arc, time::Duration};

use serde_json::{json, value::RawValue};
use tenzro_audit::Surface;

use crate::{
    Gateway, compact,
    dialogue::{Dialogue, ending_with},
    in_flight::CallKey,
    message::{Answer, RpcError},
    object::Object,
    offer::Offer,
    revision::{
        Era, HANDSHAKE_VERSIONS, SERVER_KEY, STATELESS_VERSION, TASKS_EXTENSION, implementation,
    },
    visit::Visit,
};

const INSTRUCTIONS_TIMEOUT: Duration = Duration::from_secs(2);

impl Gateway {
    pub(crate) async fn answer(
        self: &Arc<Self>,
        visit: Visit,
        id: &RawValue,
        method: &str,
        params: Object,
    ) -> Result<Dialogue, RpcError> {
        let key = CallKey::of(&visit, id);
        let is_compact = visit.surface == Surface::McpCompact;
        // Boxes keep the other methods out of the future of a call, which is copied several times.
        match (method, visit.era, Offer::used_by(method)) {
            ("tools/call", ..) if is_compact => {
                Box::pin(self.call_compact(visit, key, params)).await
            }
            (.., Some(offer)) if !is_compact => self.call(visit, key, offer, params).await,
            ("tasks/result", Era::Handshake, _) => self.task_result(visit, &params),
            ("subscriptions/listen", Era::Stateless, _) if !is_compact => {
                Box::pin(self.listen(visit, id, key, &params)).await
            }
            _ => Ok(ending_with(
                &visit,
                Box::pin(self.answer_at_once(&visit, method, params)).await,
            )),
        }
    }

    async fn answer_at_once(
        self: &Arc<Self>,
        visit: &Visit,
        method: &str,
        params: Object,
    ) -> Answer {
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
            | ("tasks/update", Era::Stateless) => self.manage_task(visit, method, &params).await,
            ("tools/list", _) if is_compact => {
                Ok(era.forbid_caching(Object::default().with("tools", &compact::definitions())))
            }
            _ if is_compact => Err(era.method_not_found()),
            ("resources/subscribe", Era::Handshake) => self.subscribe(visit, &params).await,
            ("resources/unsubscribe", Era::Handshake) => {
                Ok(self.sessions.unsubscribe(visit, &params))
            }
            ("completion/complete", _) => self.complete(visit, params).await,
            _ => {
                let offer = Offer::listed_by(method).ok_or_else(|| era.method_not_found())?;
                Ok(era.forbid_caching(
                    Object::default().with(offer.member(), &self.list(visit, offer).await?),
                ))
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
                tokio::time::timeout(INSTRUCTIONS_TIMEOUT, self.instructions(visit)).await
            {
                result.set("instructions", &instructions);
            }
        }
        result.with("capabilities", &capabilities)
    }

    /// Those of the endpoint's only server. No pin covers them, so an agent with pins gets none.
    async fn instructions(&self, visit: &Visit) -> Option<String> {
        let is_alone = visit.surface == Surface::Mcp
            && (visit.upstream.is_some() || self.servers().upstreams.len() == 1);
        let is_unpinned = self
            .setup
            .access
            .terms(visit.caller?.agent())
            .ok()?
            .pins
            .is_empty();
        self.reachable(visit)
            .first()
            .filter(|_| is_alone && is_unpinned)?
            .any_lane()
            .instructions()
            .await
    }
}
