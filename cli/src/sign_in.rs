//! An agent gets a token with its own key.

use anyhow::ensure;
use async_trait::async_trait;
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_mcp_gateway::TokenSource;
use tenzro_primitives::Did;
use tenzro_requests::SignedTokenRequest;
use tenzro_rpc::{
    Client,
    methods::{GetNodeInfo, GetTokenChallenge},
};

pub struct SignIn {
    pub client: Client,
    pub agent_did: Did,
    pub key: SoftwareKey,
    pub expect_node: Option<Did>,
}

#[async_trait]
impl TokenSource for SignIn {
    async fn new_token(&self) -> Result<String, String> {
        let sign_in = async {
            let chain = self.client.call(&GetNodeInfo {}).await?.anchor.chain();
            let request = self
                .client
                .call(&GetTokenChallenge {
                    agent_did: self.agent_did,
                })
                .await?
                .request;
            ensure!(
                self.expect_node.is_none_or(|node| node == request.node),
                "the node is {}, not the one of --expect-node",
                request.node
            );
            let signature = self.key.sign_as_root(&chain.statement(&request))?;
            anyhow::Ok(
                self.client
                    .call(&SignedTokenRequest { request, signature })
                    .await?
                    .access_token,
            )
        };
        sign_in
            .await
            .map_err(|error| format!("the agent cannot sign in: {error:#}"))
    }
}
