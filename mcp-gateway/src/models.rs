//! `/llm/NAME/…`: the APIs of OpenAI and Anthropic, relayed as they are.

mod api;
mod invocation;
mod provider;
mod reading;
mod request;
mod stream;
mod transcript;

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Router,
    extract::{Path, Request, State},
    http::{Method, StatusCode, request::Parts},
    response::Response,
    routing::any,
};
use tenzro_access::{AccessError, Caller};
use tokio::sync::oneshot;

pub use self::provider::{Provider, ProviderError};
use self::{
    api::{Api, Dialect, Failure},
    invocation::ModelCall,
    request::ModelRequest,
};
use crate::{
    call::unrecorded,
    shared::Shared,
    wire::{allowance::Allowance, caller::identify, reply::read_body},
};

struct Models {
    shared: Shared,
    providers: BTreeMap<String, Arc<Provider>>,
}

pub(crate) fn router(shared: &Shared, providers: BTreeMap<String, Provider>) -> Router {
    let providers = providers
        .into_iter()
        .map(|(name, provider)| (name, provider.into()))
        .collect();
    Router::new()
        .route("/llm/{name}/{*rest}", any(serve))
        .with_state(Arc::new(Models {
            shared: shared.clone(),
            providers,
        }))
}

async fn serve(
    State(models): State<Arc<Models>>,
    Path((name, rest)): Path<(String, String)>,
    request: Request,
) -> Response {
    let (head, body) = request.into_parts();
    let dialect = Dialect::of(&head.headers, &rest);
    models
        .serve(name, rest, head, body)
        .await
        .unwrap_or_else(|failure| dialect.respond(&failure))
}

impl Models {
    async fn serve(
        &self,
        name: String,
        rest: String,
        head: Parts,
        body: axum::body::Body,
    ) -> Result<Response, Failure> {
        let caller = identify(&self.shared.access, &head)?.ok_or_else(|| {
            Failure::new(
                StatusCode::UNAUTHORIZED,
                "give an agent's access token as the API key",
            )
        })?;
        let provider = self.providers.get(&name).ok_or_else(|| {
            Failure::new(
                StatusCode::NOT_FOUND,
                "this node has no [models] of that name",
            )
        })?;
        if head.method == Method::GET && api::is_list_of_models(&rest) {
            return self.list(provider, &caller, &rest, &head).await;
        }
        let api = Api::at(&rest).filter(|_| head.method == Method::POST).ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "the node relays only chat completions, completions, responses, embeddings, messages and the list of models; any other part of the path belongs in its setting `url`"))?;

        let body = read_body(body, Some(&caller)).await?;
        let place = self
            .shared
            .pipeline
            .in_flight
            .enter(&caller, None)?
            .holding(body.len())?;
        let mandate = self
            .shared
            .access
            .mandates
            .of(&caller)
            .map_err(unrecorded("did not run"))?;
        let request = ModelRequest::parse(
            api,
            &mandate,
            provider.request(Method::POST, &rest, &head)?,
            body,
        )?;
        let (responder, response) = oneshot::channel();
        let call = ModelCall::new(
            &self.shared,
            &caller,
            name,
            provider.clone(),
            request,
            responder,
        );
        tokio::spawn(call.carry_out(caller, place));
        response
            .await
            .map_err(|_| Failure::new(StatusCode::SERVICE_UNAVAILABLE, "the node is stopping"))
    }

    /// It runs no model and passes on no more than a page's place, and so has no entry.
    async fn list(
        &self,
        provider: &Provider,
        caller: &Caller,
        rest: &str,
        head: &Parts,
    ) -> Result<Response, Failure> {
        self.shared
            .access
            .authenticator
            .standing(caller)
            .map_err(|error: AccessError| Failure::new(StatusCode::FORBIDDEN, error))?;
        let _place = self.shared.streams.enter(caller, None)?;
        let allowance = Allowance::of(&self.shared.access, caller.seat());
        let listing = async {
            let (reply, key) = provider
                .send(provider.request(Method::GET, rest, head)?)
                .await?;
            Ok::<_, Failure>(
                provider::read_whole(reply, &key, &allowance)
                    .await?
                    .map(Into::into),
            )
        };
        tokio::time::timeout(crate::wire::web::SHORT_TIMEOUT, listing)
            .await
            .map_err(|_| {
                Failure::new(StatusCode::GATEWAY_TIMEOUT, "the provider does not answer")
            })?
    }
}
