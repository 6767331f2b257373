//! Four validators, founded as `docs/guides/network.md` says, with more nodes in their genesis.

use std::{fs, path::Path};

use anyhow::Result;
use tenzro_genesis::{Allocation, Genesis, GenesisNode};
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_primitives::{Amount, IdentityLevel};
use tenzro_rpc::Client;

use crate::{
    bench::Bench,
    node::{client_of, until_serving},
    process::{self, Process, free_address},
    root::Root,
};

const VALIDATORS: [&str; 4] = ["a", "b", "c", "d"];

pub struct Network {
    pub root: Root,
    pub clients: Vec<Client>,
    _processes: Vec<Process>,
}

impl Network {
    pub async fn found(bench: &Bench, directory: &Path, gateways: &[SoftwareKey]) -> Result<Self> {
        let tenzro = |arguments: &[&str]| {
            let mut command = bench.command("tenzro");
            command.current_dir(directory).args(arguments);
            command
        };
        let peers = VALIDATORS
            .iter()
            .map(|_| free_address())
            .collect::<Result<Vec<_>>>()?;
        let mut clients = Vec::new();
        for (name, own) in VALIDATORS.iter().zip(&peers) {
            let address = free_address()?;
            let mut init = tenzro(&["init", "--join", "--data-dir", name]);
            init.args([format!("--listen={address}"), format!("--p2p-listen={own}")]);
            let others = peers.iter().filter(|peer| *peer != own);
            process::run(init.args(others.map(|peer| format!("--peer={peer}")))).await?;
            clients.push(client_of(address)?);
        }
        let mut build = tenzro(&["genesis", "build", "--out", "genesis.json"]);
        process::run(build.args(VALIDATORS.map(|name| format!("{name}/member.json")))).await?;
        let genesis = with_gateways(
            &fs::read_to_string(directory.join("genesis.json"))?,
            gateways,
        )?;

        let mut processes = Vec::new();
        for name in VALIDATORS {
            fs::write(directory.join(name).join("genesis.json"), &genesis)?;
            let settings = format!("{name}/node.toml");
            processes.push(Process::start(&mut tenzro(&[
                "node", "--config", &settings,
            ]))?);
        }
        for (process, client) in processes.iter_mut().zip(&clients) {
            until_serving(process, client).await?;
        }
        Ok(Self {
            root: Root::of(&directory.join(VALIDATORS[0]), clients[0].clone()).await?,
            clients,
            _processes: processes,
        })
    }
}

/// Each gets a balance, from which it pays once its free quota is used.
fn with_gateways(genesis: &str, gateways: &[SoftwareKey]) -> Result<String> {
    let mut genesis = Genesis::from_json(genesis)?;
    for gateway in gateways {
        genesis.nodes.push(GenesisNode {
            key: gateway.key(),
            identity: IdentityLevel::Software,
        });
        genesis.allocations.push(Allocation {
            owner: gateway.did(),
            balance: Amount(1 << 40),
        });
    }
    Ok(serde_json::to_string(&genesis)?)
}
