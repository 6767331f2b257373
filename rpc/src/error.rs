//! What a node answers when it cannot do what was asked.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    pub code: i32,
    pub message: String,
}

impl RpcError {
    pub const BAD_PARAMS: i32 = -32602;
    pub const NOT_COMPLETED: i32 = -32000;
    pub const NOT_YOURS: i32 = -32001;
    pub const OUTSIDE_TERMS: i32 = -32003;
    pub const NOT_FOUND: i32 = -32004;
    pub const OVER_LIMIT: i32 = -32005;

    pub fn new(code: i32, message: impl Display) -> Self {
        Self {
            code,
            message: message.to_string(),
        }
    }
}
