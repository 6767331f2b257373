//! Identities in a TPM and in a PKCS#11 token.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, sync::Arc, time::SystemTime};

use serde_json::{Value, json};
use tempfile::TempDir;
use tenzro_genesis::TpmRoot;
use tenzro_identity::{Challenge, Location, MachineSigner, SoftwareKey};
use tenzro_primitives::{ChainIdentity, Digest, IdentityLevel};
use tenzro_runtime::{Claim, Enrolment, EnrolmentError, TpmEvidence, TpmFault};

use crate::harness::*;

const CHAIN: ChainIdentity = ChainIdentity {
    chain_id: 7,
    genesis_hash: Digest::ZERO,
};

struct Applicant {
    tpm: Swtpm,
    home: TempDir,
    signer: Arc<dyn MachineSigner>,
    evidence: Value,
}

fn der(home: &Path, pem: &Path) -> Vec<u8> {
    outside(
        home,
        &format!(
            "openssl x509 -in {} -outform der -out certificate.der",
            pem.display()
        ),
    );
    fs::read(home.join("certificate.der")).unwrap()
}

fn level(
    signer: &dyn MachineSigner,
    evidence: &Value,
    chain: &ChainIdentity,
    roots: &[TpmRoot],
) -> Result<IdentityLevel, EnrolmentError> {
    let key = signer.key();
    let claim = Claim::Tpm(serde_json::from_value(evidence.clone()).unwrap());
    Enrolment {
        signature: signer.sign(&claim.statement(chain, &key)).unwrap(),
        key,
        claim,
    }
    .level(chain, roots, SystemTime::now().into())
}

impl Applicant {
    async fn new() -> Self {
        let tpm = Swtpm::start().await;
        let home = TempDir::new().unwrap();
        let signer = tpm
            .identity
            .parse::<Location>()
            .unwrap()
            .open(home.path(), vec![der(home.path(), &tpm.intermediate())])
            .unwrap();
        let evidence = json!(signer.claim(&CHAIN, true).unwrap())["tpm"].take();
        Self {
            tpm,
            home,
            signer,
            evidence,
        }
    }

    fn root(&self, emulated: bool) -> TpmRoot {
        TpmRoot {
            certificate: der(self.home.path(), &self.tpm.root()),
            emulated,
        }
    }

    fn with(&self, member: &str, value: Value) -> Value {
        let mut evidence = self.evidence.clone();
        evidence[member] = value;
        evidence
    }

    fn flipped(&self, member: &str, byte: usize, bits: u8) -> Value {
        let mut bytes = const_hex::decode(self.evidence[member].as_str().unwrap()).unwrap();
        bytes[byte] ^= bits;
        self.with(member, json!(const_hex::encode(bytes)))
    }

    /// The same endorsement key, certified as a maker of chips would, with that maker's root.
    fn recertified(&self, usage: &str) -> (Value, TpmRoot) {
        let home = self.home.path();
        let evidence = serde_json::from_value::<TpmEvidence>(self.evidence.clone()).unwrap();
        fs::write(
            home.join("endorsement.der"),
            evidence.endorsement_key().unwrap(),
        )
        .unwrap();
        fs::write(home.join("extensions"), usage).unwrap();
        outside(
            home,
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=maker -keyout maker.key -out maker.pem",
        );
        outside(
            home,
            "openssl x509 -new -subj /CN=chip -force_pubkey endorsement.der -CA maker.pem -CAkey maker.key -extfile extensions -out chip.pem",
        );
        let chip = const_hex::encode(der(home, Path::new("chip.pem")));
        (
            self.with("certificates", json!([chip])),
            TpmRoot {
                certificate: der(home, Path::new("maker.pem")),
                emulated: false,
            },
        )
    }
}

#[tokio::test]
async fn the_chain_checks_each_thing_that_bytes_can_show_of_a_tpm() {
    let applicant = Applicant::new().await;
    let other = Applicant::new().await;
    let signer = &*applicant.signer;
    let roots = [applicant.root(true)];
    assert_eq!(
        level(signer, &applicant.evidence, &CHAIN, &roots),
        Ok(IdentityLevel::Emulated)
    );
    assert_eq!(
        level(
            signer,
            &applicant.evidence,
            &CHAIN,
            &[applicant.root(false)]
        ),
        Ok(IdentityLevel::Emulated)
    );
    let (of_a_chip, maker) = applicant.recertified("extendedKeyUsage = 2.23.133.8.1");
    assert_eq!(
        level(signer, &of_a_chip, &CHAIN, std::slice::from_ref(&maker)),
        Ok(IdentityLevel::Attested)
    );
    assert_eq!(
        level(
            signer,
            &of_a_chip,
            &CHAIN,
            &[TpmRoot {
                emulated: true,
                ..maker
            }]
        ),
        Ok(IdentityLevel::Emulated)
    );
    let (of_no_usage, maker) = applicant.recertified("keyUsage = keyEncipherment");
    assert_eq!(
        level(signer, &of_no_usage, &CHAIN, &[maker]),
        Err(TpmFault::NotEndorsement.into())
    );

    // The attributes are bytes 4 to 7 of a public area.
    let mut broken = vec![
        (
            applicant.with("certificates", json!([])),
            TpmFault::Certificate,
        ),
        (
            applicant.with(
                "certificates",
                json!([applicant.evidence["certificates"][0]]),
            ),
            TpmFault::Untrusted,
        ),
        (other.evidence.clone(), TpmFault::Untrusted),
        (
            applicant.flipped("attestation_key", 5, 1),
            TpmFault::AttestationKey,
        ),
        (
            applicant.flipped("attestation_key", 5, 2),
            TpmFault::AttestationKey,
        ),
        (
            applicant.with("identity_key", other.evidence["identity_key"].clone()),
            TpmFault::AnotherKey,
        ),
        (
            applicant.flipped("certification", 50, 1),
            TpmFault::Signature,
        ),
        (
            applicant.flipped("identity_key", 6, 4),
            TpmFault::Certification,
        ),
    ];
    for resident in [1 << 1, 1 << 4, 1 << 5] {
        broken.push((
            applicant.flipped("attestation_key", 7, resident),
            TpmFault::AttestationKey,
        ));
        broken.push((
            applicant.flipped("identity_key", 7, resident),
            TpmFault::IdentityKey,
        ));
    }
    for (evidence, fault) in broken {
        assert_eq!(level(signer, &evidence, &CHAIN, &roots), Err(fault.into()));
    }
    assert_eq!(
        level(
            signer,
            &applicant.evidence,
            &ChainIdentity {
                chain_id: 8,
                ..CHAIN
            },
            &roots
        ),
        Err(TpmFault::Certification.into())
    );
    let borrower = SoftwareKey::load_or_create(&applicant.home.path().join("borrower")).unwrap();
    assert_eq!(
        level(&borrower, &applicant.evidence, &CHAIN, &roots),
        Err(TpmFault::AnotherKey.into())
    );
}

#[tokio::test]
async fn only_the_challenge_shows_up_a_borrowed_endorsement_certificate() {
    let honest = Applicant::new().await;
    let impostor = Applicant::new().await;
    let borrowed = impostor.with("certificates", honest.evidence["certificates"].clone());
    assert_eq!(
        level(&*impostor.signer, &borrowed, &CHAIN, &[honest.root(true)]),
        Ok(IdentityLevel::Emulated)
    );
    let passes = |evidence: &Value, answerer: &Applicant| {
        let (challenge, expected) =
            Challenge::new(&serde_json::from_value(evidence.clone()).unwrap()).unwrap();
        answerer
            .signer
            .answer(&challenge)
            .is_ok_and(|answer| answer == expected)
    };
    assert_eq!(
        [
            passes(&borrowed, &impostor),
            passes(&borrowed, &honest),
            passes(&honest.evidence, &honest)
        ],
        [false, false, true]
    );
}

#[tokio::test]
async fn a_node_that_is_set_up_on_a_tpm_keeps_its_did_and_records_while_the_tpm_is_away() {
    let tpm = Swtpm::start().await;
    assert_eq!(Node::init(&tpm.options()).banner["identity"], "declared");
    let without_intermediate = format!(
        "init --identity {} --tpm-root {}",
        tpm.identity,
        tpm.root().display()
    );
    assert_has(
        Node::new().error(&without_intermediate),
        "leads to no TPM root",
    );

    let mut node = Node::init(&format!(
        "{} --emulated-tpm-root {} --recording-levels emulated",
        tpm.options(),
        tpm.root().display()
    ));
    let did = node.did().to_owned();
    for _ in 0..2 {
        node.restart();
        assert_eq!(
            (node.did(), &node.banner["identity"]),
            (&*did, &json!("emulated"))
        );
        node.json("identity rotate-key");
    }
    assert_eq!(
        node.json("identity show")["registration"]["vouched_by"],
        json!([node.banner["validator"]])
    );
    drop(tpm);
    assert_has(
        node.error("identity rotate-key"),
        "the TPM: it cannot be reached",
    );
    let agent = node.agent("a", "*");
    node.mcp(&agent).call("echo", json!({})).await;
    assert_eq!(
        (
            &node.entries(&agent).await[0]["identity"],
            &node.verified(&agent)["tool_calls"]
        ),
        (&json!("emulated"), &json!(1))
    );
}

#[tokio::test]
async fn a_key_in_a_token_is_declared_and_outlives_a_restart() {
    let node = Node::new();
    fs::create_dir(node.path("tokens")).unwrap();
    fs::write(
        node.path("softhsm.conf"),
        format!("directories.tokendir = {}\n", node.path("tokens").display()),
    )
    .unwrap();
    outside(
        &node.path(""),
        "softhsm2-util --init-token --free --label ours --pin 4711 --so-pin 0815",
    );
    let uri = "pkcs11:token=ours;object=node%201?module-path=/usr/lib/softhsm/libsofthsm2.so&pin-source=file:pin";
    let start = format!("node --dev --listen 127.0.0.1:0 --identity {uri}");
    fs::write(node.path("pin"), "1234").unwrap();
    assert_has(node.error(&start), "chmod 600");
    fs::set_permissions(node.path("pin"), PermissionsExt::from_mode(0o600)).unwrap();
    assert_has(node.error(&start), "PIN is incorrect");
    fs::write(node.path("pin"), "4711\r\n").unwrap();

    let mut node = node.with(&format!("--identity {uri}")).started();
    let agent = node.agent("a", "*");
    node.restart();
    node.json("identity rotate-key");
    node.mcp(&agent).call("echo", json!({})).await;
    assert_has(
        &node.verified(&agent)["rests_on"],
        "declared to be in hardware, which nothing shows",
    );
    assert!(!node.path("data/keys/identity.key").exists());
}
