//! The checks of a signed package, each broken by itself, by someone who may even hold the key.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json, value::to_raw_value};
use tenzro_audit::ChainRecord;
use tenzro_evidence::{Package, PackageCover, PackageRequest, Sha256Name, Verdict, verify_package};
use tenzro_identity::{SecretFile, SecretKind};
use tenzro_primitives::{Did, DidKind, Digest, Timestamp, digest_without};

use crate::harness::*;

/// A package of five records, with the key that signed it.
async fn exported() -> (Node, Value, SigningKey) {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    let api = node.api();
    node.fill(&agent, 4).await;
    api.pin(&node).await;
    let secret = SecretFile::new(&node.path("data/keys/package.key"), SecretKind::Ed25519)
        .read_or_draw()
        .unwrap();
    let package = serde_json::from_slice(&api.package(json!({})).await.1).unwrap();
    (node, package, SigningKey::from_bytes(&secret))
}

fn signed(mut package: Value, key: &SigningKey) -> Value {
    let hash = digest_without(
        &to_raw_value(&package).unwrap(),
        &["signature", "timestamp_proof"],
    )
    .unwrap();
    package["signature"]["package_hash"] = json!(Sha256Name(hash));
    package["signature"]["value"] =
        json!(BASE64_STANDARD.encode(key.sign(hash.as_bytes()).to_bytes()));
    package
}

/// With a count, a root and a signature that fit these records.
fn rebuilt(package: &Value, key: &SigningKey, edit: impl FnOnce(&mut Vec<ChainRecord>)) -> Value {
    let mut records = serde_json::from_str(
        tenzro_primitives::canonical_json(&to_raw_value(&package["records"]).unwrap())
            .unwrap()
            .get(),
    )
    .unwrap();
    edit(&mut records);
    let scope = json!({"tenant_id": Did::new(DidKind::Machine, Digest::ZERO), "from": Timestamp::default(), "to": Timestamp::default(), "sequence_id": null});
    let cover = PackageCover {
        package_id: "epkg_1".into(),
        purpose: "p".into(),
        scope: serde_json::from_value(scope).unwrap(),
        gaps: Vec::new(),
        chain_intact: true,
    };
    json!(Package::sign(cover, records, key).unwrap())
}

#[tokio::test]
async fn each_check_refuses_what_only_it_can_see() {
    let (node, package, key) = exported().await;
    let with = |pointer: &str, value: Value| {
        let mut package = package.clone();
        *package.pointer_mut(pointer).unwrap() = value;
        package
    };
    let stranger = SigningKey::from_bytes(&[1; 32]);
    let zero = json!(Sha256Name(Digest::ZERO));
    let smuggled = |records: &mut Vec<ChainRecord>| {
        records[4].action = "a\ninput_hash:b".into();
        records[4].chain_hash = records[4].hash().to_string();
    };
    for (failed, changed) in [
        ("", rebuilt(&package, &key, |_| {})),
        ("format", signed(with("/record_count", json!(6)), &key)),
        (
            "format",
            signed(with("/records/0/created_at", json!("2026-01-01")), &key),
        ),
        ("format", with("/signature", json!(null))),
        (
            "format",
            with(
                "/timestamp_proof",
                json!({"type": "rfc3161", "token": "", "note": "approved"}),
            ),
        ),
        ("signer", rebuilt(&package, &stranger, |_| {})),
        (
            "signer",
            with("/signature/public_key_fingerprint", zero.clone()),
        ),
        ("signature", signed(package.clone(), &stranger)),
        ("signature", with("/purpose", json!("another"))),
        ("signature", with("/signature/package_hash", zero)),
        ("signature", with("/signature/algorithm", json!("none"))),
        (
            "record-hashes",
            signed(
                with("/records/2/context_summary/severity", json!("warning")),
                &key,
            ),
        ),
        ("record-hashes", rebuilt(&package, &key, smuggled)),
        (
            "chain-links",
            rebuilt(&package, &key, |records| drop(records.remove(2))),
        ),
        (
            "chain-links",
            rebuilt(&package, &key, |records| records.swap(1, 2)),
        ),
        (
            "chain-links",
            rebuilt(&package, &key, |records| records.push(records[4].clone())),
        ),
        (
            "merkle-root",
            signed(with("/merkle_root", json!(Digest::ZERO)), &key),
        ),
        (
            "chain-intact",
            signed(with("/chain_intact", json!(false)), &key),
        ),
    ] {
        assert_eq!(
            node.failures(changed.to_string()).join(" "),
            failed,
            "{changed}"
        );
    }
    let repeated = package
        .to_string()
        .replacen('{', r#"{"purpose":"another","#, 1);
    assert_eq!(node.failures(repeated), ["format"]);
}

#[tokio::test]
async fn no_package_verifies_with_any_value_changed_or_dropped() {
    let (_node, package, key) = exported().await;
    let request = PackageRequest::new(vec![Sha256Name::of(key.verifying_key().as_bytes())]);
    let verifies = |package: &Value| {
        verify_package(&package.to_string(), &request)
            .is_ok_and(|report| report.verdict == Verdict::Verified)
    };
    assert!(verifies(&package));
    let mut spared = Vec::new();
    for parent in ["", "/signature", "/records/3", "/records/3/context_summary"] {
        for (name, value) in package.pointer(parent).unwrap().as_object().unwrap() {
            let mut changed = package.clone();
            let mut dropped = package.clone();
            changed.pointer_mut(parent).unwrap()[name] = value
                .as_str()
                .map_or(json!(7), |text| json!(format!("{text}0")));
            dropped
                .pointer_mut(parent)
                .unwrap()
                .as_object_mut()
                .unwrap()
                .remove(name);
            spared.extend((verifies(&changed) || verifies(&dropped)).then_some(name.as_str()));
        }
    }
    assert_eq!(
        spared,
        ["timestamp_proof", "algorithm"],
        "a package may have no token, and there is one algorithm"
    );
}

#[tokio::test]
async fn the_auditor_pins_a_key_and_a_hash_in_any_spelling_and_gets_nothing_without_a_key() {
    let (node, package, key) = exported().await;
    let pretty = serde_json::to_string_pretty(&package).unwrap();
    assert_eq!(
        node.failures(format!("\u{feff}{}\r\n", pretty.replace('\n', "\r\n"))),
        [""; 0]
    );
    let hash = package["signature"]["package_hash"].as_str().unwrap();
    let fingerprint = package["signature"]["public_key_fingerprint"]
        .as_str()
        .unwrap();
    fs::write(
        node.path("key.txt"),
        format!(
            "{}\r\n",
            package["signature"]["public_key"].as_str().unwrap()
        ),
    )
    .unwrap();
    fs::write(node.path("old.pub"), [9; 32]).unwrap();
    for options in [
        format!(
            "--fingerprint {} --expect-hash {}",
            fingerprint.to_uppercase(),
            &hash[7..]
        ),
        "--pubkey old.pub --pubkey key.txt".into(),
    ] {
        let (code, report) = node.run_verifier(&format!("package.json {options}"));
        assert_eq!((code, &report["package_hash"]), (0, &json!(hash)));
        assert_has(
            &report["summary"],
            "rests on the operator's key, while a pack rests on the chain",
        );
    }
    let (code, report) = node.run_verifier(&format!(
        "package.json --pubkey node.pub --expect-hash {fingerprint}"
    ));
    assert_eq!(
        (code, failed_checks(&report)),
        (1, vec!["expected-hash".into()])
    );

    let mut newer = package.clone();
    newer["version"] = json!(3);
    fs::write(node.path("newer.json"), signed(newer, &key).to_string()).unwrap();
    for (line, cause) in [
        ("package.json".to_owned(), "--pubkey or --fingerprint"),
        (
            format!("package.json --expect-hash {hash}"),
            "--pubkey or --fingerprint",
        ),
        (
            format!("package.json {}", node.anchor_flags()),
            "A signed package takes --pubkey",
        ),
        (
            "package.json --pubkey mcp.json".into(),
            "not an Ed25519 key",
        ),
        (
            "package.json --pubkey node.pub --from 2026-01-01".into(),
            "cannot be used with",
        ),
        (
            "package.json --pubkey node.pub --disclosure absent.json".into(),
            "cannot be used with",
        ),
        (
            "data/genesis.json --pubkey node.pub".into(),
            "not a signed package",
        ),
        (
            "newer.json --pubkey node.pub".into(),
            "format 3 is unsupported",
        ),
    ] {
        let (code, error) = node.run_verifier(&line);
        assert_eq!(code, 2, "{line}");
        assert_has(error, cause);
    }
}
