//! What the report says of a pack that verifies. It may claim no more than the checks have shown.

use std::{fs, process::Command};

use serde_json::{Value, json};
use tenzro_audit::*;
use tenzro_evidence::{DisclosedCall, Disclosure};
use tenzro_forge::{Forge, assert_has};
use tenzro_identity::MachineSigner;
use tenzro_primitives::Digest;

/// `name` says by its ending which kind of file to write.
fn report(forge: &Forge, name: &str, disclosures: &[Value], options: &[&str]) -> String {
    let directory = tempfile::tempdir().unwrap();
    let write = |name: &str, content: &Value| {
        fs::write(directory.path().join(name), content.to_string()).unwrap()
    };
    write("pack.json", &forge.pack());
    write("anchor.json", &json!(forge.store.anchor()));
    let mut command = Command::new(env!("CARGO_BIN_EXE_tenzro-verify"));
    command
        .current_dir(&directory)
        .args([
            "report",
            "--file",
            "pack.json",
            "--anchor",
            "anchor.json",
            "--out",
            name,
        ])
        .args(options);
    for (number, disclosure) in disclosures.iter().enumerate() {
        write(&number.to_string(), disclosure);
        command.args(["--disclosure", &number.to_string()]);
    }
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    fs::read_to_string(directory.path().join(name)).unwrap()
}

#[test]
fn a_ruling_that_its_approver_has_not_signed_is_not_shown_as_theirs() {
    for is_genuine in [true, false] {
        let mut forge = Forge::new();
        forge.record(|_, call| {
            (call.outcome, call.completion, call.result_digest) = (Outcome::HELD, None, None)
        });
        let held = forge.log[0].hash;
        let ruling = Ruling {
            held,
            approver: forge.root.did(),
            granted: true,
            expires_at: forge.time_of(0).plus_millis(60_000),
        };
        let signer = if is_genuine { &forge.root } else { &forge.node };
        let signature = signer
            .sign_as_root(&forge.store.chain().statement(&ruling))
            .unwrap();
        forge.record_event(Event::Approval(Box::new(Approval { ruling, signature })));
        forge.record_event(Event::Grant(Grant { held }));
        forge.record(|_, call| call.approval = Some(held.to_string()));
        forge.commit_log();
        assert_eq!(
            report(&forge, "report.html", &[], &[]).contains("granted by its root"),
            is_genuine
        );
    }
}

#[test]
fn what_a_client_only_reports_is_marked_with_or_without_a_result() {
    let mut forge = Forge::new();
    forge.record_hidden(None, |_, call| {
        (call.surface, call.result_digest) = (Surface::Client, None)
    });
    forge.record_hidden(None, |_, call| {
        (call.surface, call.inputs_digest) = (Surface::Client, Some(Digest::ZERO))
    });
    forge.commit_log();
    let page = report(&forge, "report.html", &[], &[]);
    assert_has(&page, "done, as the client reports");
    assert_has(&page, "done with other arguments than were allowed");
}

#[test]
fn two_disclosures_of_one_call_add_up() {
    let mut forge = Forge::new();
    forge.record_hidden(None, |_, _| {});
    forge.commit_log();
    let disclosures = [Part::Person, Part::Arguments].map(|wanted| {
        let mut call = DisclosedCall::of(&forge.log[0]);
        call.parts.retain(|part, _| *part == wanted);
        json!(Disclosure::new(vec![call]))
    });
    assert_has(
        report(&forge, "calls.csv", &disclosures, &["--person", "7"]),
        "read_file",
    );
}
