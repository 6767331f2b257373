//! A TPM 2.0 emulator on loopback, with an endorsement certificate from an authority of its own.

use std::{fs, net::TcpStream, path::PathBuf, process::Command};

use tempfile::TempDir;

use super::{Process, free_ports, outside, until};

pub struct Swtpm {
    _process: Process,
    directory: TempDir,
    /// For `--identity`.
    pub identity: String,
}

impl Swtpm {
    pub async fn start() -> Self {
        let directory = TempDir::new().unwrap();
        let home = directory.path().display();
        let authority = format!(
            "statedir = {home}\nsigningkey = {home}/signkey.pem\nissuercert = {home}/issuer.pem\ncertserial = {home}/serial\n"
        );
        let setup = format!(
            "create_certs_tool = swtpm_localca\ncreate_certs_tool_config = {home}/ca.conf\ncreate_certs_tool_options = /dev/null\n"
        );
        fs::write(directory.path().join("ca.conf"), authority).unwrap();
        fs::write(directory.path().join("setup.conf"), setup).unwrap();
        outside(
            directory.path(),
            &format!(
                "swtpm_setup --tpm2 --tpmstate {home} --create-ek-cert --config {home}/setup.conf"
            ),
        );
        let port = free_ports(2);
        let sockets = format!(
            "--server type=tcp,bindaddr=127.0.0.1,port={port} --ctrl type=tcp,bindaddr=127.0.0.1,port={}",
            port + 1
        );
        let line = format!(
            "echo; exec swtpm socket --tpm2 --tpmstate dir=. --flags not-need-init,startup-clear {sockets}"
        );
        let (process, _) = Process::start(
            Command::new("sh")
                .args(["-c", &line])
                .current_dir(directory.path()),
        );
        until("the TPM listens", async || {
            TcpStream::connect(("127.0.0.1", port + 1)).is_ok()
        })
        .await;
        Self {
            _process: process,
            directory,
            identity: format!("tpm:swtpm:host=127.0.0.1,port={port}"),
        }
    }

    pub fn root(&self) -> PathBuf {
        self.directory.path().join("swtpm-localca-rootca-cert.pem")
    }

    pub fn intermediate(&self) -> PathBuf {
        self.directory.path().join("issuer.pem")
    }

    /// The options of a node whose identity is in this TPM.
    pub fn options(&self) -> String {
        format!(
            "--identity {} --tpm-intermediate {}",
            self.identity,
            self.intermediate().display()
        )
    }
}
