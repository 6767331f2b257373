//! Where a node keeps what. `docs/reference/formats.md` lists the files.

use std::{
    fmt,
    fs::{File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use tenzro_genesis::Genesis;
use tenzro_primitives::Did;

use crate::text_file;

#[derive(Clone)]
pub struct DataDir(PathBuf);

/// While it lives, no other node runs on the directory. The system frees it if the process dies.
pub struct Lock(#[expect(dead_code, reason = "it is held, not read")] File);

impl DataDir {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    /// The one that commands use unless they are told another.
    pub fn in_home() -> Option<Self> {
        Some(Self(std::env::home_dir()?.join(".tenzro")))
    }

    pub fn create(&self) -> io::Result<()> {
        tenzro_identity::create_directory_durably(&self.keys())
    }

    /// Makes the directory if need be, and takes it.
    pub fn lock(&self) -> Result<Lock> {
        self.try_lock()?.with_context(|| {
            format!("another node is running on {self}; stop it, or pass another --data-dir")
        })
    }

    /// It changes nothing.
    pub fn is_locked(&self) -> bool {
        File::open(self.lock_file())
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// `None` while a node has it.
    pub fn try_lock(&self) -> Result<Option<Lock>> {
        self.refuse_backup()?;
        let file = self
            .create()
            .and_then(|()| File::create(self.lock_file()))
            .with_context(|| format!("cannot use the data directory {self}"))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {self}"))
            }
        }
    }

    /// A node on a backup would sign again what the original has signed since.
    fn refuse_backup(&self) -> Result<()> {
        ensure!(
            !self.backup_manifest().exists(),
            "{self} is a backup, or a restore that was cut short; run `tenzro db restore --from BACKUP` with an empty data directory"
        );
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    fn lock_file(&self) -> PathBuf {
        self.0.join("lock")
    }

    pub fn backup_manifest(&self) -> PathBuf {
        self.0.join("backup.json")
    }

    /// What is in it is deleted when a node starts.
    pub fn snapshots(&self) -> PathBuf {
        self.0.join("snapshots")
    }

    /// The database is copied from a snapshot, and the erasures outside the manifest. The rest belongs to one run, or is the servers' caches.
    pub fn not_for_backups(&self) -> [PathBuf; 11] {
        [
            // A witness that was set back would cosign a second history.
            self.witness(),
            self.0.join(tenzro_export::LEDGER_FILE),
            self.outside(),
            self.last_policy(),
            self.last_settings(),
            self.0.join("home"),
            self.database(),
            self.snapshots(),
            self.lock_file(),
            self.consensus_log(),
            self.last_mcp_config(),
        ]
    }

    /// For a command that needs a node to have run here.
    pub fn genesis_of_database(&self) -> Result<Genesis> {
        self.genesis()?
            .filter(|_| self.database().exists())
            .with_context(|| format!("no node has run on {self}; pass its --data-dir"))
    }

    pub fn keys(&self) -> PathBuf {
        self.0.join("keys")
    }

    pub fn root_key(&self) -> PathBuf {
        self.keys().join("root.key")
    }

    pub fn passkey_root(&self) -> PathBuf {
        self.0.join("passkey-root.json")
    }

    pub fn agent_key(&self, agent: Did) -> PathBuf {
        self.keys()
            .join(format!("agent-{:.16}.key", agent.digest().to_string()))
    }

    pub fn settings(&self) -> PathBuf {
        self.0.join("node.toml")
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn validator_key(&self) -> PathBuf {
        self.keys().join("validator.key")
    }

    pub fn token_key(&self) -> PathBuf {
        self.keys().join("token.key")
    }

    pub fn webhook_key(&self) -> PathBuf {
        self.keys().join("webhook.key")
    }

    /// The directory of `tenzro witness`.
    pub fn witness(&self) -> PathBuf {
        self.0.join("witness")
    }

    pub fn pool_key(&self) -> PathBuf {
        self.keys().join("pool.key")
    }

    pub fn people_key(&self) -> PathBuf {
        self.keys().join("people.key")
    }

    /// A link to the MCP configuration that the node was last started with.
    pub fn last_mcp_config(&self) -> PathBuf {
        self.0.join("last-mcp-config")
    }

    /// The same for the policy.
    pub fn last_policy(&self) -> PathBuf {
        self.0.join("last-policy")
    }

    /// The same for the settings.
    pub fn last_settings(&self) -> PathBuf {
        self.0.join("last-settings")
    }

    /// In a backup: copies of the files that the node used from outside its directory.
    pub fn outside(&self) -> PathBuf {
        self.0.join("outside")
    }

    pub fn checkpoints(&self) -> PathBuf {
        self.0.join("checkpoints")
    }

    pub fn package_key(&self) -> PathBuf {
        self.keys().join("package.key")
    }

    pub fn packages(&self) -> PathBuf {
        self.0.join("packages")
    }

    pub fn wrapped(&self) -> PathBuf {
        self.0.join("wrapped")
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("db")
    }

    pub fn consensus_log(&self) -> PathBuf {
        self.0.join("consensus.wal")
    }

    /// `None` until a chain has been made or joined here.
    pub fn genesis(&self) -> Result<Option<Genesis>> {
        let path = self.genesis_file();
        let genesis = path.exists().then(|| read_genesis(&path)).transpose();
        genesis.context("the genesis is damaged; put it back from a backup or another member")
    }

    pub fn write_genesis(&self, genesis: &Genesis) -> Result<()> {
        write_genesis(&self.genesis_file(), genesis)
    }

    pub fn genesis_file(&self) -> PathBuf {
        self.0.join("genesis.json")
    }
}

pub fn load_agent_key(path: &Path) -> Result<tenzro_identity::SoftwareKey> {
    ensure!(
        path.exists(),
        "there is no {}; pass the --data-dir that the agent was created from, or see `tenzro mcp key`",
        path.display()
    );
    Ok(tenzro_identity::SoftwareKey::load(path)?)
}

pub fn read_genesis(path: &Path) -> Result<Genesis> {
    Genesis::from_json(&text_file::read(path)?).with_context(|| path.display().to_string())
}

pub fn write_genesis(path: &Path, genesis: &Genesis) -> Result<()> {
    genesis.validate()?;
    text_file::create(path, &(serde_json::to_string_pretty(genesis)? + "\n"))
}

impl fmt::Display for DataDir {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(formatter)
    }
}
