//! An agent's tokens and client secrets, by its root.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use tenzro_identity::random_bytes;
use tenzro_primitives::{Did, Digest, printable};
use tenzro_requests::{IssuedToken, Right, SignedTokenRequest, TokenRequest};
use tenzro_rpc::methods::RevokeTokens;

use super::halts::served_elsewhere;
use crate::{globals::Globals, remote::Remote};

#[derive(Args)]
pub struct Token {
    #[arg(value_name = "AGENT")]
    did: Did,
    /// How long the token lives, up to 7d
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = humantime::parse_duration)]
    expires_in: Duration,
}

#[derive(Args)]
pub struct ClientSecret {
    #[arg(value_name = "AGENT")]
    did: Did,
    /// How long the secret lives, up to a year
    #[arg(long, value_name = "DURATION", default_value = "90d", value_parser = humantime::parse_duration)]
    expires_in: Duration,
}

#[derive(Args)]
pub struct Revoke {
    #[arg(value_name = "AGENT")]
    did: Did,
    /// Only this one, by the id that the log shows
    #[arg(long, value_name = "ID")]
    token_id: Option<Digest>,
}

impl Token {
    pub async fn run(self, globals: &Globals, remote: &Remote) -> Result<()> {
        let token = request(remote, self.did, self.expires_in, false).await?;
        globals.print(&token, printable(&token.access_token))
    }
}

impl ClientSecret {
    pub async fn run(self, globals: &Globals, remote: &Remote) -> Result<()> {
        let IssuedToken {
            access_token: secret,
            expires_in,
            token_id,
        } = request(remote, self.did, self.expires_in, true).await?;
        globals.print(
            &json!({"client_id": self.did, "client_secret": secret, "expires_in": expires_in, "token_id": token_id}),
            format!("client_id      {}\nclient_secret  {}", self.did, printable(&secret)),
        )
    }
}

impl Revoke {
    pub async fn run(self, globals: &Globals, remote: &Remote) -> Result<()> {
        let client = remote
            .with_pass(&remote.root().await?, Right::Operate)
            .await?;
        let done = client
            .call(&RevokeTokens {
                agent_did: self.did,
                token_id: self.token_id,
            })
            .await?;
        let terms = remote.terms_of(self.did).await?;
        let mut lines = vec![format!("Revoked {}.", remote.place())];
        if !terms.keys.is_empty() {
            lines.push("Whoever has one of the agent's keys can sign in again. To end that too, quarantine it, or take the key out of its Terms.".into());
        }
        lines.extend(served_elsewhere(&terms, remote));
        globals.print(&done, lines.join("\n"))
    }
}

async fn request(
    remote: &Remote,
    agent_did: Did,
    life: Duration,
    client_secret: bool,
) -> Result<IssuedToken> {
    let node = remote.info.name();
    let time = remote.info.time;
    let nonce = Digest::from_bytes(random_bytes()?);
    let request = TokenRequest {
        agent_did,
        node,
        client_secret,
        expires_in: life.as_secs(),
        time,
        nonce,
    };
    let kind = if client_secret {
        "a client secret"
    } else {
        "an access token"
    };
    let what = format!(
        "Give {agent_did} {kind} for {} on the node {node}.",
        humantime::format_duration(life)
    );
    let signature = remote
        .root()
        .await?
        .sign(&remote.statement(&request)?, &what)
        .await?;
    Ok(remote
        .client
        .call(&SignedTokenRequest { request, signature })
        .await?)
}
