//! In a pool, takes each request to the member that has to serve it. A request is never given to a second member
//! unless it is certain that the first has done nothing with it.

use std::{net::IpAddr, sync::Arc};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    http::{Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use memchr::memmem;
use serde_json::{Value, json};
use tenzro_access::{Access, SESSION_PREFIX, Visitor};
use tenzro_pool::{Forwarded, NotForwarded, Pool};
use tenzro_primitives::{Did, Digest};
use tenzro_rpc::{
    RpcError,
    methods::{CreateConsoleLink, Method as _},
};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

/// The one member that serves sign-ins and the console, which keep their steps in memory.
const FRONT_DESK: Digest = Digest::ZERO;
const MAX_TRIES: usize = 8;
const MAX_REFUSAL_BYTES: usize = 4096;

pub struct Routing {
    pub pool: Arc<Pool>,
    pub access: Arc<Access>,
    /// It ends the streams that are passed on and that no call waits on.
    pub stopping: CancellationToken,
}

/// A request whose body has been read.
pub struct Arrival {
    pub head: Parts,
    pub body: Bytes,
    pub client: IpAddr,
    pub forwarded: Option<Forwarded>,
}

impl Routing {
    pub async fn serve(&self, arrival: Arrival, router: Router) -> Response {
        let Some(key) = self.home_key(&arrival) else {
            return self.serve_here(&arrival, router).await;
        };
        match arrival.forwarded {
            None => self.take_home(key, &arrival, router).await,
            Some(_) if !self.pool.members.presence().is_ready => {
                StatusCode::MISDIRECTED_REQUEST.into_response()
            }
            Some(forwarded) => {
                if !forwarded.is_errand {
                    self.pool.homes.claim(key);
                }
                self.serve_here(&arrival, router).await
            }
        }
    }

    fn home_key(&self, Arrival { head, body, .. }: &Arrival) -> Option<Digest> {
        let path = head.uri.path();
        let credential = head
            .headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        let is_for_the_desk = path.starts_with("/oauth/")
            || path.starts_with("/console/api/")
            || credential.is_some_and(|(_, secret)| secret.starts_with(SESSION_PREFIX))
            || (path == "/" && memmem::find(body, CreateConsoleLink::NAME.as_bytes()).is_some());
        match head.extensions.get() {
            Some(Visitor::Agent(caller)) if !path.starts_with("/oauth/") => {
                self.access.mandates.home_key(caller)
            }
            _ => is_for_the_desk.then_some(FRONT_DESK),
        }
    }

    async fn take_home(&self, key: Digest, arrival: &Arrival, router: Router) -> Response {
        let mut holder = None;
        for _ in 0..MAX_TRIES {
            let member = match holder {
                Some(member) => member,
                None => self.pool.homes.of(key).await,
            };
            match self
                .ask(member, holder.take().is_some(), arrival, &router)
                .await
            {
                Err(NotForwarded::Unsent) => {}
                Err(NotForwarded::Lost) => {
                    return failure(
                        StatusCode::BAD_GATEWAY,
                        "the member of the pool that had this request has stopped answering. It may have run, so check before you send it again",
                    );
                }
                Ok(response) if response.status() != StatusCode::MISDIRECTED_REQUEST => {
                    return response;
                }
                Ok(refusal) => {
                    holder = holder_named_by(refusal).await;
                    if holder.is_none() {
                        self.pool.members.note_unready(member);
                    }
                }
            }
        }
        failure(
            StatusCode::SERVICE_UNAVAILABLE,
            "no member of the pool takes this request now; it did not run",
        )
    }

    async fn ask(
        &self,
        member: Did,
        is_errand: bool,
        arrival: &Arrival,
        router: &Router,
    ) -> Result<Response, NotForwarded> {
        if member == self.pool.members.node {
            return Ok(self.serve_here(arrival, router.clone()).await);
        }
        let Arrival {
            head, body, client, ..
        } = arrival;
        let response = self
            .pool
            .members
            .forward(
                member,
                head,
                body.clone(),
                Forwarded {
                    client: *client,
                    is_errand,
                },
            )
            .await?;
        let only_listens = head.uri.path().starts_with("/mcp")
            && (head.method == Method::GET
                || head
                    .headers
                    .get("mcp-method")
                    .is_some_and(|method| method == "subscriptions/listen"));
        if !only_listens {
            return Ok(response);
        }
        let stopped = self.stopping.clone().cancelled_owned();
        Ok(response.map(|body| Body::from_stream(body.into_data_stream().take_until(stopped))))
    }

    /// What a request changes holds on every member before its sender hears of it. Calls see to that themselves.
    async fn serve_here(&self, Arrival { head, body, .. }: &Arrival, router: Router) -> Response {
        let Ok(response) = router
            .oneshot(axum::extract::Request::from_parts(
                head.clone(),
                Body::from(body.clone()),
            ))
            .await;
        if !matches!(head.extensions.get(), Some(Visitor::Agent(_))) {
            self.pool.hub.spread_with_blocks().await;
        }
        response
    }
}

async fn holder_named_by(refusal: Response) -> Option<Did> {
    let body = axum::body::to_bytes(refusal.into_body(), MAX_REFUSAL_BYTES)
        .await
        .ok()?;
    serde_json::from_slice::<Value>(&body).ok()?["error"]["data"]["member"]
        .as_str()?
        .parse()
        .ok()
}

fn failure(status: StatusCode, cause: &str) -> Response {
    (status, Json(json!({"jsonrpc": "2.0", "id": null, "error": RpcError::new(RpcError::NOT_COMPLETED, cause)}))).into_response()
}
