//! The state that a chain starts with.

use tenzro_genesis::Genesis;
use tenzro_primitives::{Amount, Height};

use super::Effects;
use crate::state::{Account, Changes, Era, Eras, Governance, Key, Node, keys};

pub fn genesis_effects(genesis: &Genesis) -> Effects {
    let era = Era {
        from: Height::GENESIS,
        time: genesis.time,
        decision: None,
        scheme: genesis.committee.scheme,
        levels: genesis.recording_levels.clone(),
    };
    let mut changes = Changes::from([
        keys::Rules {}.entry(genesis.rules.clone()),
        keys::Committee {}.entry(genesis.committee.clone()),
        keys::Fees {}.entry(Amount(0)),
        keys::Eras {}.entry(Eras {
            genesis: era,
            later: Vec::new(),
        }),
        keys::TpmRoots {}.entry(genesis.tpm_roots.clone()),
        keys::FinalityProgram {}.entry(None),
        keys::Governance {}.entry(Governance::default()),
    ]);
    changes.extend(genesis.allocations.iter().map(|allocation| {
        keys::Account {
            owner: allocation.owner,
        }
        .entry(Account {
            balance: allocation.balance,
            ..Account::default()
        })
    }));
    changes.extend(genesis.nodes.iter().map(|node| {
        keys::Node {
            node: node.key.did(),
        }
        .entry(Node::new(node.key.clone(), node.identity, genesis.time))
    }));
    Effects {
        changes,
        ..Effects::default()
    }
}
