//! The changes that `tenzro governance propose` takes.

use indicatif::{ProgressBar, ProgressFinish};
use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Subcommand;
use tenzro_genesis::{Member, PROTOCOL_VERSION, Quotas};
use tenzro_primitives::{Amount, Did, Digest, Height, IdentityLevel};
use tenzro_rpc::{
    Client,
    methods::{GetEnrolment, GetNodeInfo},
};
use tenzro_runtime::{
    Action, Change, Setting,
    state::{Peer, keys},
};

use crate::{certificates::read_roots, member::MemberFile, remote::Remote, text_file};

const CATCH_UP_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Subcommand)]
pub enum Command {
    /// Take in the validator of a member.json, or give it another power. Its node should be running
    AddValidator {
        member_file: PathBuf,
        #[arg(long, default_value = "1")]
        power: u32,
    },
    RemoveValidator {
        validator: Did,
    },
    /// Let a running node record. Approving vouches for it
    Enrol {
        /// The node's DID, as its operator gave it to you
        node: Did,
        /// Where that node answers
        #[arg(long, value_name = "URL")]
        node_rpc: String,
    },
    /// End a node whose identity key is lost or stolen
    RetireNode {
        node: Did,
        /// The first block in which a thief could have committed as that node
        #[arg(long, value_name = "HEIGHT")]
        compromised_since: Option<u64>,
    },
    /// Have every node refuse an agent's calls. Its root cannot lift that
    Quarantine {
        #[arg(value_name = "ANY_AGENT")]
        agent: Did,
    },
    LiftQuarantine {
        #[arg(value_name = "ANY_AGENT")]
        agent: Did,
    },
    /// Pass on the balance of a revoked root, and all that comes back to it
    Heir {
        root: Did,
        heir: Did,
    },
    /// Require ML-DSA-65 as well on votes and entries, for good
    RequireHybrid,
    /// Set which identities may record
    RecordingLevels {
        #[arg(required = true, value_delimiter = ',')]
        levels: Vec<IdentityLevel>,
    },
    /// Trust the TPMs under the one certificate of a PEM file
    TrustTpmRoot {
        file: PathBuf,
        /// Its TPMs are software
        #[arg(long)]
        emulated: bool,
    },
    DistrustTpmRoot {
        fingerprint: Digest,
    },
    /// Set the program whose receipts count as finality proofs, from a JSON file
    FinalityProgram {
        file: PathBuf,
    },
    WithdrawFinalityProgram,
    /// Set how often a busy node commits
    Epoch {
        #[arg(value_parser = humantime::parse_duration)]
        duration: Duration,
    },
    /// Set how often an idle network makes a block
    IdleBlock {
        #[arg(value_parser = humantime::parse_duration)]
        duration: Duration,
    },
    FeePerByte {
        amount: Amount,
    },
    /// Set how many transactions of each kind are free for one sender in a minute
    Quotas {
        #[arg(long)]
        commits: u32,
        #[arg(long)]
        keys: u32,
        #[arg(long)]
        votes: u32,
        #[arg(long)]
        halts: u32,
    },
    /// Move the chain to a later protocol. Every node that does not know it stops
    ProtocolVersion {
        version: u32,
        /// Propose it although this program does not know it
        #[arg(long)]
        force: bool,
    },
}

impl Command {
    pub async fn into_change(self, remote: &Remote) -> Result<Change> {
        Ok(match self {
            Self::AddValidator { member_file, power } => {
                add_validator(
                    remote,
                    Member {
                        key: MemberFile::read(&member_file)?.keys.validator,
                        power,
                    },
                )
                .await?
            }
            Self::RemoveValidator { validator } => Change::Committee {
                remove: vec![validator],
                add: Vec::new(),
            },
            Self::Enrol { node, node_rpc } => {
                let newcomer = Client::new(&node_rpc)?;
                introduce(remote, node, &newcomer).await?;
                let enrolment = newcomer.call(&GetEnrolment {}).await?;
                ensure!(
                    enrolment.key.did() == node,
                    "the node at that URL is {}",
                    enrolment.key.did()
                );
                super::vouch(&enrolment, Some(&node_rpc)).await?;

                Change::Enrol(Box::new(enrolment))
            }
            Self::RetireNode {
                node,
                compromised_since,
            } => Change::RetireNode {
                node,
                compromised_since: compromised_since.map(Height),
            },
            Self::Quarantine { agent } => Change::Quarantine {
                agent,
                quarantined: true,
            },
            Self::LiftQuarantine { agent } => Change::Quarantine {
                agent,
                quarantined: false,
            },
            Self::Heir { root, heir } => Change::Heir { root, heir },
            Self::RequireHybrid => Change::RequireHybrid {},
            Self::RecordingLevels { levels } => Change::RecordingLevels(levels),
            Self::TrustTpmRoot { file, emulated } => {
                let [root] = read_roots(&[file], emulated)?.try_into().map_err(|_| {
                    anyhow!("the file has several certificates; propose each by itself")
                })?;
                Change::TrustTpmRoot(root)
            }
            Self::DistrustTpmRoot { fingerprint } => Change::DistrustTpmRoot(fingerprint),
            Self::FinalityProgram { file } => {
                let program = serde_json::from_str(&text_file::read(&file)?);
                Change::FinalityProgram(Some(
                    program
                        .with_context(|| format!("{} is not a finality program", file.display()))?,
                ))
            }
            Self::WithdrawFinalityProgram => Change::FinalityProgram(None),
            Self::Epoch { duration } => {
                Change::Set(Setting::EpochMs(duration.as_millis().try_into()?))
            }
            Self::IdleBlock { duration } => {
                Change::Set(Setting::IdleBlockMs(duration.as_millis().try_into()?))
            }
            Self::FeePerByte { amount } => Change::Set(Setting::FeePerByte(amount)),
            Self::Quotas {
                commits,
                keys,
                votes,
                halts,
            } => Change::Set(Setting::FreePerMinute(Quotas {
                commits,
                keys,
                votes,
                halts,
            })),
            Self::ProtocolVersion { version, force } => {
                ensure!(
                    force || version <= PROTOCOL_VERSION,
                    "this program knows protocol {PROTOCOL_VERSION}, and would stop at {version}; upgrade first, or pass --force"
                );
                Change::Set(Setting::ProtocolVersion(version))
            }
        })
    }
}

async fn add_validator(remote: &Remote, member: Member) -> Result<Change> {
    let committee = remote.require(keys::Committee {}).await?;
    let validator = member.key.validator_did();
    let is_member = committee.member(validator).is_some();
    ensure!(
        is_member || remote.info.peers > Some(0),
        "the node has no peer, so the chain would halt; give it a [network] section, and connect the new validator's node first"
    );
    Ok(Change::Committee {
        remove: is_member.then_some(validator).into_iter().collect(),
        add: vec![member],
    })
}

/// Lets the node connect, and waits until it has the chain. Only then does it know which TPM makers are trusted.
async fn introduce(remote: &Remote, node: Did, newcomer: &Client) -> Result<()> {
    let info = newcomer.call(&GetNodeInfo {}).await?;
    ensure!(info.node == node, "the node at that URL is {}", info.node);
    let Some(key) = info.peer_key else {
        return Ok(());
    };
    let peer = Peer { node, key };
    let is_known = remote
        .get(keys::Peers {})
        .await?
        .unwrap_or_default()
        .contains(&peer);
    if !is_known && remote.require(keys::Rules {}).await?.protocol_version >= 2 {
        remote
            .submit_as_validator(Action::IntroducePeer(peer))
            .await?;
    }
    until_it_has(newcomer, remote.client.call(&GetNodeInfo {}).await?.height).await
}

async fn until_it_has(newcomer: &Client, height: Height) -> Result<()> {
    let bar = ProgressBar::new(height.0).with_finish(ProgressFinish::AndClear);
    let mut advanced = Instant::now();
    while bar.position() < height.0 {
        let reached = newcomer.call(&GetNodeInfo {}).await?.height.0;
        if reached > bar.position() {
            advanced = Instant::now();
        }
        ensure!(
            advanced.elapsed() < CATCH_UP_PATIENCE,
            "the node is introduced, but stays at block {reached}; check its peers, and run this again"
        );
        bar.set_position(reached);
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}
