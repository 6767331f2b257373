//! The root whose key is at hand, and `tenzro root`.

mod browser;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_primitives::{Did, DidKind, Digest, Passkey, RootSignature, Statement};
use tenzro_runtime::{Action, state::keys};

use crate::{data_dir::DataDir, globals::Globals, remote::Remote, text_file};

const VERSION: u32 = 1;

pub enum Root {
    Machine(Box<SoftwareKey>),
    Person {
        did: Did,
        passkeys: Vec<Passkey>,
    },
    /// It draws on its root's balance.
    Agent {
        did: Did,
        key: Box<SoftwareKey>,
    },
}

/// `passkey-root.json`. It holds no secret.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct PersonFile {
    version: u32,
    root_did: Did,
    /// The chain knows it only once the root has signed a transaction.
    first_passkey: Option<Passkey>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make a passkey in your browser, and with it the root that this data directory acts as
    Create,
    /// Print the DID of this data directory's root key, and make the key if there is none. It needs no node
    Key,
    /// Have this data directory act as a person's root that the chain knows
    Use { root: Did },
    /// Print the root's passkeys
    Show,
    /// Make another passkey, and have one of the root's sign for it
    AddPasskey {
        /// Add the one that a node's console has made and shown this code for
        #[arg(long, value_parser = tenzro_console::parse_passkey_code)]
        code: Option<Passkey>,
    },
    /// Replace the root's key file. The root keeps its DID, its agents and its balance
    RotateKey,
    /// Drop a lost passkey, by the id that `show` prints
    DropPasskey { id: Digest },
    /// Revoke the root and all its agents, for good
    Revoke {
        /// The root's own DID, to show that you mean it
        root: Did,
        /// The root that gets its balance and its escrows' refunds [default: they wait for the validators to name one]
        #[arg(long, value_name = "DID")]
        to: Option<Did>,
    },
}

impl Root {
    /// A person's root comes before the machine key, if the directory has both.
    pub async fn load(data_dir: &DataDir, remote: &Remote) -> Result<Self> {
        if !data_dir.passkey_root().exists() {
            return Self::machine(data_dir);
        }
        let file = PersonFile::read(data_dir)?;
        let passkeys = listed_passkeys(remote, file.root_did)
            .await?
            .unwrap_or_else(|| file.first_passkey.into_iter().collect());
        Ok(Self::Person {
            did: file.root_did,
            passkeys,
        })
    }

    pub fn machine(data_dir: &DataDir) -> Result<Self> {
        ensure!(
            data_dir.root_key().exists(),
            "{data_dir} has no root key; pass the node's --data-dir, or make a root with `tenzro account` or `tenzro root create`"
        );
        Ok(Self::Machine(Box::new(SoftwareKey::load(
            &data_dir.root_key(),
        )?)))
    }

    pub fn did(&self) -> Did {
        match self {
            Self::Machine(key) => key.did(),
            Self::Person { did, .. } | Self::Agent { did, .. } => *did,
        }
    }

    /// A person is shown `what`, since a statement tells them nothing.
    pub async fn sign(&self, statement: &Statement, what: &str) -> Result<RootSignature> {
        match self {
            Self::Machine(key) | Self::Agent { key, .. } => Ok(key.sign_as_root(statement)?),
            Self::Person { passkeys, .. } => browser::sign(passkeys, statement, what).await,
        }
    }

    async fn passkeys(&self, remote: &Remote) -> Result<Vec<Passkey>> {
        match self {
            Self::Person { passkeys, .. } => Ok(passkeys.clone()),
            _ => Ok(listed_passkeys(remote, self.did())
                .await?
                .unwrap_or_default()),
        }
    }
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let data_dir = globals.data_dir()?;
        let remote = Remote::connect(globals);
        match self {
            Self::Create => {
                ensure!(
                    !data_dir.passkey_root().exists(),
                    "{data_dir} acts as a person's root already; pass another --data-dir"
                );
                let passkey = browser::create(&[], "Make the first passkey of a new root.").await?;
                adopt(globals, passkey.did(), Some(passkey))
            }
            Self::Key => {
                data_dir.create()?;
                let did = SoftwareKey::load_or_create(&data_dir.root_key())?.did();
                globals.print(&json!({"root_did": did}), did)
            }
            Self::Use { root } => {
                let is_known = root.kind() == DidKind::Human
                    && remote.await?.get(keys::Root { root }).await?.is_some();
                ensure!(
                    is_known,
                    "the chain knows no passkey of {root}; it learns the first when that root signs a transaction"
                );
                adopt(globals, root, None)
            }
            Self::RotateKey => rotate_key(globals, &remote.await?).await,
            Self::Show => show(globals, &remote.await?).await,
            Self::AddPasskey { code } => {
                let remote = remote.await?;
                let root = remote.root().await?;
                let passkey = match code {
                    Some(passkey) => passkey,
                    None => {
                        let what = format!(
                            "Make another passkey for {}, on another device.",
                            root.did()
                        );
                        browser::create(&root.passkeys(&remote).await?, &what).await?
                    }
                };
                let what = format!(
                    "Add the passkey {}, of the site {}, to this root. Sign with one that it has already.",
                    passkey.id(),
                    passkey.rp_id
                );
                remote
                    .submit(&root, Action::AddPasskey(passkey), &what)
                    .await?;
                show(globals, &remote).await
            }
            Self::DropPasskey { id } => {
                let remote = remote.await?;
                remote
                    .submit(
                        &remote.root().await?,
                        Action::DropPasskey(id),
                        &format!("Drop the passkey {id}, for good."),
                    )
                    .await?;
                show(globals, &remote).await
            }
            Self::Revoke { root: meant, to } => {
                let remote = remote.await?;
                let root = remote.root().await?;
                ensure!(
                    meant == root.did(),
                    "the root in {data_dir} is {}",
                    root.did()
                );
                let (action, money) = match to {
                    Some(heir) => (
                        Action::RevokeRootFor(heir),
                        format!("Its money goes to {heir}."),
                    ),
                    None => (
                        Action::RevokeRoot,
                        format!(
                            "Its money waits for `tenzro governance propose heir {meant} HEIR`."
                        ),
                    ),
                };
                let what = format!("Revoke {meant} and all its agents, for good. {money}");
                let applied = remote.submit(&root, action, &what).await?;
                globals.print(
                    &json!({"root_did": meant, "height": applied.height}),
                    format!("{meant} and its agents are revoked. {money}"),
                )
            }
        }
    }
}

/// `None` if the chain has no record of the root.
async fn listed_passkeys(remote: &Remote, root: Did) -> Result<Option<Vec<Passkey>>> {
    let record = remote.get(keys::Root { root }).await?;
    Ok(record.map(|record| {
        record
            .passkeys
            .into_iter()
            .filter(|held| held.dropped.is_none())
            .map(|held| held.passkey)
            .collect()
    }))
}

fn adopt(globals: &Globals, root_did: Did, first_passkey: Option<Passkey>) -> Result<()> {
    let data_dir = globals.data_dir()?;
    data_dir
        .create()
        .with_context(|| format!("cannot use {data_dir}"))?;
    text_file::create(
        &data_dir.passkey_root(),
        &(serde_json::to_string_pretty(&PersonFile {
            version: VERSION,
            root_did,
            first_passkey,
        })? + "\n"),
    )?;
    globals.print(&json!({"root_did": root_did}), root_did)
}

async fn show(globals: &Globals, remote: &Remote) -> Result<()> {
    let root = remote.root().await?;
    let ids: Vec<Digest> = root
        .passkeys(remote)
        .await?
        .iter()
        .map(Passkey::id)
        .collect();
    let lines: String = ids.iter().map(|id| format!("\nPasskey  {id}")).collect();
    globals.print(
        &json!({"root_did": root.did(), "passkeys": ids}),
        format!("Root     {}{lines}", root.did()),
    )
}

impl PersonFile {
    fn read(data_dir: &DataDir) -> Result<Self> {
        let path = data_dir.passkey_root();
        let file: Self = serde_json::from_str(&text_file::read(&path)?)
            .with_context(|| path.display().to_string())?;
        text_file::check_version(&path, file.version, VERSION).map(|()| file)
    }
}

/// The root that the directory acts as, if any. It needs no node.
pub fn own_did(data_dir: &DataDir) -> Result<Option<Did>> {
    if data_dir.passkey_root().exists() {
        return Ok(Some(PersonFile::read(data_dir)?.root_did));
    }
    data_dir
        .root_key()
        .exists()
        .then(|| Ok(Root::machine(data_dir)?.did()))
        .transpose()
}

async fn rotate_key(globals: &Globals, remote: &Remote) -> Result<()> {
    let data_dir = globals.data_dir()?;
    let root = Root::machine(&data_dir)?;
    let next = crate::next_key::NextKey::beside(&data_dir.root_key(), Some(root.did()))?;
    let key = next.key.key();
    let record = remote
        .get(keys::Root { root: root.did() })
        .await?
        .unwrap_or_default();
    if record.keys.last().is_none_or(|held| held.key != key) {
        remote
            .submit(&root, Action::RotateKey(key), "Replace the root's key.")
            .await?;
    }
    next.put_in_place()?;
    globals.print(
        &json!({"root_did": root.did()}),
        format!("{} has the root's new key, and the old one signs nothing more. Back it up, and replace every copy.\nIts agents need new tokens and client secrets.", data_dir.root_key().display()),
    )
}
