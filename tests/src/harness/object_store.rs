//! A real S3 server.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Command};

use tempfile::TempDir;

use super::{Node, Process, free_ports, http, peer, until};

pub struct Minio {
    process: Option<Process>,
    directory: TempDir,
    port: u16,
}

impl Minio {
    pub async fn start() -> Self {
        let mut minio = Self {
            process: None,
            directory: TempDir::new().unwrap(),
            port: free_ports(1),
        };
        fs::create_dir_all(minio.objects()).unwrap();
        // As an editor on Windows would save it.
        fs::write(minio.path("credentials"), "\u{feff}# ours\r\nexport AWS_ACCESS_KEY_ID=tester\r\naws_secret_access_key = \"very-secret\"\r\n").unwrap();
        fs::set_permissions(minio.path("credentials"), fs::Permissions::from_mode(0o600)).unwrap();
        Node::new().json(&format!("db keygen --out {}", minio.path("key").display()));
        minio.resume().await;
        minio
    }

    pub async fn resume(&mut self) {
        let mut command = Command::new(peer(".venv/minio"));
        command
            .args([
                "server",
                "--quiet",
                "--address",
                &format!("127.0.0.1:{}", self.port),
            ])
            .arg(self.path("data"));
        command
            .env_clear()
            .envs([
                ("MINIO_ROOT_USER", "tester"),
                ("MINIO_ROOT_PASSWORD", "very-secret"),
                ("MINIO_BROWSER", "off"),
                ("MINIO_UPDATE", "off"),
                ("MINIO_CI_CD", "1"),
            ])
            .env("HOME", self.path(""));
        self.process = Some(Process::spawn(&mut command));
        let url = format!("http://127.0.0.1:{}/minio/health/cluster", self.port);
        until("the store is up", async || {
            http()
                .get(&url)
                .send()
                .await
                .is_ok_and(|reply| reply.status() == 200)
        })
        .await;
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Where the server keeps the bucket.
    pub fn objects(&self) -> PathBuf {
        self.path("data/evidence")
    }

    pub fn url(&self) -> String {
        format!("s3://evidence/ours?endpoint=http://127.0.0.1:{}", self.port)
    }

    /// For `node.toml`.
    pub fn settings(&self) -> String {
        format!(
            "replica = {:?}\nreplica_key = {:?}\nreplica_credentials = {:?}\n",
            self.url(),
            self.path("key"),
            self.path("credentials")
        )
    }

    /// The command, without a data directory.
    pub fn restore(&self) -> String {
        format!(
            "db restore --from {} --key {} --credentials {}",
            self.url(),
            self.path("key").display(),
            self.path("credentials").display()
        )
    }
}
