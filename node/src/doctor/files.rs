//! What can be told from a node's files, and from its machine.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt, time::SystemTime};

use anyhow::{Context, Result};
use indicatif::HumanBytes;
use tenzro_access::Policy;
use tenzro_cli::{data_dir::DataDir, text_file, url::web_url};
use tenzro_identity::Location;

use super::Diagnosis;
use crate::{
    daemon::{load_tls, max_connections, parse_origins},
    settings::{Records, Settings},
};

/// Problem, and warning.
const LOW_DISK_BYTES: [u64; 2] = [256 << 20, 5 << 30];
const FEW_CONNECTIONS: usize = 4096;

impl Diagnosis {
    pub(super) fn files(&mut self, data_dir: &DataDir, settings: &Settings, is_running: bool) {
        if data_dir.backup_manifest().exists() {
            self.problem(
                "data directory",
                "it is a backup, or a restore that was cut short",
                "run `tenzro db restore --from BACKUP` with an empty data directory",
            );
        }
        let genesis = data_dir
            .genesis()
            .and_then(|genesis| genesis.context("there is no genesis.json"));
        if let Some(genesis) = self.tried(
            "genesis",
            genesis,
            "it is well formed",
            "put the chain's genesis.json into the data directory",
        ) && genesis.time.since(SystemTime::now().into()).as_secs() > 60
        {
            self.problem(
                "clock",
                format!(
                    "the chain began at {}, which this machine has not reached",
                    genesis.time
                ),
                "set the clock, and keep it synchronised",
            );
        }
        self.keys(data_dir, settings, is_running);
        if !is_running && data_dir.database().exists() {
            let whole = tenzro_store::Store::inspect(&data_dir.database());
            self.tried(
                "database",
                whole.map_err(anyhow::Error::from),
                "it has lost no write",
                "see docs/guides/runbook.md",
            );
        }
        self.operators(data_dir, settings);
        if let Some(path) = &settings.policy {
            let policy = text_file::read(path).and_then(|text| Ok(Policy::parse(&text)?));
            self.tried(
                "policy",
                policy,
                &path.display().to_string(),
                "correct it; `tenzro policy check` shows the place",
            );
        }
        self.listener(settings);
        self.disk(data_dir);
    }

    pub(super) fn stopped_node(&mut self, data_dir: &DataDir, settings: &Settings) {
        let start = if data_dir.settings().exists() {
            format!("--config {}", data_dir.settings().display())
        } else {
            "--dev".into()
        };
        self.warning(
            "node",
            "it is not running",
            format!("run `tenzro node {start}`"),
        );
        for address in [settings.listen]
            .into_iter()
            .chain(settings.network.as_ref().map(|network| network.listen))
        {
            if let Err(error) = TcpListener::bind(address) {
                self.problem(
                    "port",
                    format!("the node cannot listen on {address}: {error}"),
                    "stop what has the port, or set another `listen`",
                );
            }
        }
    }

    fn keys(&mut self, data_dir: &DataDir, settings: &Settings, is_running: bool) {
        let is_exposed = |file: &fs::DirEntry| {
            file.metadata()
                .is_ok_and(|file| file.permissions().mode() & 0o077 != 0)
        };
        match fs::read_dir(data_dir.keys()).map(|files| files.flatten().filter(is_exposed).count())
        {
            Ok(0) => self.ok("keys", "only their owner can read them"),
            Ok(count) => self.problem(
                "keys",
                format!("others can read {count} of them"),
                format!("chmod 600 {}/*", data_dir.keys().display()),
            ),
            Err(error) => self.problem("keys", error, "run this as the user that the node runs as"),
        }
        if !data_dir.validator_key().exists() {
            self.problem("keys", "there is no validator.key", "take it from a backup");
        }
        match &settings.identity {
            Location::None => self.warning(
                "identity",
                "there is none, so no call is recorded",
                "set `identity`",
            ),
            Location::Software if !data_dir.keys().join("identity.key").exists() => self.problem(
                "identity",
                "there is no identity.key",
                "take it from a backup",
            ),
            Location::Software => self.ok("identity", "a software key, as all evidence will say"),
            // A device may take one user at a time, and opening a new one would make its key.
            _ if is_running || !data_dir.database().exists() => {}
            _ => {
                _ = self.tried(
                    "identity",
                    settings.open_identity(data_dir),
                    "its device answers",
                    "connect the device, or correct `identity`",
                )
            }
        }
    }

    fn operators(&mut self, data_dir: &DataDir, settings: &Settings) {
        if settings.operators.is_empty() && !data_dir.root_key().exists() {
            self.problem(
                "operator",
                "there is none, since root.key is gone and node.toml names no other",
                "put the root's DID, which member.json has, under `operators`",
            );
        }
    }

    fn listener(&mut self, settings: &Settings) {
        if let Err(error) = check_urls(settings) {
            self.problem(
                "settings",
                format!("{error:#}"),
                "write the whole URL, as in https://evidence.example",
            );
        }
        let is_local = settings.listen.ip().is_loopback();
        match &settings.tls {
            Some(files) => {
                _ = self.tried(
                    "tls",
                    load_tls(files),
                    "the key fits the certificate",
                    "correct the files under [tls]",
                )
            }
            None if is_local => {}
            None => self.warning(
                "tls",
                format!("tokens reach {} in clear", settings.listen),
                "add a [tls] section, unless a proxy is the only way there",
            ),
        }
        if !is_local && settings.records == Records::Open {
            self.warning(
                "records",
                "anyone who reaches the node can read all entries",
                "set records = \"private\"",
            );
        }
        if max_connections() < FEW_CONNECTIONS {
            self.warning(
                "open files",
                format!(
                    "their limit leaves room for {} connections",
                    max_connections()
                ),
                "raise it, as with LimitNOFILE=65536",
            );
        }
    }

    fn disk(&mut self, data_dir: &DataDir) {
        let Ok(free) =
            rustix::fs::statvfs(data_dir.path()).map(|disk| disk.f_bavail * disk.f_frsize)
        else {
            return;
        };
        let detail = format!("{} free", HumanBytes(free));
        let remedy =
            "make room, as with `tenzro db prune`; a node with a full disk refuses every call";
        match LOW_DISK_BYTES.iter().position(|low| free < *low) {
            Some(0) => self.problem("disk", detail, remedy),
            Some(_) => self.warning("disk", detail, remedy),
            None => self.ok("disk", detail),
        }
    }
}

fn check_urls(settings: &Settings) -> Result<()> {
    for (name, url) in [
        ("webhook", &settings.webhook),
        ("public_url", &settings.public_url),
        ("timestamp_url", &settings.timestamp_url),
    ] {
        url.as_deref().map(|url| web_url(url, name)).transpose()?;
    }
    parse_origins(&settings.allowed_origins).map(drop)
}
