//! `[oidc]` and `[[workload_issuers]]` of `node.toml`. `docs/guides/company-sign-in.md` describes them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::SignInError;

#[derive(Clone, Default)]
pub struct SignInSettings {
    pub oidc: Option<Oidc>,
    pub workload_issuers: Vec<WorkloadIssuer>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    pub issuer: String,
    pub client_id: String,
    pub client_secret_file: Option<PathBuf>,
    /// Beside `openid`, and in place of those that the node would choose.
    pub scopes: Option<Vec<String>>,
    pub groups_claim: Option<String>,
    #[serde(default)]
    pub roles: Roles,
    #[serde(default)]
    pub clients: Vec<ListedClient>,
    /// False for a node that cannot reach the internet. Clients then register themselves.
    pub client_documents: Option<bool>,
    /// Their metadata documents are fetched although they are in the node's own network.
    #[serde(default)]
    pub internal_client_hosts: Vec<String>,
}

/// The groups that have each role in the console.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Roles {
    viewer: Vec<String>,
    approver: Vec<String>,
    operator: Vec<String>,
}

/// Each may do what those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Approver,
    Operator,
}

/// An MCP client that the operator has registered.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListedClient {
    pub client_id: String,
    #[serde(default)]
    pub redirect_uris: Vec<String>,
    pub client_secret_file: Option<PathBuf>,
    pub jwks_file: Option<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkloadIssuer {
    pub issuer: String,
    pub jwks_file: Option<PathBuf>,
}

impl Oidc {
    pub fn secret_files(&self) -> Vec<PathBuf> {
        let of_clients = self
            .clients
            .iter()
            .filter_map(|client| client.client_secret_file.clone());
        of_clients.chain(self.client_secret_file.clone()).collect()
    }

    pub(crate) fn takes_documents(&self) -> bool {
        self.client_documents != Some(false)
    }

    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let of_clients = self.clients.iter_mut().flat_map(|client| {
            client
                .client_secret_file
                .iter_mut()
                .chain(&mut client.jwks_file)
        });
        of_clients.chain(&mut self.client_secret_file)
    }
}

impl SignInSettings {
    pub fn secret_files(&self) -> Vec<PathBuf> {
        self.oidc.iter().flat_map(Oidc::secret_files).collect()
    }

    pub fn key_files(&self) -> Vec<PathBuf> {
        let of_clients = self
            .oidc
            .iter()
            .flat_map(|oidc| &oidc.clients)
            .map(|client| client.jwks_file.clone());
        let of_workloads = self
            .workload_issuers
            .iter()
            .map(|issuer| issuer.jwks_file.clone());
        of_clients.chain(of_workloads).flatten().collect()
    }
}

impl Roles {
    pub(crate) fn highest_of(&self, groups: &[String]) -> Option<Role> {
        // Terms write a group with a prefix, and so will some people here.
        let is_member = |group: &String| {
            groups
                .iter()
                .any(|own| own == group || Some(own.as_str()) == group.strip_prefix("group:"))
        };
        let roles = [
            (Role::Operator, &self.operator),
            (Role::Approver, &self.approver),
            (Role::Viewer, &self.viewer),
        ];
        roles
            .into_iter()
            .find(|(_, listed)| listed.iter().any(is_member))
            .map(|(role, _)| role)
    }

    pub fn is_empty(&self) -> bool {
        self.viewer.is_empty() && self.approver.is_empty() && self.operator.is_empty()
    }
}

/// It is read at each use, so a renewed secret or key counts at once.
pub(crate) fn read(path: &Path) -> Result<String, SignInError> {
    let text = tenzro_evidence::files::read_text(path).map_err(|error| {
        let name = path.file_name().unwrap_or_default().display();
        SignInError::Unavailable(format!("the node cannot read its {name}: {error}"))
    })?;
    Ok(text.trim().into())
}
