//! A server that the node starts, and how it is confined.

use std::{io, path::PathBuf};

use serde::Deserialize;
use serde_json::Value;
use tenzro_sandbox::{Narrowing, Program};

use super::variables::Variables;

/// Of the node's environment, a server gets only these.
const INHERITED: [&str; 15] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "LANG",
    "LC_ALL",
    "TZ",
    "TMPDIR",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
];
const FORM: &str = r#"write its "sandbox" as false, or as {"read": [PATH], "write": [PATH], "network": false} with any of the three"#;

#[derive(Clone, PartialEq)]
pub struct Command {
    pub name: String,
    pub(crate) args: Vec<String>,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) cwd: Option<PathBuf>,
    /// With none, it is not confined.
    pub sandbox: Option<Narrowing>,
}

/// A member that is passed over would leave the sandbox wider than it was meant.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenNarrowing {
    read: Option<Vec<String>>,
    write: Option<Vec<String>>,
    network: Option<bool>,
}

impl Command {
    /// As it would be started now.
    pub fn program(&self) -> io::Result<Program> {
        let directory = std::path::absolute(self.cwd.as_deref().unwrap_or(".".as_ref()))?;
        if !directory.is_dir() {
            let cause = format!("its \"cwd\", {}, is no directory", directory.display());
            return Err(io::Error::other(cause));
        }
        let inherited = INHERITED
            .into_iter()
            .filter_map(|name| Some((name.into(), std::env::var_os(name)?)));
        let own = self
            .env
            .iter()
            .map(|(name, value)| (name.clone(), value.into()));
        Ok(Program {
            command: self.name.clone(),
            args: self.args.clone(),
            env: inherited.chain(own).collect(),
            directory,
        })
    }
}

/// From an entry's `"sandbox"`.
pub(super) fn sandbox(
    written: Option<Value>,
    variables: Variables<'_>,
) -> Result<Option<Narrowing>, String> {
    let written: WrittenNarrowing = match written {
        None | Some(Value::Bool(true)) => return Ok(Some(Narrowing::default())),
        Some(Value::Bool(false)) => return Ok(None),
        Some(members @ Value::Object(_)) => serde_json::from_value(members).map_err(|_| FORM)?,
        Some(_) => return Err(FORM.into()),
    };
    let paths = |texts: Option<Vec<String>>| {
        texts
            .map(|texts| texts.iter().map(|text| variables.path(text)).collect())
            .transpose()
    };
    Ok(Some(Narrowing {
        read: paths(written.read)?,
        write: paths(written.write)?,
        has_network: written.network != Some(false),
    }))
}
