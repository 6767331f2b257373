//! `tenzro account` and `tenzro pay`.

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use tenzro_identity::SoftwareKey;
use tenzro_primitives::{Amount, Did};
use tenzro_runtime::{Action, CLAIM_TIME, Payment, state::keys};

use crate::{globals::Globals, remote::Remote, root::Root};

const CLAIM_DAYS: u64 = CLAIM_TIME.as_secs() / (24 * 3600);

#[derive(Args)]
pub struct Pay {
    /// A root; or an agent or a device, whose root or owner gets the money
    #[arg(long, value_name = "PAYEE")]
    to: Did,
    #[command(flatten)]
    money: Money,
}

#[derive(Args)]
pub struct Money {
    /// A whole number, in the chain's smallest unit
    #[arg(long, value_name = "N")]
    pub amount: Amount,
    /// Your own, such as an invoice's number. It is public
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    pub reference: String,
    /// The chain takes each number once, so that trying again cannot pay twice [default: a random one]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..1 << 53))]
    number: Option<u64>,
    #[command(flatten)]
    pub sender: Sender,
}

#[derive(Args)]
pub struct Sender {
    /// Sign as this agent, within the spending limits of its Terms, and not as the root
    #[arg(long = "as", value_name = "AGENT")]
    as_agent: Option<Did>,
}

impl Money {
    pub fn number(&self) -> Result<u64> {
        // JSON keeps 53 bits.
        let random = tenzro_identity::random_bytes()?
            .into_iter()
            .fold(0, |number, byte| number << 8 | u64::from(byte))
            >> 11;
        Ok(self.number.unwrap_or(random))
    }
}

impl Sender {
    pub async fn load(&self, remote: &Remote) -> Result<Root> {
        match self.as_agent {
            Some(agent) => remote.agent(agent),
            None => remote.root().await,
        }
    }
}

pub async fn show(globals: &Globals, claims: bool) -> Result<()> {
    let remote = Remote::connect(globals).await?;
    let data_dir = globals.data_dir()?;
    if !data_dir.passkey_root().exists() {
        data_dir
            .create()
            .with_context(|| format!("cannot use {data_dir}"))?;
        SoftwareKey::load_or_create(&data_dir.root_key())?;
    }
    let root = remote.root().await?;
    let owner = root.did();
    if claims && is_stranger(&remote, owner).await? {
        remote
            .submit(&root, Action::Claim, "Keep what this root has been paid.")
            .await?;
    }
    let account = remote
        .get(keys::Account { owner })
        .await?
        .unwrap_or_default();
    let is_unclaimed = account.balance > Amount(0) && is_stranger(&remote, owner).await?;
    let mut text = format!(
        "Root     {owner}\nBalance  {}\nAgents   {}",
        account.balance, account.agents
    );
    if is_unclaimed {
        text += &format!(
            "\n\nThis root has signed nothing yet, so each payment goes back after {CLAIM_DAYS} days. `tenzro account --claim` keeps them, as anything else that it signs does."
        );
    }
    globals.print(&json!({"root_did": owner, "balance": account.balance, "agents": account.agents, "unclaimed": is_unclaimed}), text)
}

async fn is_stranger(remote: &Remote, root: Did) -> Result<bool> {
    Ok(remote.get(keys::Stranger { root }).await? == Some(true))
}

impl Pay {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let remote = Remote::connect(globals).await?;
        let payer = self.money.sender.load(&remote).await?;
        let number = self.money.number()?;
        let payment = Payment {
            number,
            to: self.to,
            amount: self.money.amount,
            reference: self.money.reference,
        };
        let payment_id = payment.id(&remote.anchor()?.chain(), payer.did());
        let what = format!(
            "Pay {} to {}, with the reference {:?}.",
            payment.amount, payment.to, payment.reference
        );
        let applied = remote
            .submit(&payer, Action::Pay(payment), &what)
            .await
            .with_context(|| format!("payment number {number}"))?;
        // The payment is made, whatever becomes of this.
        if is_stranger(&remote, self.to).await.unwrap_or(false) {
            eprintln!(
                "warning: {} has signed nothing on this chain. Unless it does within {CLAIM_DAYS} days, the money comes back",
                self.to
            );
        }
        globals.print(
            &json!({"payment_id": payment_id, "number": number, "height": applied.height}),
            payment_id,
        )
    }
}
