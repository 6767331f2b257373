//! Payments: an agent's limits, settlements, and a pack's list of them.

use std::time::Duration;

use serde_json::{Value, json};
use tenzro_evidence::Verdict;
use tenzro_forge::{
    Forge,
    payments::{as_agent, let_spend, payment, signed_for_agent},
    tampering::{assert_no_change_verifies, edited},
};
use tenzro_identity::MachineSigner;
use tenzro_primitives::*;
use tenzro_runtime::{
    check::{Item, Settlement},
    state::{Key, State, keys},
    *,
};

use crate::{
    checkpoints::{against, checkpoint, go_on},
    harness::*,
};

const HOUR: Duration = Duration::from_secs(3600);

fn spender() -> Forge {
    let mut forge = Forge::with(|genesis| genesis.rules.fee_per_byte = Amount(0));
    let_spend(&mut forge);
    forge
}

fn spend(forge: &Forge, number: u64, amount: u128) -> Result<(), TransactionError> {
    as_agent(forge, payment(number, forge.other_root.did(), amount))
}

#[test]
fn an_agent_spends_no_more_than_its_terms_allow_in_any_24_hours() {
    let forge = spender();
    assert_eq!(
        spend(&forge, 0, 101),
        Err(MoneyError::PerPayment(Amount(100)).into())
    );
    assert_eq!(
        (spend(&forge, 0, 100), spend(&forge, 1, 100)),
        (Ok(()), Ok(()))
    );
    forge.pass_time(23 * HOUR + HOUR / 2);
    assert_eq!(
        spend(&forge, 2, 51),
        Err(MoneyError::PerDay(Amount(50)).into())
    );
    assert_eq!(spend(&forge, 2, 50), Ok(()));
    forge.pass_time(2 * HOUR);
    assert_eq!(
        (
            spend(&forge, 3, 100),
            spend(&forge, 4, 100),
            spend(&forge, 5, 1)
        ),
        (Ok(()), Ok(()), Err(MoneyError::PerDay(Amount(0)).into()))
    );
    assert_eq!(forge.balance(forge.other_root.did()), 450);

    forge.pass_time(25 * HOUR);
    let hour = forge.clock.now().as_millis() / 3_600_000;
    forge.overrule([keys::Spent {
        agent: forge.terms.agent_did(),
    }
    .entry(vec![state::Outlay {
        hour,
        amount: Amount(0),
        bytes: (1 << 20) - 100,
    }])]);
    assert_eq!(spend(&forge, 5, 1), Err(MoneyError::Traffic.into()));
}

#[test]
fn only_a_key_of_terms_that_are_in_force_spends_and_it_does_nothing_else() {
    let mut forge = spender();
    let agent = forge.terms.agent_did();
    let action = payment(0, forge.other_root.did(), 1);
    assert_has(
        forge
            .apply(signed_for_agent(&forge, &forge.node, action.clone()))
            .unwrap_err(),
        "does not speak for",
    );
    let mut changed = signed_for_agent(&forge, &forge.other_node, action);
    changed.body.action = payment(0, forge.other_root.did(), 2);
    assert_has(forge.apply(changed).unwrap_err(), "signature");
    assert_has(
        as_agent(&forge, Action::RevokeRoot).unwrap_err(),
        "does not speak for",
    );

    for (number, kind, is_halted) in [
        (0, HaltKind::Quarantine, true),
        (1, HaltKind::LiftQuarantine, false),
    ] {
        forge
            .submit(
                &forge.root,
                Action::Halt {
                    agent,
                    number,
                    kind,
                },
            )
            .unwrap();
        assert_eq!(
            matches!(
                spend(&forge, 0, 1),
                Err(TransactionError::Money(MoneyError::Halted(_)))
            ),
            is_halted
        );
    }
    type Edit = fn(&mut Terms);
    let edits: [(Edit, &str); 2] = [
        (|terms| terms.spending = None, "no spending"),
        (
            |terms| terms.expires_at = Some(tenzro_forge::START),
            "expired",
        ),
    ];
    for (edit, cause) in edits {
        edit(&mut forge.terms);
        forge.terms.version += 1;
        forge
            .submit(&forge.root, Action::PutTerms(vec![forge.terms.clone()]))
            .unwrap();
        assert_has(spend(&forge, 1, 1).unwrap_err(), cause);
    }
}

#[test]
fn a_payment_applies_once_reaches_someone_and_is_a_settlement() {
    let forge = spender();
    let root = forge.root.did();
    let pay = |action| forge.submit(&forge.root, action).map(drop);
    let id = |number| {
        Payment {
            number,
            to: root,
            amount: Amount(1),
            reference: String::new(),
        }
        .id(&forge.store.chain(), root)
    };
    assert_eq!(pay(payment(7, forge.other_root.did(), 5)), Ok(()));
    assert_eq!(
        pay(payment(7, root, 6)),
        Err(MoneyError::NumberUsed(id(7)).into())
    );
    assert_eq!(pay(payment(8, root, 0)), Err(MoneyError::Nothing.into()));
    assert_has(
        pay(payment(8, root, u128::MAX)).unwrap_err(),
        "less than the amount",
    );
    assert_has(
        pay(payment(8, Did::new(DidKind::Agent, Digest::ZERO), 1)).unwrap_err(),
        "knows no agent",
    );
    assert_eq!(
        pay(Action::Pay(Payment {
            number: 8,
            to: root,
            amount: Amount(1),
            reference: "x".repeat(257)
        })),
        Err(MoneyError::LongReference.into())
    );

    let [made, unknown] = [7, 8].map(|number| {
        json!(forge.check(Item::Settlement(Settlement {
            payment_id: id(number)
        })))
    });
    assert_eq!(
        json!([
            made["facts"]["payer"],
            made["facts"]["payee"],
            made["facts"]["amount"],
            made["facts"]["reference"]
        ]),
        json!([root, forge.other_root.did(), "5", "invoice 7"])
    );
    assert_eq!(
        (&made["verified_on_chain"], &unknown["verified_on_chain"]),
        (&json!(true), &json!(false))
    );

    pay(payment(9, forge.other_root.did(), 9000)).unwrap();
    let before = forge.balance(root);
    forge
        .submit(&forge.other_root, payment(0, forge.terms.agent_did(), 40))
        .unwrap();
    assert_eq!(forge.balance(root), before + 40);
    forge.submit(&forge.root, Action::RevokeRoot).unwrap();
    assert_has(
        forge
            .submit(&forge.other_root, payment(1, forge.terms.agent_did(), 40))
            .unwrap_err(),
        "is revoked",
    );
}

fn is_payment(witness: &Value) -> bool {
    witness["key"]["subject_payment"].is_object()
}

#[test]
fn a_pack_and_its_profile_have_every_payment_of_the_period_and_none_can_be_left_out() {
    let mut forge = spender();
    (0..7).for_each(|number| spend(&forge, number, 1).unwrap());
    forge.epoch(1);
    let subject = forge.terms.agent_did();
    let time = |index| {
        Some(
            forge
                .store
                .latest_state()
                .require(keys::SubjectPayment { subject, index })
                .unwrap()
                .time,
        )
    };
    for (from, to, count) in [
        (None, None, 7),
        (time(0), time(0), 1),
        (time(2), time(4), 3),
        (time(6), None, 1),
        (None, time(3), 4),
        (Some(forge.time_of(0)), None, 0),
    ] {
        let pack = forge.pack_between(from, to);
        assert_eq!(forge.verify(&pack).verdict, Verdict::Verified);
        let profile = json!(
            tenzro_evidence::profile(std::io::Cursor::new(pack.to_string()))
                .unwrap()
                .1
        );
        assert_eq!(
            json!([
                profile["clauses"][1]["items"][2]["kind"],
                profile["clauses"][1]["items"][2]["count"]
            ]),
            json!(["payments", count])
        );
        for place in (0..pack["state"].as_array().unwrap().len())
            .filter(|place| is_payment(&pack["state"][place]))
        {
            assert_has(
                forge.judge(&edited(&pack, "/state", |state| drop(state.remove(place)))),
                "Failed: subject",
            );
        }
    }
}

#[test]
fn no_member_of_a_payment_goes_unchecked() {
    let forge = spender();
    spend(&forge, 0, 1).unwrap();
    let pack = edited(&forge.pack(), "/chain/certificate/signers", |signers| {
        drop(signers.pop())
    });

    assert!(assert_no_change_verifies(&pack) > 100);
}

#[test]
fn a_chain_that_is_rebuilt_with_other_payments_is_a_fork() {
    let first = spender();
    let history = |forge: &Forge, amounts: &[u128]| {
        (0..)
            .zip(amounts)
            .for_each(|(number, amount)| spend(forge, number, *amount).unwrap())
    };
    history(&first, &[1, 2]);
    (0..3).for_each(|_| first.make_block(&[]));
    let kept = checkpoint(&first);
    let early = first.store.tip().time;
    assert_eq!(
        kept["state"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|witness| is_payment(witness))
            .count(),
        1
    );
    for told in [&[1][..], &[1, 3], &[3, 2], &[1, 2, 3]] {
        let mut second = first.rebuilt();
        let_spend(&mut second);
        history(&second, told);
        go_on(&second);
        assert_has(
            against(&second, &second.pack(), &kept),
            "Failed fork: the checkpoint of block 9 is certified too; it has other payments",
        );
    }

    spend(&first, 2, 3).unwrap();
    first.commit(first.node.did(), |_| {}).unwrap();
    assert_has(against(&first, &first.pack(), &kept), "Verified");
    assert_has(
        against(&first, &first.pack_between(Some(early), None), &kept),
        "Verified",
    );
    assert_has(
        against(
            &first,
            &first.pack_between(None, Some(tenzro_forge::START)),
            &kept,
        ),
        "Incomplete",
    );

    (3..5).for_each(|number| spend(&first, number, 1).unwrap());
    first.commit(first.node.did(), |_| {}).unwrap();
    let subject = first.terms.agent_did();
    let since = |index| {
        first.pack_between(
            Some(first.get(keys::SubjectPayment { subject, index }).time),
            None,
        )
    };
    assert_has(against(&first, &since(3), &kept), "Verified");
    assert_has(against(&first, &since(4), &kept), "Incomplete");
    let next = keys::SubjectPayment { subject, index: 2 };
    let honest = first.get(next);
    first.overrule([next.entry(state::PaymentRecord {
        previous: Digest::ZERO,
        ..honest.clone()
    })]);
    assert_has(
        against(
            &first,
            &first.pack_between(Some(honest.time.plus_millis(1)), None),
            &kept,
        ),
        "Failed fork",
    );
    first.overrule([next.entry(honest)]);

    // The last payment is the checkpoint's, and the one before it is not the one that it names.
    let key = keys::SubjectPayment {
        subject: first.terms.agent_did(),
        index: 0,
    };
    first.overrule([key.entry(state::PaymentRecord {
        amount: Amount(9),
        ..first.get(key)
    })]);
    assert_has(against(&first, &first.pack(), &kept), "Failed fork");
}

#[tokio::test]
async fn an_agent_pays_from_the_command_line_and_its_report_shows_it() {
    let node = Node::dev();
    let agent = node.applied(
        "a",
        "allow = ['*']\nspending = {per_payment = 5000, per_day = 8000}",
    );
    let pay = |rest: &str| format!("pay --as {} --to {} --amount {rest}", agent.did, agent.did);
    let id = node.json(&pay("5000 --reference <b>7 --number 1"))["payment_id"].take();
    assert_has(node.error(&pay("1 --number 1")), id.as_str().unwrap());
    assert_has(node.error(&pay("3000")), "more within 24 hours");
    node.verified(&agent);
    node.json(&format!(
        "agent audit evidence report --file pack.json --out report.html {}",
        node.anchor_flags()
    ));
    assert_has(
        std::fs::read_to_string(node.path("report.html")).unwrap(),
        &format!(
            "Paid 5000 to {}, with the reference &quot;&lt;b&gt;7",
            agent.did
        ),
    );
}
