//! What an agent sends to a server beside its calls: completions, subscriptions and roots.
//!
//! Each is decided and recorded as a call is, under a tool's name of its own.

use std::{sync::Arc, time::Duration};

use axum::http::StatusCode;
use serde_json::value::RawValue;
use tenzro_access::{Call, Caller, Decision, Definition};
use tenzro_audit::{Completion, Ending, MAX_NAME_BYTES, Surface};
use tenzro_primitives::{Digest, arguments_digest, result_digest};

use crate::{
    Gateway,
    in_flight::Place,
    message::{REFUSED, RpcError},
    object::{Object, raw},
    record::{Stamp, unrecorded},
    upstream::UpstreamError,
};

const TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct Aside {
    pub(crate) caller: Caller,
    pub(crate) surface: Surface,
    pub(crate) upstream: String,
    pub(crate) tool: String,
    /// All that the server gets. The entry has its digest.
    pub(crate) sent: Box<RawValue>,
    /// What the policy sees as the arguments.
    pub(crate) arguments: Box<RawValue>,
}

/// What came of an aside: the server's result or its error, and whatever else the sender keeps.
pub(crate) type Sent<T> = Result<(Result<Object, Box<RawValue>>, T), UpstreamError>;

impl Gateway {
    /// `send` runs only once the intent is on disk. The entry is written also if the caller hangs up.
    pub(crate) async fn aside<T: Send + 'static>(
        self: &Arc<Self>,
        aside: Aside,
        send: impl Future<Output = Sent<T>> + Send + 'static,
    ) -> Result<(Object, T), RpcError> {
        if aside.tool.len() > MAX_NAME_BYTES {
            return Err(RpcError::invalid_params(
                "the name is too long to be recorded",
            ));
        }
        let digest = arguments_digest(Some(&aside.sent)).map_err(|error| {
            RpcError::invalid_params(format!("the request cannot be recorded: {error}"))
        })?;
        let place = self
            .in_flight
            .enter(aside.caller, None)?
            .holding(aside.sent.get().len())?;
        let gateway = self.clone();
        tokio::spawn(async move { gateway.see_through(aside, digest, place, send).await })
            .await
            .unwrap_or_else(|_| Err(RpcError::internal("the node is stopping")))
    }

    async fn see_through<T>(
        &self,
        aside: Aside,
        digest: Digest,
        place: Place,
        send: impl Future<Output = Sent<T>>,
    ) -> Result<(Object, T), RpcError> {
        let access = &self.setup.access;
        let call = Call {
            upstream: Some(&aside.upstream),
            tool: &aside.tool,
            surface: aside.surface,
            arguments: Some(&aside.arguments),
            arguments_digest: digest,
            approval: None,
            definition: Definition::Unknown,
        };
        let decision = async { access.decide(&access.mandate(&aside.caller)?, &call).await };
        let open = match decision.await.map_err(unrecorded("did not run"))? {
            Decision::Allowed { open, .. } => open,
            Decision::Stopped { entry, advice, .. } => {
                let stamp = Stamp::new(entry.map(|entry| *entry), false, None);
                return Err(RpcError::with_data(
                    StatusCode::OK,
                    REFUSED,
                    advice,
                    Some(stamp),
                ));
            }
        };
        let sent = self
            .bounded(&aside.caller, &place, tokio::time::timeout(TIMEOUT, send))
            .await;
        let failed = |cause: &dyn std::fmt::Display| {
            Err(RpcError::internal(format!("{}: {cause}", aside.upstream)))
        };
        let (completion, digest, outcome) = match sent {
            Ok(Ok(Ok((Ok(result), kept)))) => (
                Completion::Ok,
                result_digest(&raw(&result)).ok(),
                Ok((result, kept)),
            ),
            Ok(Ok(Ok((Err(object), _)))) => {
                let status = StatusCode::OK;
                (
                    Completion::Error,
                    result_digest(&object).ok(),
                    Err(RpcError { status, object }),
                )
            }
            Ok(Ok(Err(error))) => (Completion::Interrupted, None, failed(&error)),
            Ok(Err(_)) => (
                Completion::Interrupted,
                None,
                failed(&"it did not answer in time"),
            ),
            Err((completion, cause)) => (completion, None, failed(&cause)),
        };
        let entry = self.finish(*open, Ending::new(completion, digest)).await?;
        outcome.map(|(result, kept)| (Stamp::new(entry, false, None).put_in(result, "_meta"), kept))
    }
}
