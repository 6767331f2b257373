//! `tenzro identity`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;
use tenzro_audit::KeyNumber;
use tenzro_primitives::{Did, Height};
use tenzro_requests::Right;
use tenzro_rpc::methods::{RetireNode, RevokeSessionKey, RotateSessionKey};
use tenzro_runtime::state::{Compromise, SessionKey, keys};

use crate::{globals::Globals, remote::Remote};

const MAX_KEYS_SHOWN: u32 = 64;

#[derive(Subcommand)]
pub enum Command {
    /// Print what the chain holds about a node, and its latest session keys
    Show {
        /// [default: the node asked]
        node: Option<Did>,
    },
    /// Have a new session key certified, and retire the old one. Its entries stay good
    RotateKey,
    /// Declare a session key compromised. Packs with entries that it touches no longer verify
    RevokeKey {
        key: u32,
        /// The first block in which a thief could have committed with it
        #[arg(long, value_name = "HEIGHT")]
        compromised_since: u64,
    },
    /// Commit all that the node has, and end its identity for good. Do it before moving to another
    Retire {
        /// The DID of the node asked, to show that you mean it
        node: Did,
    },
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let remote = Remote::connect(globals).await?;
        let operator = remote.as_operator_of_node(Right::Operate);
        match self {
            Self::Show { node } => show(globals, &remote, node.unwrap_or(remote.info.node)).await,
            Self::RotateKey => {
                let key = operator.await?.call(&RotateSessionKey {}).await?;
                globals.print(
                    &json!({"key": key}),
                    format!("The node now signs with session key {key}."),
                )
            }
            Self::RevokeKey {
                key,
                compromised_since,
            } => {
                let done = operator
                    .await?
                    .call(&RevokeSessionKey {
                        key: KeyNumber(key),
                        compromised_since: Height(compromised_since),
                    })
                    .await?;
                globals.print(
                    &done,
                    format!(
                        "Session key {key} is declared compromised since block {compromised_since}."
                    ),
                )
            }
            Self::Retire { node } => {
                anyhow::ensure!(
                    node == remote.info.node,
                    "the node asked is {}; check --rpc",
                    remote.info.node
                );
                let done = operator.await?.call(&RetireNode {}).await?;
                globals.print(&done, format!("Retired. Start the node with its new identity, and then run: tenzro agent move --from {node}"))
            }
        }
    }
}

async fn show(globals: &Globals, remote: &Remote, node: Did) -> Result<()> {
    let Some(record) = remote.get(keys::Node { node }).await? else {
        return globals.print(
            &json!({"node": node, "registration": null, "session_keys": []}),
            format!("{node} is not enrolled."),
        );
    };
    let mut lines = vec![
        format!("Node      {node}"),
        format!("Identity  {}", record.identity.meaning()),
    ];
    lines.push(
        record
            .enrolled_by
            .map_or("Enrolled  in the genesis".into(), |decision| {
                format!("Enrolled  by decision {decision}")
            }),
    );
    lines.extend(
        record
            .vouched_by
            .iter()
            .map(|validator| format!("Voucher   {validator}")),
    );
    lines.push(format!("Closed    through {}", record.closed_through));
    lines.extend(record.retirement.map(|retirement| {
        format!(
            "Retired   in block {}{}",
            retirement.height,
            compromise(record.compromise)
        )
    }));
    let mut session_keys = Vec::new();
    for number in
        (record.session_keys.saturating_sub(MAX_KEYS_SHOWN)..record.session_keys).map(KeyNumber)
    {
        let SessionKey {
            from,
            until,
            certified_at,
            compromise: its,
            ..
        } = remote.require(keys::SessionKey { node, number }).await?;
        lines.push(format!(
            "Key {:<5} blocks {from} to {until}, certified at {certified_at}{}",
            number.0,
            compromise(its)
        ));
        session_keys.push(json!({"key": number, "from": from, "until": until, "certified_at": certified_at, "compromise": its}));
    }
    globals.print(
        &json!({"node": node, "registration": record, "session_keys": session_keys}),
        lines.join("\n"),
    )
}

fn compromise(compromise: Option<Compromise>) -> String {
    compromise
        .map(|compromise| format!(", compromised since block {}", compromise.since))
        .unwrap_or_default()
}
