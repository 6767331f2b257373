//! A call of a tool, a prompt or a resource, as the pipeline carries it out.

use std::sync::Arc;

use tenzro_access::{Call, Definition, Mandate};
use tenzro_audit::Completion;
use tenzro_export::Checker;
use tenzro_primitives::{Canonical, Json};

use super::{
    ending::{Ending, Form},
    request::CallRequest,
};
use crate::{
    call::Invocation,
    mcp::route::Route,
    open_tool,
    protocol::{
        backchannel::{Backchannel, Event},
        visit::Visit,
    },
    upstream::{Conversation, Upstream, current_definition},
    wire::{
        error::UpstreamError,
        message::{Note, Reply, canonical_answer},
        object::Object,
    },
};

pub(super) struct McpCall<'a> {
    pub(super) checker: &'a Checker,
    pub(super) visit: &'a Visit,
    pub(super) backchannel: &'a Arc<Backchannel>,
    pub(super) form: Form,
    pub(super) route: Option<Route>,
    /// As Terms and entries have it.
    pub(super) tool: String,
    pub(super) request: CallRequest,
}

impl Invocation for McpCall<'_> {
    type Outcome = Ending;

    async fn definition(&self, mandate: &Mandate) -> Option<Definition> {
        let route = self
            .route
            .as_ref()
            .filter(|route| mandate.pins(&route.name, &self.tool))?;
        let lane = route
            .upstream
            .as_ref()
            .and_then(|upstream| upstream.lane(self.visit).ok());
        Some(Box::pin(current_definition(lane, &self.tool)).await)
    }

    fn describe(&mut self, mandate: &Mandate, definition: Definition) -> Call<'_> {
        let upstream = self.route.as_ref().map(|route| route.name.as_str());
        if upstream.is_some_and(|upstream| mandate.needs_approval(upstream, &self.tool)) {
            // The tool gets nothing that the approver did not see, until it asks for it.
            self.request
                .params
                .retain(|member, _| member == "arguments");
            self.request.envelope = None;
        }
        Call {
            upstream,
            tool: &self.tool,
            surface: self.visit.surface,
            arguments: self.request.params.get("arguments"),
            arguments_digest: self.request.arguments_digest,
            digested: self.request.params.get("arguments"),
            envelope: self.request.envelope,
            approval: self.request.approval.as_deref(),
            definition,
            cause: &self.request.cause,
        }
    }

    fn can_wait(&self) -> bool {
        self.visit.progress_token.is_some() && self.visit.takes_stream
    }

    fn note_waiting(&self, count: u32, message: &str) {
        // Progress has to grow, also when the server's own follows.
        let params = Object::default()
            .with("progress", &(f64::from(count) / 1e6))
            .with("message", &message);
        self.backchannel
            .tell(Event::Note(Note::new(Note::PROGRESS, params)));
    }

    async fn run(&mut self, approved: Option<Json>) -> Ending {
        let params = self.params_for_server(approved);
        // A call without a route is never allowed.
        let Some(Route {
            name,
            upstream: Some(upstream),
            key,
        }) = &self.route
        else {
            let result = open_tool::call(self.checker, self.visit.sender, &params);
            return self.form.ending(Ok(Json::of(&Box::pin(result).await)));
        };
        let outcome = self.converse(upstream, key, params).await;
        self.backchannel.guessed.close();
        self.backchannel.guessed.wait().await;
        outcome.map_or_else(
            |error| self.form.after_failure(name, &error),
            |reply| self.form.ending(reply),
        )
    }

    fn cut_short(&self, completion: Completion, cause: &str) -> Ending {
        self.form.without_result(completion, cause)
    }

    fn ending(&self, outcome: &Ending) -> tenzro_audit::Ending {
        outcome.for_entry(self.backchannel.close())
    }

    fn result(outcome: &Ending) -> Option<Canonical> {
        canonical_answer(outcome.answer.as_ref())
    }
}

impl McpCall<'_> {
    fn params_for_server(&mut self, approved: Option<Json>) -> Object {
        let mut params = std::mem::take(&mut self.request.params);
        // Two texts with one digest can still differ, in the order of members or in 1.0 for 1.
        if let Some(approved) = approved.filter(|_| params.contains_key("arguments")) {
            params.insert("arguments".into(), approved);
        }
        if !self.form.primitive.is_named() {
            params.take("arguments");
        }
        if let Some(mut responses) = params.object("inputResponses") {
            responses.retain(|_, response| self.backchannel.admit(response));
            params.set("inputResponses", &responses);
        }
        params
    }

    async fn converse(
        &self,
        upstream: &Upstream,
        key: &str,
        params: Object,
    ) -> Result<Reply, UpstreamError> {
        let conversation = Conversation {
            lane: upstream.lane(self.visit)?,
            visit: self.visit,
            backchannel: self.backchannel,
            primitive: self.form.primitive,
            key,
            params,
            is_task: self.request.is_task,
        };
        self.backchannel.hold(conversation.run().await?)
    }
}
