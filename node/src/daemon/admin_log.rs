//! The node's own session: its validator's votes, and the changes to its keys.
//!
//! The votes and keys are on chain as well, so those that still wait for the recorder when the node stops are not made up for.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tenzro_audit::{AdminAction, Event};
use tenzro_primitives::Height;
use tenzro_runtime::{Action, Body};

use super::node::Node;

const POLL: Duration = Duration::from_millis(500);

pub async fn follow_chain(node: Arc<Node>, mut noted: Height) {
    let mut tip = node.store.watch_tip();
    loop {
        let latest = tip.borrow_and_update().height;
        while noted < latest {
            noted = noted.next();
            if let Err(error) = note_block(&node, noted).await {
                tracing::warn!(%error, block = %noted, "an admin action is not in the log");
            }
        }
        if tip.changed().await.is_err() {
            return;
        }
    }
}

async fn note_block(node: &Node, height: Height) -> Result<()> {
    let transactions = node
        .store
        .blocks
        .get(height)?
        .into_iter()
        .flat_map(|decided| decided.block.transactions);
    let own = transactions
        .map(|transaction| transaction.body)
        .filter(|body| [node.did, node.validator].contains(&body.sender));
    for action in own.filter_map(admin_action) {
        while node
            .recorder
            .record(node.did, Event::AdminAction(action.clone()))
            .await
            .is_err()
        {
            tokio::time::sleep(POLL).await;
        }
    }
    Ok(())
}

fn admin_action(body: Body) -> Option<AdminAction> {
    match body.action {
        Action::Propose(proposal) => Some(AdminAction::Proposed {
            proposal: proposal.number,
        }),
        Action::Vote { proposal, approve } => Some(AdminAction::Voted { proposal, approve }),
        Action::CertifyKey(certificate) if certificate.number.0 > 0 => {
            Some(AdminAction::KeyRotated {
                key: certificate.number.0,
            })
        }
        Action::EndKey {
            number,
            compromised_since: Some(_),
        } => Some(AdminAction::KeyRevoked { key: number.0 }),
        _ => None,
    }
}
