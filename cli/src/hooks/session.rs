//! The agent's token, which the hooks keep between their runs so that each asks the node only once.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use tenzro_mcp_gateway::TokenSource;
use tenzro_primitives::{Did, Digest};
use tenzro_rpc::{Client, ClientError, RpcError, methods::Method};

use crate::{data_dir::load_agent_key, globals::Globals, sign_in::SignIn};

pub(super) struct Session<'a> {
    globals: &'a Globals,
    client: Client,
    agent: Did,
    token_file: PathBuf,
}

impl<'a> Session<'a> {
    pub(super) fn new(globals: &'a Globals, agent: Did) -> Result<Self> {
        let name = Digest::of(format!("{agent} {}", globals.url()).as_bytes());
        Ok(Self {
            token_file: globals
                .data_dir()?
                .keys()
                .join(format!("hook-{:.16}.token", name.to_string())),
            client: globals.client()?,
            globals,
            agent,
        })
    }

    /// It is sent again only if the node has turned the token away, and so has done nothing.
    pub(super) async fn call<M: Method>(&self, params: &M) -> Result<M::Output> {
        if let Ok(token) = std::fs::read_to_string(&self.token_file) {
            match self.client.clone().with_bearer(token).call(params).await {
                Err(ClientError::Node(RpcError {
                    code: RpcError::NOT_YOURS,
                    ..
                })) => {}
                answer => return Ok(answer?),
            }
        }
        Ok(self
            .client
            .clone()
            .with_bearer(self.sign_in().await?)
            .call(params)
            .await?)
    }

    async fn sign_in(&self) -> Result<String> {
        let key = load_agent_key(&self.globals.data_dir()?.agent_key(self.agent))?;
        let sign_in = SignIn {
            client: self.client.clone(),
            agent_did: self.agent,
            key,
            expect_node: self.globals.expect_node,
        };
        let token = sign_in.new_token().await.map_err(|cause| anyhow!(cause))?;
        // A directory that cannot be written only costs the next run a sign-in.
        _ = tenzro_identity::replace_durably(&self.token_file, token.as_bytes());
        Ok(token)
    }
}
