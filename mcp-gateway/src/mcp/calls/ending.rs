//! How a call came out, for its entry and for its caller.

use axum::http::StatusCode;
use tenzro_audit::{Completion, notice_digest};
use tenzro_primitives::{Digest, Json, result_digest};

use crate::{
    call::stamp::Stamp,
    open_tool::error_result,
    protocol::{meta::clean_meta, primitive::Primitive, revision::Era},
    wire::{
        error::{ErrorReply, REFUSED, UpstreamError},
        message::{Answer, Reply},
        object::Object,
    },
};

pub(super) struct Ending {
    pub(super) completion: Completion,
    digest: Option<Digest>,
    /// Of the node's own words, where the caller gets no result.
    notice: Option<Digest>,
    pub(super) answer: Answer,
}

impl Ending {
    pub(super) fn for_entry(&self, inputs_digest: Option<Digest>) -> tenzro_audit::Ending {
        tenzro_audit::Ending {
            completion: self.completion,
            result_digest: self.digest,
            inputs_digest,
            notice_digest: self.notice,
        }
    }
}

/// What decides the shape of the caller's answer.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) primitive: Primitive,
    pub(super) era: Era,
}

impl Form {
    pub(super) fn ending(self, reply: Reply) -> Ending {
        let unusable = |cause: &str| {
            self.without_result(
                Completion::Error,
                &format!("The server's reply cannot be passed on: {cause}"),
            )
        };
        // The digest is of what the caller gets, or the caller could not show that it matches.
        let reply = if self.primitive.is_named() {
            reply
        } else {
            self.era.shape_reading(reply)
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
            return Ending {
                completion: Completion::Error,
                digest,
                notice: None,
                answer: Err(ErrorReply {
                    status: StatusCode::OK,
                    object,
                }),
            };
        }
        if result
            .read::<String>("resultType")
            .is_some_and(|kind| kind != "complete")
        {
            return unusable("this node does not know its resultType");
        }
        // Only a clear success counts as one, since payment can hang on it.
        let succeeded = result
            .get("isError")
            .map(|flag| flag.get())
            .is_none_or(|flag| flag == "false" || flag == "null");
        Ending {
            completion: if succeeded {
                Completion::Ok
            } else {
                Completion::Error
            },
            digest,
            notice: None,
            answer: Ok(result),
        }
    }

    pub(super) fn after_failure(self, server: &str, error: &UpstreamError) -> Ending {
        match error {
            UpstreamError::Lost(cause) => self.without_result(
                Completion::Interrupted,
                &format!("The server {server} gave no result: {cause}"),
            ),
            UpstreamError::Unanswered => self.without_result(
                Completion::Cancelled,
                &format!("The call was cancelled, since {error}"),
            ),
            unsent => {
                let failure = self.failure(&format!(
                    "The call did not run, because the server {server} is unavailable: {unsent}"
                ));
                self.ending(
                    failure
                        .map(|result| Json::of(&result))
                        .map_err(|error| error.object),
                )
            }
        }
    }

    pub(super) fn without_result(self, completion: Completion, cause: &str) -> Ending {
        let text = format!("{cause}. The tool may have acted, so check before you call it again.");
        Ending {
            completion,
            digest: None,
            notice: Some(notice_digest(&text, None)),
            answer: self.failure(&text),
        }
    }

    /// Only a tool's result can say that it failed.
    pub(super) fn failure(self, text: &str) -> Answer {
        match self.primitive {
            Primitive::Tools => Ok(error_result(text)),
            _ => Err(ErrorReply::internal(text)),
        }
    }

    pub(super) fn refusal(self, advice: &str, stamp: &Stamp) -> Answer {
        self.failure(advice).map_err(|_| {
            ErrorReply::with_data(StatusCode::OK, REFUSED, advice, Some(Json::of(stamp)))
        })
    }
}

pub(super) fn stamped(answer: Answer, stamp: &Stamp) -> Answer {
    let mut result = answer.map_err(|error| stamp.on_error(error))?;
    clean_meta(&mut result);
    Ok(stamp.put_in(result, "_meta"))
}
