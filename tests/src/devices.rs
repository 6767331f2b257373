//! Devices and their readings.

use std::fs;

use serde_json::{Value, json};
use tenzro_forge::{Forge, Meter};
use tenzro_identity::MachineSigner;
use tenzro_primitives::*;
use tenzro_runtime::{check::Item, *};

use crate::harness::*;

fn reason(forge: &Forge, reading: &Reading) -> String {
    forge
        .check(Item::SensorData(reading.clone()))
        .reason
        .unwrap_or("holds".into())
}

/// Makes a device in a data directory of that name, and has the node's root register it.
pub fn registered(node: &Node, name: &str, options: &str) -> Value {
    let owner = node.json("account")["root_did"].take();
    let request = node.json(
        format!(
            "device create --data-dir {name} --owner {} {options}",
            owner.as_str().unwrap()
        )
        .trim(),
    );
    fs::write(node.path("request.json"), request.to_string()).unwrap();
    node.json("device register request.json")
}

#[test]
fn a_reading_holds_only_as_its_registered_device_signed_it_and_until_that_is_revoked() {
    for scheme in [Scheme::Classical, Scheme::Hybrid] {
        let forge = Forge::new();
        let meter = Meter::new(1, scheme);
        let other = Meter::registered(&forge, &forge.root, 2);
        let reading = meter.reading(&forge, forge.clock.now());
        assert_has(reason(&forge, &reading), "not registered");
        forge
            .submit(&forge.root, meter.request(&forge, forge.root.did()))
            .unwrap();
        assert_eq!(reason(&forge, &reading), "holds");

        let resigned = |bytes: Vec<u8>| Reading {
            signature: DeviceSignature(bytes),
            ..reading.clone()
        };
        let bytes = &reading.signature.0;
        let flipped = |place: usize| {
            resigned(
                bytes
                    .iter()
                    .enumerate()
                    .map(|(index, byte)| byte ^ u8::from(index == place))
                    .collect(),
            )
        };
        for changed in [
            Reading {
                payload_digest: Digest::ZERO,
                ..reading.clone()
            },
            Reading {
                measured_at_ms: reading.measured_at_ms + 1,
                ..reading.clone()
            },
            Reading {
                device_did: other.did(),
                ..reading.clone()
            },
            resigned(other.sign(&reading.statement(&forge.store.chain())).0),
            meter.reading(
                &Forge::with(|genesis| genesis.chain_id = 8),
                forge.clock.now(),
            ),
            resigned(bytes[..if scheme == Scheme::Hybrid { 64 } else { 63 }].into()),
            resigned([bytes, &[0][..]].concat()),
            flipped(0),
            flipped(bytes.len() / 2),
        ] {
            assert_has(reason(&forge, &changed), "did not sign");
        }

        assert_eq!(
            forge.submit(&forge.node, Action::RevokeDevice(meter.did())),
            Err(TransactionError::NoDeviceToRevoke)
        );
        assert!(
            forge
                .submit(&forge.root, Action::RevokeDevice(meter.did()))
                .unwrap()
                .free
        );
        assert_eq!(
            forge.submit(&forge.root, Action::RevokeDevice(meter.did())),
            Err(TransactionError::NoDeviceToRevoke)
        );
        assert_has(reason(&forge, &reading), "revoked");
        assert_has(
            forge
                .submit(
                    &forge.root,
                    Meter::new(1, Scheme::Hybrid).request(&forge, forge.root.did()),
                )
                .unwrap_err(),
            "registered already",
        );
        forge.submit(&forge.root, Action::RevokeRoot).unwrap();
        assert_has(
            reason(&forge, &other.reading(&forge, forge.clock.now())),
            "revoked",
        );
    }
}

#[test]
fn nobody_registers_a_device_without_its_consent() {
    let forge = Forge::new();
    let meter = Meter::new(1, Scheme::Classical);
    let Action::RegisterDevice(request) = meter.request(&forge, forge.node.did()) else {
        unreachable!()
    };
    let stolen = DeviceRequest {
        device: DeviceClaim {
            owner: forge.root.did(),
            ..request.device.clone()
        },
        ..*request.clone()
    };
    for request in [request, Box::new(stolen)] {
        assert_eq!(
            forge.submit(&forge.root, Action::RegisterDevice(request)),
            Err(TransactionError::DeviceConsent)
        );
    }
}

#[test]
fn a_key_that_is_declared_stolen_as_a_nodes_signs_no_reading() {
    let forge = Forge::new();
    let MachineKey::P256(point) = forge.other_node.key();
    let chain = forge.store.chain();
    let sign = |statement| DeviceSignature(forge.other_node.sign(&statement).unwrap().0.into());
    let device = DeviceClaim {
        key: DeviceKey {
            classical: ClassicalKey::P256(point),
            ml_dsa_65: Vec::new(),
        },
        owner: forge.root.did(),
        in_hardware: true,
    };
    let mut reading = Reading {
        device_did: device.key.did(),
        payload_digest: Digest::ZERO,
        measured_at_ms: 1,
        signature: sign(chain.statement(&device)),
    };
    forge
        .submit(
            &forge.root,
            Action::RegisterDevice(Box::new(DeviceRequest {
                signature: reading.signature.clone(),
                device,
            })),
        )
        .unwrap();
    assert_has(reason(&forge, &reading), "did not sign");
    reading.signature = sign(reading.statement(&chain));
    assert_eq!(
        json!(forge.check(Item::SensorData(reading.clone())))["facts"]["identity"],
        "software"
    );
    forge.decide(Change::RetireNode {
        node: forge.other_node.did(),
        compromised_since: Some(Height(1)),
    });
    assert_has(reason(&forge, &reading), "compromised");
}

#[tokio::test]
async fn a_command_signs_readings_with_a_tpm_whose_level_is_that_of_its_enrolment() {
    let tpm = Swtpm::start().await;
    let node = Node::init(&format!(
        "{} --emulated-tpm-root {}",
        tpm.options(),
        tpm.root().display()
    ))
    .started();
    node.until_recording().await;
    let in_tpm = format!("--identity {}", tpm.identity);
    for (name, options, level) in [
        ("data", in_tpm.clone(), "emulated"),
        ("meter", in_tpm + " --hybrid", "declared"),
        ("soft", "--identity ed25519".into(), "software"),
    ] {
        let device = registered(&node, name, &options);
        let item = node.json(&format!(
            "device sign mcp.json --at 2026-03-01T01:00:00+01:00 --data-dir {name} --rpc nowhere"
        ));
        fs::write(node.path("reading.json"), item.to_string()).unwrap();
        let facts =
            node.json("agent audit evidence check --items reading.json")["items"][0]["facts"]
                .take();
        assert_eq!(
            json!([
                device["identity"],
                facts["identity"],
                facts["measured_at_ms"],
                facts["payload_digest"]
            ]),
            json!([
                level,
                level,
                1_772_323_200_000_u64,
                Digest::of(&fs::read(node.path("mcp.json")).unwrap())
            ])
        );
        node.json(&format!(
            "device revoke {}",
            device["device_did"].as_str().unwrap()
        ));
        assert_eq!(
            node.run("agent audit evidence check --items reading.json")
                .status
                .code(),
            Some(1)
        );
    }
    assert_has(
        node.error("device create --hybrid"),
        "another device's already",
    );
}
