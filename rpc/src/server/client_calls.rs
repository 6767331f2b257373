//! Calls that an agent's client runs itself.

use tenzro_audit::{EntryReference, Outcome};
use tenzro_mcp_gateway::{Beginning, Begun, ClientCallError, ClientReport};

use super::{
    Server,
    dispatch::{Asker, Serves},
};
use crate::{
    RpcError,
    methods::{BeginCall, CallBegun, EndCall},
};

impl Serves<BeginCall> for Server {
    async fn serve(&self, params: BeginCall, asker: &Asker) -> Result<CallBegun, RpcError> {
        let BeginCall {
            tool,
            arguments,
            run,
            id,
            wait,
        } = params;
        let beginning = Beginning {
            tool,
            arguments,
            run,
            id,
            wait: wait == Some(true),
        };
        Ok(
            match self
                .setup
                .client_calls
                .begin(asker.caller()?, beginning)
                .await?
            {
                Begun::Allowed(call) => CallBegun {
                    call: Some(call),
                    outcome: Outcome::ALLOWED,
                    message: None,
                    reference: None,
                },
                Begun::Stopped {
                    outcome,
                    advice,
                    reference,
                } => CallBegun {
                    call: None,
                    outcome,
                    message: Some(advice),
                    reference,
                },
            },
        )
    }
}

impl Serves<EndCall> for Server {
    async fn serve(&self, params: EndCall, asker: &Asker) -> Result<EntryReference, RpcError> {
        let EndCall {
            call,
            result,
            result_digest,
            is_error,
            arguments,
        } = params;
        if result.is_some() == result_digest.is_some() {
            return Err(RpcError::new(
                RpcError::BAD_PARAMS,
                "give either \"result\" or \"result_digest\"",
            ));
        }
        let report = ClientReport {
            call,
            result,
            result_digest,
            is_error: is_error == Some(true),
            arguments,
        };
        let entry = self
            .setup
            .client_calls
            .end(&asker.caller()?, report)
            .await?;
        entry.ok_or_else(|| {
            RpcError::new(
                RpcError::NOT_COMPLETED,
                "this node has no identity, and records nothing",
            )
        })
    }
}

impl From<ClientCallError> for RpcError {
    fn from(ClientCallError { code, message }: ClientCallError) -> Self {
        Self { code, message }
    }
}
