//! How a call that was allowed came out, for its entry and for its caller.

use axum::http::StatusCode;
use tenzro_audit::Completion;
use tenzro_primitives::{Digest, result_digest};

use crate::{
    message::{Reply, RpcError},
    object::Object,
    open_tool::error_result,
};

pub(super) struct Ending {
    pub(super) completion: Completion,
    pub(super) digest: Option<Digest>,
    pub(super) answer: Result<Object, RpcError>,
}

impl Ending {
    pub(super) fn of_reply(reply: Reply) -> Self {
        let unusable = |cause: &str| {
            Self::without_result(
                Completion::Error,
                &format!("The server's reply cannot be passed on: {cause}"),
            )
        };
        let (Ok(payload) | Err(payload)) = &reply;
        let digest = match result_digest(payload) {
            Ok(digest) => Some(digest),
            Err(error) => return unusable(&error.to_string()),
        };
        let Some(result) = Object::parse(payload) else {
            return unusable("it is not an object");
        };
        if let Err(object) = reply {
            return Self {
                completion: Completion::Error,
                digest,
                answer: Err(RpcError {
                    status: StatusCode::OK,
                    object,
                }),
            };
        }
        if result
            .read::<String>("resultType")
            .is_some_and(|kind| kind != "complete")
        {
            return unusable("it asks for more input, which this node cannot relay");
        }
        // Only a clear success counts as one, since payment can hang on it.
        let succeeded = result
            .get("isError")
            .map(|flag| flag.get())
            .is_none_or(|flag| flag == "false" || flag == "null");
        Self {
            completion: if succeeded {
                Completion::Ok
            } else {
                Completion::Error
            },
            digest,
            answer: Ok(result),
        }
    }

    pub(super) fn without_result(completion: Completion, cause: &str) -> Self {
        let answer = Ok(error_result(&format!(
            "{cause}. The tool may have acted, so check before you call it again."
        )));
        Self {
            completion,
            digest: None,
            answer,
        }
    }
}
