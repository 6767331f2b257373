//! The identity provider, and the issuers of workloads.

use std::{fs, os::unix::fs::PermissionsExt};

use tenzro_access::Oidc;

use super::Diagnosis;
use crate::settings::Settings;

const GUIDE: &str = "see docs/guides/company-sign-in.md";

impl Diagnosis {
    pub(super) async fn sign_in(&mut self, settings: &Settings) {
        if let Err(error) = settings.check_sign_in() {
            return self.problem("sign-in", format!("{error:#}"), GUIDE);
        }
        for path in settings.sign_in().secret_files() {
            if fs::metadata(&path).is_ok_and(|file| file.permissions().mode() & 0o077 != 0) {
                self.warning(
                    "sign-in",
                    format!("others can read {}", path.display()),
                    format!("chmod 600 {}", path.display()),
                );
            }
        }
        if let Some(oidc) = &settings.oidc {
            let own = format!("{}://{}", settings.scheme(), settings.listen);
            self.provider(oidc, settings.public_url.as_ref().unwrap_or(&own))
                .await;
        }
        for platform in &settings.workload_issuers {
            let keys = platform.try_out().await.map_err(anyhow::Error::from);
            let remedy = "correct its issuer, or save its keys and name them as jwks_file";
            self.tried(
                "workloads",
                keys,
                &format!("the node has the keys of {}", platform.issuer),
                remedy,
            );
        }
    }

    async fn provider(&mut self, oidc: &Oidc, base_url: &str) {
        for client in &oidc.clients {
            if let Err(error) = client.try_out().await {
                self.problem(
                    "sign-in",
                    format!("the client {}: {error}", client.client_id),
                    "correct its jwks_file",
                );
            }
        }
        let report = match oidc.try_out(base_url).await {
            Ok(report) => report,
            Err(error) => {
                return self.problem(
                    "sign-in",
                    error,
                    "check issuer, client_id and client_secret_file under [oidc]",
                );
            }
        };
        self.ok(
            "sign-in",
            format!(
                "{} knows the node. It has to have the redirect URI {}",
                oidc.issuer, report.callback
            ),
        );
        if !report.has_refresh_tokens {
            let detail = "the provider lists no scope offline_access, so people may have to sign in again whenever its access token ends";
            self.warning(
                "sign-in",
                detail,
                "turn on refresh tokens for the node's client",
            );
        }
        if oidc.roles.is_empty() {
            self.warning(
                "sign-in",
                "no group has a role in the console",
                "add [oidc.roles], if people are to use it",
            );
        }
    }
}
