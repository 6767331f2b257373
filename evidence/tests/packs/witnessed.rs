//! Packs under a witness policy. The operator holds every validator's key, and the witness signs whatever a test gives it.

use base64::{Engine, prelude::BASE64_STANDARD};
use pqcrypto_mldsa::mldsa44;
use pqcrypto_traits::sign::{DetachedSignature, PublicKey};
use serde_json::{Value, json};
use tenzro_audit::tree::{HashSource, MemoryTree};
use tenzro_evidence::{Cosigned, MAX_COSIGNED, Report, SingleProof, Verdict, Voucher};
use tenzro_forge::{
    Forge, START, assert_has,
    items::item,
    tampering::{changes, edited, pointers},
};
use tenzro_notes::{KeyKind, LogHead, NoteKey, NoteSigner, SignedHead};
use tenzro_primitives::{Digest, Height};
use tenzro_runtime::{Header, check::Item};
use tenzro_witness::PublicLog;

fn witness(number: u8) -> NoteSigner {
    NoteSigner::of_witness(&format!("w{number}"), &[number; 32]).unwrap()
}

/// It needs this many of the witnesses 1, 2 and 3.
fn policy(needed: usize) -> String {
    let lines = (1..=3).map(|number| format!("witness w{number} {}\n", witness(number).key));
    format!(
        "{}group all {needed} w1 w2 w3\nquorum all\n",
        lines.collect::<String>()
    )
}

fn log_of(forge: &Forge) -> std::sync::Arc<PublicLog> {
    PublicLog::new(forge.store.clone(), &forge.validators[0]).unwrap()
}

fn head_of(forge: &Forge) -> SignedHead {
    log_of(forge).head().unwrap().unwrap()
}

/// Witness N signs N minutes after the start.
fn signed_by(mut signed: SignedHead, numbers: &[u8]) -> SignedHead {
    for number in numbers {
        let time = START.plus_millis(u64::from(*number) * 60_000);
        signed
            .lines
            .push(witness(*number).cosign(&signed.head, time));
    }
    signed
}

/// For the latest block.
fn record(forge: &Forge, signed: &SignedHead) -> Cosigned {
    log_of(forge)
        .cosigned(forge.store.tip().height, signed)
        .unwrap()
}

fn with(pack: &Value, records: &[Cosigned]) -> Value {
    edited(pack, "/log", |log| {
        log.extend(records.iter().map(|record| json!({"cosigned": record})))
    })
}

fn under(forge: &Forge, pack: &Value, policy: &str) -> Report {
    forge.ask(pack, &json!({"witnessPolicy": policy}), None)
}

#[track_caller]
fn assert_refused(report: Report, cause: &str) {
    assert_eq!(report.verdict, Verdict::Failed);
    let check = report.checks.last().unwrap();
    assert_has(
        format!("{}: {}", <&str>::from(check.name), check.detail),
        &format!("witnesses: {cause}"),
    );
}

fn recorded() -> Forge {
    let mut forge = Forge::new();
    forge.epoch(2);
    forge
}

#[test]
fn a_pack_verifies_only_with_its_quorum_and_says_who_vouches_since_when() {
    let forge = recorded();
    let pack = with(
        &forge.pack(),
        &[record(&forge, &signed_by(head_of(&forge), &[1, 3]))],
    );
    for (needed, minutes) in [(1, 1), (2, 3)] {
        let vouching = under(&forge, &pack, &policy(needed)).vouching.unwrap();
        assert_eq!(
            (vouching.by, vouching.no_later_than),
            (
                Voucher::Witnesses,
                START.plus_millis(minutes * 60_000 + 999)
            )
        );
        assert_has(
            vouching.text,
            "These witnesses vouch for this history: w1, w3.",
        );
    }
    assert_refused(
        under(&forge, &pack, &policy(3)),
        "the policy's quorum does not hold: there is no cosignature of w2",
    );
    assert_refused(
        under(&forge, &forge.pack(), &policy(1)),
        "the policy's quorum",
    );
    assert_eq!(forge.verify(&pack).vouching.unwrap().by, Voucher::Committee);
    assert_eq!(
        under(&forge, &pack, "quorum none").vouching.unwrap().by,
        Voucher::Committee
    );
}

#[test]
fn a_validator_who_decides_alone_is_called_the_operator() {
    let mut forge = Forge::with(|genesis| genesis.committee.members[0].power = 7);
    forge.epoch(1);
    assert_has(forge.verify(&forge.pack()), "The operator alone vouches");
}

#[test]
fn witnesses_may_have_signed_different_later_heads_and_none_counts_twice() {
    let forge = recorded();
    let (pack, height) = (forge.pack(), forge.store.tip().height);
    let later = [1, 2, 1].map(|number| {
        forge.make_block(&[]);
        log_of(&forge)
            .cosigned(height, &signed_by(head_of(&forge), &[number, number]))
            .unwrap()
    });
    assert_eq!(
        under(&forge, &with(&pack, &later), &policy(2)).verdict,
        Verdict::Verified
    );
    assert_refused(
        under(&forge, &with(&pack, &later), &policy(3)),
        "the policy's quorum",
    );
    let many = vec![later[0].clone(); MAX_COSIGNED + 1];
    assert_eq!(
        under(&forge, &with(&pack, &many[1..]), &policy(1)).verdict,
        Verdict::Verified
    );
    assert_eq!(
        under(&forge, &with(&pack, &many), &policy(1)).verdict,
        Verdict::Failed
    );
}

#[test]
fn a_head_from_before_the_block_does_not_vouch_for_it() {
    let mut forge = recorded();
    let old = signed_by(head_of(&forge), &[1]).to_string();
    forge.epoch(1);
    let stale = Cosigned {
        head: old,
        ..record(&forge, &head_of(&forge))
    };
    assert_refused(
        under(&forge, &with(&forge.pack(), &[stale]), &policy(1)),
        "the block is of another history",
    );
}

#[test]
fn a_second_history_passes_neither_with_the_first_ones_cosignature_nor_grafted_onto_its_log() {
    let first = recorded();
    let mut second = first.rebuilt();
    second.epoch(1);
    let own = record(&second, &head_of(&second));
    let pack = second.pack();
    assert_eq!(second.verify(&pack).verdict, Verdict::Verified);

    let borrowed = record(&first, &signed_by(head_of(&first), &[1]));
    let with_own_history = Cosigned {
        history: own.history.clone(),
        ..borrowed.clone()
    };
    assert_refused(under(&second, &with(&pack, &[borrowed]), &policy(1)), "");
    assert_refused(
        under(&second, &with(&pack, &[with_own_history]), &policy(1)),
        "the block is of another history",
    );

    // An honest witness signs this, since it extends what it has seen.
    let leaves = (0..=first.store.tip().height.0)
        .map(|position| first.store.block_log.leaf(position).unwrap().unwrap());
    let tree: MemoryTree = leaves
        .chain([second.store.tip().hash(&second.store.chain())])
        .collect();
    let mut grafted = head_of(&first);
    let path = tree
        .consistency_path(grafted.head.size, tree.head().size)
        .unwrap();
    (grafted.head.size, grafted.head.root) = (tree.head().size, tree.head().root);
    let grafted = Cosigned {
        head: signed_by(grafted, &[1]).to_string(),
        path,
        ..own
    };
    assert_refused(
        under(&second, &with(&pack, &[grafted]), &policy(1)),
        "the block is of another history",
    );
}

#[test]
fn a_head_under_another_name_or_with_further_lines_is_not_of_this_log() {
    let forge = recorded();
    let honest = head_of(&forge);
    for head in [
        LogHead {
            origin: format!("tenzro/{}", Digest::ZERO),
            ..honest.head.clone()
        },
        LogHead {
            extension: "more\n".into(),
            ..honest.head.clone()
        },
    ] {
        let signed = signed_by(
            SignedHead {
                head,
                lines: Vec::new(),
            },
            &[1],
        );
        assert_refused(
            under(
                &forge,
                &with(&forge.pack(), &[record(&forge, &signed)]),
                &policy(1),
            ),
            "the cosigned checkpoint is not of this chain's log",
        );
    }
}

#[test]
fn a_line_of_a_listed_witness_has_to_hold_even_if_the_quorum_does_without_it() {
    let forge = recorded();
    let mut signed = signed_by(head_of(&forge), &[1]);
    let other = LogHead {
        size: 99,
        ..signed.head.clone()
    };
    let pack_with = |signed: &SignedHead| with(&forge.pack(), &[record(&forge, signed)]);
    signed.lines.push(witness(9).cosign(&other, START));
    assert_eq!(
        under(&forge, &pack_with(&signed), &policy(1)).verdict,
        Verdict::Verified
    );
    signed.lines.push(witness(2).cosign(&other, START));
    assert_refused(
        under(&forge, &pack_with(&signed), &policy(1)),
        "the signature of w2 does not hold",
    );
}

#[test]
fn a_policy_that_lists_logs_needs_the_line_of_one() {
    let forge = recorded();
    let pack = with(
        &forge.pack(),
        &[record(&forge, &signed_by(head_of(&forge), &[1]))],
    );
    let listing = |key: &NoteKey| under(&forge, &pack, &format!("log {key}\n{}", policy(1)));
    assert_eq!(listing(log_of(&forge).key()).verdict, Verdict::Verified);
    let stranger = NoteSigner::of_log(log_of(&forge).key().name(), &[7; 32]).unwrap();
    assert_refused(listing(&stranger.key), "no log key of the policy");
}

#[test]
fn a_witness_may_sign_with_ml_dsa_44() {
    let forge = recorded();
    let (public, secret) = mldsa44::keypair();
    let key = NoteKey::new("pq", KeyKind::MlDsaWitness, public.as_bytes())
        .unwrap()
        .to_string();
    let signed = head_of(&forge);
    let LogHead {
        origin, size, root, ..
    } = &signed.head;
    let seconds = 1_800_000_000_u64;
    let message = [
        b"subtree/v1\n\0\x02pq".as_slice(),
        &seconds.to_be_bytes(),
        &[origin.len() as u8],
        origin.as_bytes(),
        &[0; 8],
        &size.to_be_bytes(),
        root.as_bytes(),
    ];
    let signature = mldsa44::detached_sign(&message.concat(), &secret);
    let id = const_hex::decode(key.split('+').nth(1).unwrap()).unwrap();
    for (claimed, verdict) in [(seconds, Verdict::Verified), (seconds - 1, Verdict::Failed)] {
        let line = BASE64_STANDARD
            .encode([&id, claimed.to_be_bytes().as_slice(), signature.as_bytes()].concat());
        let cosigned = Cosigned {
            head: format!("{signed}\u{2014} pq {line}\n"),
            ..record(&forge, &signed)
        };
        let pack = with(&forge.pack(), &[cosigned]);
        assert_eq!(
            under(&forge, &pack, &format!("witness pq {key}\nquorum pq")).verdict,
            verdict
        );
    }
}

#[test]
fn no_member_of_a_cosigned_record_goes_unchecked() {
    let forge = recorded();
    let (pack, height) = (forge.pack(), forge.store.tip().height);
    (0..3).for_each(|_| forge.make_block(&[]));
    let unsigned = SignedHead {
        lines: Vec::new(),
        ..head_of(&forge)
    };
    let honest = json!(
        log_of(&forge)
            .cosigned(height, &signed_by(unsigned, &[1]))
            .unwrap()
    );
    let verdict = |record: &Value| {
        let pack = edited(&pack, "/log", |log| log.push(json!({"cosigned": record})));
        under(&forge, &pack, &policy(1)).verdict
    };
    assert_eq!(verdict(&honest), Verdict::Verified);
    let mut all = Vec::new();
    pointers(&honest, String::new(), &mut all);
    for pointer in all {
        for change in changes(honest.pointer(&pointer).unwrap()) {
            let mut changed = honest.clone();
            *changed.pointer_mut(&pointer).unwrap() = change;
            assert_eq!(verdict(&changed), Verdict::Failed, "{changed}");
        }
    }
    let early = edited(&pack, "/log", |log| {
        log.insert(0, json!({"cosigned": honest}))
    });
    assert_eq!(under(&forge, &early, &policy(1)).verdict, Verdict::Failed);
}

#[test]
fn a_block_whose_history_does_not_fit_its_height_is_refused() {
    let forge = recorded();
    let mut pack = with(
        &forge.pack(),
        &[record(&forge, &signed_by(head_of(&forge), &[1]))],
    );
    let header = Header {
        height: Height(255),
        ..forge.store.tip()
    };
    pack["chain"]["certificate"] = json!(forge.certify(&header, &forge.committee()));
    pack["chain"]["header"] = json!(header);
    assert_refused(
        under(&forge, &pack, &policy(1)),
        "the block's history does not fit",
    );
}

#[test]
fn the_proof_of_one_entry_is_held_to_the_same_policy() {
    let forge = recorded();
    forge.pack();
    let audit = item(&forge, 1);
    let proof_with = |cosigned| {
        let proof = forge
            .reply(&[Item::Audit(Box::new(audit.clone()))])
            .proof
            .unwrap();
        json!(SingleProof::new(
            proof.chain,
            proof.state,
            audit.clone(),
            cosigned
        ))
    };
    let cosigned = proof_with(vec![record(&forge, &signed_by(head_of(&forge), &[2]))]);
    assert_eq!(
        under(&forge, &cosigned, &policy(1))
            .vouching
            .unwrap()
            .witnesses,
        ["w2"]
    );
    assert_refused(under(&forge, &cosigned, &policy(2)), "the policy's quorum");
    assert_refused(
        under(&forge, &proof_with(Vec::new()), &policy(1)),
        "the policy's quorum",
    );
}
