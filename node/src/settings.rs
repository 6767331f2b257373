//! `node.toml`. `docs/guides/operating.md` describes each setting.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use ipnet::IpNet;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as};
use tenzro_access::{Oidc, SignInSettings, WorkloadIssuer};
use tenzro_audit::MAX_CALL_TIME;
use tenzro_cli::{data_dir::DataDir, text_file};
use tenzro_consensus::{Endpoint, Peers};
use tenzro_identity::Location;
use tenzro_mcp_gateway::Provider;
use tenzro_primitives::{Did, is_this_machine};
use tenzro_runtime::{CLIENT_UPSTREAM, NODE_UPSTREAM};

const VERSION: u32 = 1;

#[serde_as]
#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    version: u32,
    /// Where these were read from.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    #[serde(deserialize_with = "read_address")]
    pub listen: SocketAddr,
    #[serde_as(as = "DisplayFromStr")]
    pub identity: Location,
    pub tpm_intermediates: Vec<PathBuf>,
    pub mcp_config: Option<PathBuf>,
    /// The URLs of A2A agents, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub a2a: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub models: BTreeMap<String, Model>,
    pub policy: Option<PathBuf>,
    /// What no server may reach, beside the node's own files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hide_from_servers: Vec<PathBuf>,
    /// Whose `X-Forwarded-For` is believed.
    #[serde(
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "read_networks"
    )]
    pub trusted_proxies: Vec<IpNet>,
    /// As text, so that no message quotes it.
    pub webhook: Option<String>,
    pub otlp: Option<String>,
    pub otlp_headers_file: Option<PathBuf>,
    pub siem: Option<String>,
    pub siem_headers_file: Option<PathBuf>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub witnesses: Vec<Witness>,
    pub public_url: Option<String>,
    /// The web pages that may call the node from a browser.
    pub allowed_origins: Vec<String>,
    pub records: Records,
    pub require_recording: bool,
    /// Beside the root whose key is in the data directory.
    pub operators: Vec<Did>,
    /// Whose agents the node serves, beside its operators'.
    pub roots: Vec<Did>,
    #[serde(with = "humantime_serde")]
    pub max_state_age: Duration,
    #[serde(with = "humantime_serde")]
    pub rotate_keys_every: Duration,
    #[serde(with = "humantime_serde")]
    pub checkpoint_every: Duration,
    #[serde(with = "humantime_serde")]
    pub verify_every: Duration,
    /// As text, so that no message quotes it.
    pub timestamp_url: Option<String>,
    #[serde(with = "humantime_serde")]
    pub keep_state_for: Duration,
    #[serde(with = "humantime_serde")]
    pub approval_wait: Duration,
    pub log_format: LogFormat,
    /// As text, so that no message quotes it.
    pub replica: Option<String>,
    pub replica_key: Option<PathBuf>,
    pub replica_credentials: Option<PathBuf>,
    /// A name by which a restore can find the node.
    pub replica_label: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replica_machine_credentials: bool,
    #[serde(with = "humantime_serde")]
    pub replica_grace: Duration,
    /// With a replica, older entries and blocks leave the disk.
    #[serde(
        deserialize_with = "humantime_serde::deserialize",
        serialize_with = "write_days"
    )]
    pub keep_local: Duration,
    pub pool: Option<Pool>,
    pub tls: Option<TlsFiles>,
    pub network: Option<Network>,
    pub oidc: Option<Oidc>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub workload_issuers: Vec<WorkloadIssuer>,
}

#[derive(Clone, Copy, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Records {
    Private,
    Open,
}

#[serde_as]
#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    #[serde(deserialize_with = "read_address")]
    pub listen: SocketAddr,
    #[serde_as(as = "Vec<DisplayFromStr>")]
    pub peers: Vec<Endpoint>,
    /// Nodes whose state a new node may begin with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub state_from: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_strangers: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    pub name: String,
    /// Where the other members reach this one.
    pub url: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: VERSION,
            listen: ([127, 0, 0, 1], 8545).into(),
            identity: Location::Software,
            tpm_intermediates: Vec::new(),
            mcp_config: None,
            a2a: BTreeMap::new(),
            models: BTreeMap::new(),
            policy: None,
            file: None,
            hide_from_servers: Vec::new(),
            trusted_proxies: Vec::new(),
            webhook: None,
            otlp: None,
            otlp_headers_file: None,
            siem: None,
            siem_headers_file: None,
            witnesses: Vec::new(),
            public_url: None,
            allowed_origins: Vec::new(),
            records: Records::Private,
            require_recording: false,
            operators: Vec::new(),
            roots: Vec::new(),
            max_state_age: Duration::from_secs(600),
            rotate_keys_every: Duration::from_secs(30 * 24 * 3600),
            checkpoint_every: Duration::from_secs(24 * 3600),
            verify_every: Duration::from_secs(6 * 3600),
            timestamp_url: None,
            keep_state_for: Duration::from_secs(24 * 3600),
            log_format: LogFormat::Text,
            replica: None,
            replica_key: None,
            replica_credentials: None,
            replica_label: None,
            replica_machine_credentials: false,
            replica_grace: Duration::from_secs(600),
            keep_local: Duration::from_secs(90 * 24 * 3600),
            pool: None,
            tls: None,
            network: None,
            // Most clients give up on a call after a minute.
            approval_wait: Duration::from_secs(50),
            oidc: None,
            workload_issuers: Vec::new(),
        }
    }
}

impl Network {
    pub fn peers(&self, data_dir: &DataDir) -> Result<Peers> {
        let seed = tenzro_identity::load_signing_key(&data_dir.validator_key())?.ed25519_seed();
        Ok(Peers {
            listen: self.listen,
            dial: self.peers.clone(),
            seed,
            allows_strangers: self.allow_strangers,
        })
    }
}

impl Default for Network {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 26656).into(),
            peers: Vec::new(),
            state_from: Vec::new(),
            allow_strangers: false,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Witness {
    pub url: String,
    pub key: String,
}

/// A provider of models.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// As text, so that no message quotes it.
    pub url: String,
    pub api_key_file: Option<PathBuf>,
}

impl Settings {
    /// Paths in the file start from its own directory.
    pub fn read(path: &Path) -> Result<Self> {
        // All of its settings have defaults, so a file that has lost its content would start another node.
        ensure!(
            !text_file::read(path)?.trim().is_empty(),
            "{} is empty; put it back from a backup",
            path.display()
        );
        let mut settings: Self = text_file::read_toml(path)?;
        text_file::check_version(path, settings.version, VERSION)?;
        ensure!(
            settings.rotate_keys_every.min(settings.keep_state_for) >= Duration::from_secs(1),
            "{}: keep_state_for or rotate_keys_every is at least 1s",
            path.display()
        );
        ensure!(
            settings.max_state_age >= Duration::from_secs(6),
            "{}: max_state_age is at least 6s",
            path.display()
        );
        ensure!(
            settings.approval_wait <= MAX_CALL_TIME,
            "{}: approval_wait is at most 1h",
            path.display()
        );
        ensure!(
            settings.replica_grace >= Duration::from_secs(5)
                && settings.keep_local >= Duration::from_secs(2 * 24 * 3600),
            "{}: replica_grace is at least 5s, and keep_local at least 2d",
            path.display()
        );
        let directory = path.parent().context("the settings are not a file")?;
        for file in settings
            .mcp_config
            .iter_mut()
            .chain(&mut settings.policy)
            .chain(
                settings
                    .models
                    .values_mut()
                    .flat_map(|model| &mut model.api_key_file),
            )
            .chain(&mut settings.otlp_headers_file)
            .chain(&mut settings.siem_headers_file)
            .chain(&mut settings.replica_key)
            .chain(&mut settings.replica_credentials)
            .chain(&mut settings.hide_from_servers)
            .chain(&mut settings.tpm_intermediates)
            .chain(settings.oidc.iter_mut().flat_map(Oidc::files_mut))
            .chain(
                settings
                    .workload_issuers
                    .iter_mut()
                    .flat_map(|platform| &mut platform.jwks_file),
            )
            .chain(
                settings
                    .tls
                    .iter_mut()
                    .flat_map(|files| [&mut files.certificate, &mut files.key]),
            )
        {
            *file = directory.join(&*file);
        }
        settings.file = Some(path.into());
        Ok(settings)
    }

    /// The links tell other commands what the node's flags were. A file system without links only costs the user a flag.
    pub fn link_files_into(&self, data_dir: &DataDir) {
        for (link, file) in [
            (data_dir.last_mcp_config(), &self.mcp_config),
            (data_dir.last_policy(), &self.policy),
            (data_dir.last_settings(), &self.file),
        ] {
            _ = std::fs::remove_file(&link);
            _ = file
                .as_ref()
                .map(|file| std::os::unix::fs::symlink(std::path::absolute(file)?, link));
        }
    }

    pub fn providers(&self) -> Result<BTreeMap<String, Provider>> {
        let open = |name: &String, model: &Model| {
            let is_name = (1..=64).contains(&name.len())
                && name
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
            ensure!(
                is_name && ![NODE_UPSTREAM, CLIENT_UPSTREAM].contains(&name.as_str()),
                "its name has 1 to 64 letters, digits, - and _, and is neither {NODE_UPSTREAM} nor {CLIENT_UPSTREAM}"
            );
            Ok(Provider::new(
                tenzro_cli::url::web_url(&model.url, "url")?,
                model.api_key_file.clone(),
            )?)
        };
        self.models
            .iter()
            .map(|(name, model)| {
                Ok((
                    name.clone(),
                    open(name, model).with_context(|| format!("[models.{name}]"))?,
                ))
            })
            .collect()
    }

    pub fn sign_in(&self) -> SignInSettings {
        SignInSettings {
            oidc: self.oidc.clone(),
            workload_issuers: self.workload_issuers.clone(),
        }
    }

    /// Codes and tokens of people must not travel in clear, nor go to a host that a request names.
    pub fn check_sign_in(&self) -> Result<()> {
        let is_secure =
            |url: Url| url.scheme() == "https" || url.host_str().is_some_and(is_this_machine);
        let is_safe = self
            .public_url
            .as_ref()
            .map_or(self.listen.ip().is_loopback(), |url| {
                Url::parse(url).is_ok_and(is_secure)
            });
        ensure!(
            is_safe || self.oidc.is_none(),
            "with [oidc], a node that other machines reach needs a public_url with https"
        );
        Ok(self.sign_in().check()?)
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    pub fn create(&self, path: &Path) -> Result<()> {
        text_file::create(
            path,
            &format!(
                "# A node reads this when it starts. docs/guides/operating.md describes each setting.\n{}",
                toml::to_string(self)?
            ),
        )
    }
}

pub fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_ascii_lowercase()
        .replace("localhost:", "127.0.0.1:")
        .parse()
        .map_err(|_| "write an IP address and a port, as in 127.0.0.1:8545")
}

/// The library would write 90 days as two months and a remainder in seconds.
fn write_days<S: serde::Serializer>(span: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{}d", span.as_secs().div_ceil(24 * 3600)))
}

fn read_address<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    socket_address(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

fn read_networks<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<IpNet>, D::Error> {
    let network = |text: &String| {
        text.parse()
            .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
    };
    let texts = Vec::<String>::deserialize(deserializer)?;
    let networks = texts.iter().map(network).collect::<Result<_, _>>();
    networks
        .map_err(|_| serde::de::Error::custom("write IP addresses or networks, as in 10.0.0.0/8"))
}
