//! `tenzro access`.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;
use tenzro_primitives::{Did, Digest, printable};
use tenzro_requests::Right;
use tenzro_rpc::methods::{
    CreateApiKey, CreateConsoleLink, GetApiKeys, ListedApiKey, RevokeApiKey, RotatePackageKey,
};

use crate::{globals::Globals, remote::Remote};

#[derive(Subcommand)]
pub enum Command {
    /// Print a new key for the forensics API. It reads one root's evidence, and is shown only now
    ApiKey {
        /// What it is for, for the list and the admin log
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        whose: Whose,
    },
    /// Print the ids and names of a root's API keys
    ApiKeys(Whose),
    /// End an API key, by the id that `api-keys` prints
    RevokeApiKey {
        id: Digest,
        #[command(flatten)]
        whose: Whose,
    },
    /// Print a link that signs a browser in to the console, once, as your root
    ConsoleLink,
    /// As the operator, have a new key sign packages. /pubkeys goes on listing the earlier ones
    RotatePackageKey,
}

#[derive(Args)]
pub struct Whose {
    /// As the operator, act for this root and not your own
    #[arg(long, value_name = "DID")]
    root: Option<Did>,
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let remote = Remote::connect(globals).await?;
        let as_root = async |right| remote.with_pass(&remote.root().await?, right).await;
        match self {
            Self::ApiKey { name, whose } => {
                let mut params = CreateApiKey::default();
                (params.name, params.root_did) = (name, whose.root);
                let issued = as_root(Right::Operate).await?.call(&params).await?;
                globals.print(&issued, printable(&issued.api_key))
            }
            Self::ApiKeys(whose) => {
                let keys = as_root(Right::Read)
                    .await?
                    .call(&GetApiKeys {
                        root_did: whose.root,
                    })
                    .await?;
                let lines: Vec<String> = keys.iter().map(line).collect();
                globals.print(
                    &keys,
                    if keys.is_empty() {
                        "This root has no API keys here.".into()
                    } else {
                        lines.join("\n")
                    },
                )
            }
            Self::RevokeApiKey { id, whose } => {
                let params = RevokeApiKey {
                    root_did: whose.root,
                    key_id: id,
                };
                globals.print(
                    &as_root(Right::Operate).await?.call(&params).await?,
                    "Revoked.",
                )
            }
            Self::ConsoleLink => {
                let path = as_root(Right::Operate)
                    .await?
                    .call(&CreateConsoleLink {})
                    .await?;
                let asked = remote.client.route("")?.1;
                let link = console_url(
                    remote.info.public_url.as_deref().unwrap_or(asked.as_str()),
                    &path,
                );
                globals.print(&json!({"console": link}), printable(&link))
            }
            Self::RotatePackageKey => {
                let fingerprint = remote
                    .as_operator(Right::Operate)
                    .await?
                    .call(&RotatePackageKey {})
                    .await?;
                globals.print(
                    &json!({"public_key_fingerprint": fingerprint}),
                    printable(&fingerprint),
                )
            }
        }
    }
}

/// An IP address cannot be the site of a passkey.
pub fn console_url(node: &str, path: &str) -> String {
    let node = ["127.0.0.1", "[::1]", "0.0.0.0", "[::]"]
        .iter()
        .fold(node.to_owned(), |node, address| {
            node.replace(&format!("://{address}:"), "://localhost:")
        });
    format!("{}{path}", node.trim_end_matches('/'))
}

fn line(key: &ListedApiKey) -> String {
    let state = key.revoked_at.map_or("live   ", |_| "revoked");
    format!(
        "{}  {}  {state}  {}",
        key.key_id,
        key.created_at,
        printable(&key.name)
    )
}
