//! `tenzro account` and `tenzro pay`.

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use tenzro_identity::SoftwareKey;
use tenzro_primitives::{Amount, Did};
use tenzro_runtime::{Action, Payment, state::keys};

use crate::{cli::Globals, remote::Remote};

#[derive(Args)]
pub struct Pay {
    #[arg(long, value_name = "DID")]
    to: Did,
    /// A whole number, in the chain's smallest unit
    #[arg(long, value_name = "N")]
    amount: Amount,
}

pub async fn show(globals: &Globals) -> Result<()> {
    let (remote, data_dir) = (Remote::connect(globals).await?, globals.data_dir()?);
    if !data_dir.passkey_root().exists() {
        data_dir
            .create()
            .with_context(|| format!("cannot use {data_dir}"))?;
        SoftwareKey::load_or_create(&data_dir.root_key())?;
    }
    let owner = remote.root().await?.did();
    let account = remote
        .get(keys::Account { owner })
        .await?
        .unwrap_or_default();
    globals.print(
        &json!({"root_did": owner, "balance": account.balance, "agents": account.agents}),
        format!(
            "Root     {owner}\nBalance  {}\nAgents   {}",
            account.balance, account.agents
        ),
    )
}

impl Pay {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let remote = Remote::connect(globals).await?;
        let root = remote.root().await?;
        let number = remote
            .get(keys::Account { owner: root.did() })
            .await?
            .unwrap_or_default()
            .payments;
        let applied = remote
            .submit(
                &root,
                Action::Pay(Payment {
                    number,
                    to: self.to,
                    amount: self.amount,
                }),
                &format!("Pay {} to {}.", self.amount, self.to),
            )
            .await?;
        globals.print(
            &json!({"payment_id": applied.transaction_id, "height": applied.height}),
            applied.transaction_id,
        )
    }
}
