//! A certificate hierarchy and a timestamping authority, run by `openssl` in a directory.

use std::{fs, process::Command};

use tempfile::TempDir;
use tenzro_primitives::Digest;
use tenzro_timestamp::{Roots, Stamp, TimestampError, Token, request};

pub const RSA: &str = "RSA -pkeyopt rsa_keygen_bits:2048";
pub const P256: &str = "EC -pkeyopt ec_paramgen_curve:P-256";
pub const P384: &str = "EC -pkeyopt ec_paramgen_curve:P-384";
pub const CA: &str = "basicConstraints=critical,CA:TRUE";
pub const STAMPING: &str = "extendedKeyUsage=critical,timeStamping";
pub const DIGEST: Digest = Digest::from_bytes([7; 32]);
pub const NONCE: [u8; 16] = [0xa5; 16];

const SETTINGS: &str = "[tsa]
default_tsa = authority
[authority]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = sha256, sha384, sha3-256
ess_cert_id_alg = sha256
";

pub struct Authority(TempDir);

impl Authority {
    /// `root` issues `signer`.
    pub fn new(key: &str) -> Self {
        let authority = Self(TempDir::new().unwrap());
        authority.key("root", key);
        authority.key("signer", key);
        authority.certify("root", "root", 30, CA);
        authority.certify("signer", "root", 30, STAMPING);
        authority
    }

    /// `root` issues `middle`, which issues `signer`.
    pub fn with_intermediate(key: &str) -> Self {
        let authority = Self::new(key);
        authority.key("middle", key);
        authority.certify("middle", "root", 30, CA);
        authority.certify("signer", "middle", 30, STAMPING);
        authority
    }

    pub fn key(&self, name: &str, key: &str) {
        self.openssl(&format!("genpkey -out {name}.key -algorithm {key}"));
    }

    pub fn certify(&self, name: &str, issuer: &str, days: u32, extensions: &str) {
        self.certify_with(name, issuer, &format!("-days {days}"), extensions);
    }

    /// The serial number never changes, so a token's signer identifier fits a reissued certificate.
    pub fn certify_with(&self, name: &str, issuer: &str, options: &str, extensions: &str) {
        self.write("extensions", extensions.as_bytes());
        let signing = if name == issuer {
            format!("-signkey {name}.key")
        } else {
            format!("-CA {issuer}.pem -CAkey {issuer}.key")
        };
        let serial = name.bytes().map(u32::from).sum::<u32>();
        self.openssl(&format!(
            "req -new -key {name}.key -subj /CN={name} -out csr"
        ));
        self.openssl(&format!(
            "x509 -req -in csr {signing} -set_serial {serial} {options} -extfile extensions -out {name}.pem"
        ));
    }

    /// Later `settings` override the usual ones.
    pub fn reply_to(&self, query: &[u8], settings: &str) -> Vec<u8> {
        self.write("query", query);
        self.write("tsa.cnf", format!("{SETTINGS}{settings}\n").as_bytes());
        self.openssl("ts -reply -config tsa.cnf -queryfile query")
    }

    pub fn reply(&self, settings: &str) -> Vec<u8> {
        self.reply_to(&request(DIGEST, NONCE).unwrap(), settings)
    }

    pub fn pem(&self, names: &[&str]) -> String {
        let read = |name| fs::read_to_string(self.0.path().join(format!("{name}.pem"))).unwrap();
        names.iter().map(read).collect()
    }

    pub fn der(&self, name: &str) -> Vec<u8> {
        self.openssl(&format!("x509 -in {name}.pem -outform DER"))
    }

    pub fn roots(&self, names: &[&str]) -> Roots {
        Roots::parse(self.pem(names).as_bytes()).unwrap()
    }

    pub fn verify(&self, token: &[u8]) -> Result<Stamp, TimestampError> {
        self.verify_under(&["root"], token)
    }

    pub fn verify_under(&self, roots: &[&str], token: &[u8]) -> Result<Stamp, TimestampError> {
        Token::parse(token)?.verify(DIGEST, &self.roots(roots))
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    pub fn openssl(&self, arguments: &str) -> Vec<u8> {
        let output = Command::new("openssl")
            .args(arguments.split_whitespace())
            .current_dir(self.0.path())
            .output()
            .expect("these tests need openssl on the PATH");
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "openssl {arguments}: {complaint}");
        output.stdout
    }
}
