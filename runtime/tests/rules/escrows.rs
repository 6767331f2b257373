//! The chain's rules for escrows, tasks and duties.

use std::time::Duration;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;
use tenzro_audit::*;
use tenzro_forge::{
    Forge, Meter, items,
    items::{HOUR, claim, offer, open, open_offer},
    payments::{as_agent, let_spend, payment, signed_for_agent},
    *,
};
use tenzro_identity::MachineSigner;
use tenzro_primitives::*;
use tenzro_runtime::{
    check::{Document, DocumentKind, Item, TermsItem},
    state::{EscrowStatus, State, keys},
    *,
};

fn call_condition(forge: &Forge) -> CallCondition {
    let digest = Some(Digest::of(b"{}"));
    CallCondition {
        agent: Some(forge.terms.agent_did()),
        nodes: vec![forge.node.did()],
        upstream: Some("files".into()),
        tool: "read_file".into(),
        arguments_digest: digest,
        result_digest: digest,
    }
}

fn any_reading(forge: &Forge) -> ReadingCondition {
    let from = forge.clock.now();
    ReadingCondition {
        device: None,
        identity: IdentityLevel::Software,
        from,
        to: from.plus(HOUR),
        payload_digest: None,
    }
}

fn open_for_call(forge: &Forge) -> Digest {
    open(
        forge,
        Payee::Named(forge.other_root.did()),
        Condition::ToolCall(call_condition(forge)),
    )
    .unwrap()
}

fn last_entry(forge: &Forge) -> Item {
    forge.commit_log();
    forge.pack();
    Item::Audit(Box::new(items::item(forge, forge.log.len() as u64 - 1)))
}

fn call(forge: &mut Forge, edit: fn(&mut ToolCall)) -> Item {
    forge.record(|_, call| edit(call));
    last_entry(forge)
}

fn fund(forge: &Forge, payee: Did) {
    forge
        .submit(
            &forge.root,
            payment(forge.clock.now().as_millis(), payee, 50_000),
        )
        .unwrap();
}

#[test]
fn only_the_call_that_was_asked_for_releases_an_escrow() {
    let mut forge = Forge::new();
    let early = call(&mut forge, |_| {});
    let id = open_for_call(&forge);
    assert_has(claim(&forge, id, early), "began before");
    type Edit = fn(&mut ToolCall);
    let edits: [(Edit, &str); 10] = [
        (|call| call.tool = "read_other".into(), "another tool"),
        (|call| call.upstream = "mail".into(), "another upstream"),
        (
            |call| call.arguments_digest = Digest::ZERO,
            "another set of arguments",
        ),
        (
            |call| call.result_digest = Some(Digest::ZERO),
            "another result",
        ),
        (
            |call| call.completion = Some(Completion::Error),
            "did not complete",
        ),
        (
            |call| call.completion = Some(Completion::Interrupted),
            "did not complete",
        ),
        (
            |call| call.completion = Some(Completion::Cancelled),
            "did not complete",
        ),
        (
            |call| call.completion = Some(Completion::Unfinished),
            "did not complete",
        ),
        (|call| call.outcome = Outcome::Held {}, "not allowed"),
        (|call| call.decided_height = Height(4), "began before"),
    ];
    for (edit, cause) in edits {
        let evidence = call(&mut forge, edit);
        assert_has(claim(&forge, id, evidence), cause);
    }
    let digest = Digest::of(b"{}");
    forge.record_event(Event::Decision(SelfReport {
        action: "read_file".into(),
        input_hash: digest,
        output_hash: digest,
        model_id: None,
        confidence: None,
    }));
    assert_has(claim(&forge, id, last_entry(&forge)), "not a tool call");
    assert_has(
        claim(
            &forge,
            id,
            Item::Document(Document {
                kind: DocumentKind::Delivery,
                digest,
            }),
        ),
        "does not hold",
    );
    assert_has(
        claim(
            &forge,
            id,
            Item::Terms(TermsItem {
                agent_did: forge.terms.agent_did(),
            }),
        ),
        "another kind",
    );

    let elsewhere = open(
        &forge,
        Payee::Prover,
        Condition::ToolCall(CallCondition {
            nodes: vec![forge.other_node.did()],
            ..call_condition(&forge)
        }),
    )
    .unwrap();
    let anothers = open(
        &forge,
        Payee::Prover,
        Condition::ToolCall(CallCondition {
            agent: Some(Did::new(DidKind::Agent, digest)),
            ..call_condition(&forge)
        }),
    )
    .unwrap();
    let Item::Audit(good) = call(&mut forge, |_| {}) else {
        unreachable!()
    };
    assert_has(
        claim(&forge, elsewhere, Item::Audit(good.clone())),
        "another node",
    );
    assert_has(
        claim(&forge, anothers, Item::Audit(good.clone())),
        "another agent",
    );
    let uncommitted = forge.sign(Entry {
        previous: digest,
        ..good.entry.entry.clone()
    });
    assert_has(
        claim(
            &forge,
            id,
            Item::Audit(Box::new(AuditItem {
                entry: uncommitted,
                ..*good.clone()
            })),
        ),
        "does not hold",
    );
    assert_eq!(forge.balance(forge.other_root.did()), 0);
    assert_has(claim(&forge, id, Item::Audit(good.clone())), "paid to");
    assert_has(
        claim(&forge, id, Item::Audit(good.clone())),
        "released or refunded already",
    );
    assert_eq!(forge.balance(forge.other_root.did()), 90);
    assert_eq!(
        json!(forge.check(Item::Settlement(check::Settlement { payment_id: id })))["facts"]["evidence"],
        json!(good.entry.hash)
    );
}

#[test]
fn a_payer_and_its_agents_pay_for_a_piece_of_evidence_once_and_another_payer_may_too() {
    let mut forge = Forge::with(|genesis| genesis.rules.fee_per_byte = Amount(0));
    let_spend(&mut forge);
    fund(&forge, forge.other_root.did());
    let wanted = || {
        offer(
            &forge,
            Payee::Prover,
            Condition::ToolCall(call_condition(&forge)),
        )
    };
    let first = open_for_call(&forge);
    let second = open_for_call(&forge);
    let of_agent = wanted();
    let of_another = open_offer(&forge, &forge.other_root, wanted()).unwrap();
    assert_has(
        as_agent(
            &forge,
            Action::OpenEscrow(Box::new(Offer {
                amount: Amount(101),
                ..wanted()
            })),
        )
        .unwrap_err(),
        "100 a payment",
    );
    as_agent(&forge, Action::OpenEscrow(Box::new(of_agent.clone()))).unwrap();
    let evidence = call(&mut forge, |_| {});
    let of_agent = of_agent.id(&forge.store.chain(), forge.terms.agent_did());
    assert_has(claim(&forge, of_agent, evidence.clone()), "paid to");
    for id in [first, second] {
        assert_has(
            claim(&forge, id, evidence.clone()),
            &format!("already, in escrow {of_agent}"),
        );
    }

    assert_has(
        claim(&forge, of_another, evidence),
        &format!("paid to {}", forge.terms.agent_did()),
    );
}

#[test]
fn a_payer_cannot_waste_a_workers_evidence_on_a_decoy_nor_the_worker_be_paid_twice() {
    let forge = Forge::with(|genesis| genesis.rules.fee_per_byte = Amount(0));
    let meter = Meter::registered(&forge, &forge.other_root, 1);
    let condition = Condition::Reading(ReadingCondition {
        device: Some(meter.did()),
        ..any_reading(&forge)
    });
    let evidence = Item::SensorData(meter.reading(&forge, forge.clock.now()));
    let worker = &forge.other_root;
    let payer = &forge.root;
    for (sender, payee, amount, earned) in [
        (payer, payer.did(), 500, Some(0)),
        (payer, meter.did(), 1, Some(1)),
        (payer, meter.did(), 1, None),
        (worker, meter.did(), 500, Some(500)),
        (payer, meter.did(), 900, None),
    ] {
        let escrow_id = open_offer(
            &forge,
            payer,
            Offer {
                amount: Amount(amount),
                ..offer(&forge, Payee::Named(payee), condition.clone())
            },
        )
        .unwrap();
        let outcome = forge.submit(
            sender,
            Action::ReleaseEscrow {
                escrow_id,
                evidence: evidence.clone(),
            },
        );
        assert_eq!(outcome.ok().map(|_| forge.balance(worker.did())), earned);
    }
    assert_eq!(forge.balance(payer.did()), 1_000_000 - 500 - 901);
}

#[test]
fn the_last_call_has_its_grace_and_only_then_does_the_money_go_back() {
    let mut forge = Forge::with(|genesis| genesis.rules.fee_per_byte = Amount(0));
    let in_time = open_for_call(&forge);
    let unclaimed = open_for_call(&forge);
    let refund = |forge: &Forge, escrow_id| {
        forge
            .submit(&forge.other_root, Action::RefundEscrow { escrow_id })
            .map(drop)
    };
    forge.pass_time(HOUR - Duration::from_secs(1));
    (0..2).for_each(|_| forge.record(|_, _| {}));
    forge.pass_time(Duration::from_secs(61));
    let late = call(&mut forge, |_| {});
    let [first, second] = [0, 1].map(|seq| Item::Audit(Box::new(items::item(&forge, seq))));
    assert_has(refund(&forge, in_time).unwrap_err(), "can still be claimed");
    assert_has(claim(&forge, in_time, late), "after the escrow expired");
    assert_has(claim(&forge, in_time, first), "paid to");

    forge.pass_time(Duration::from_secs(91));
    assert_has(claim(&forge, unclaimed, second), "has expired");
    let closed = Err(MoneyError::Closed.into());
    assert_eq!(
        [in_time, unclaimed, unclaimed].map(|id| refund(&forge, id)),
        [closed.clone(), Ok(()), closed]
    );
    assert_eq!(forge.balance(forge.root.did()), 1_000_000 - 90);
}

#[test]
fn a_duty_pays_the_device_that_the_reading_names_whoever_brings_it() {
    let forge = Forge::new();
    fund(&forge, forge.other_root.did());
    let meter = Meter::registered(&forge, &forge.other_root, 1);
    let other = Meter::registered(&forge, &forge.other_root, 2);
    let wanted = any_reading(&forge);
    let attempt = |condition: ReadingCondition, time| {
        claim(
            &forge,
            open(&forge, Payee::Prover, Condition::Reading(condition)).unwrap(),
            Item::SensorData(meter.reading(&forge, time)),
        )
    };
    assert_has(
        attempt(
            ReadingCondition {
                device: Some(other.did()),
                ..wanted
            },
            wanted.from,
        ),
        "another device",
    );
    assert_has(
        attempt(
            ReadingCondition {
                payload_digest: Some(Digest::ZERO),
                ..wanted
            },
            wanted.from,
        ),
        "another payload",
    );
    assert_has(
        attempt(
            ReadingCondition {
                identity: IdentityLevel::Declared,
                ..wanted
            },
            wanted.from,
        ),
        "too low",
    );
    assert_has(
        attempt(
            ReadingCondition {
                to: wanted.from,
                ..wanted
            },
            wanted.from.plus_millis(1),
        ),
        "outside the period",
    );
    for time in [wanted.from.minus(Duration::from_millis(1)), wanted.to] {
        assert_has(
            attempt(wanted.clone(), time),
            "outside the period, or in the future",
        );
    }
    let before = forge.balance(forge.other_root.did());
    assert_eq!(
        attempt(wanted.clone(), wanted.from),
        format!("paid to {}", meter.did())
    );
    assert_has(attempt(wanted.clone(), wanted.from), "already");
    assert_eq!(forge.balance(forge.other_root.did()), before + 90);
}

#[test]
fn a_task_is_its_takers_until_the_hold_ends_and_only_the_takers_evidence_delivers() {
    let forge = Forge::new();
    fund(&forge, forge.other_root.did());
    let idler = Meter::registered(&forge, &forge.root, 1);
    let worker = Meter::registered(&forge, &forge.other_root, 2);
    let [escrow_id, duty] = [Payee::Taker { hold_ms: 60_000 }, Payee::Prover]
        .map(|payee| open(&forge, payee, Condition::Reading(any_reading(&forge))).unwrap());
    let take = |sender: &dyn MachineSigner, worker, count| {
        forge
            .submit(
                sender,
                Action::TakeTask {
                    escrow_id,
                    worker,
                    count,
                },
            )
            .map(drop)
    };
    let deliver = |meter: &Meter| {
        claim(
            &forge,
            escrow_id,
            Item::SensorData(meter.reading(&forge, forge.clock.now())),
        )
    };
    assert_has(deliver(&worker), "nobody has taken");
    assert_has(
        forge
            .submit(
                &forge.other_root,
                Action::TakeTask {
                    escrow_id: duty,
                    worker: worker.did(),
                    count: 0,
                },
            )
            .unwrap_err(),
        "not a task",
    );
    assert_has(
        take(&forge.root, worker.did(), 0).unwrap_err(),
        "is not the sender",
    );
    assert_has(
        take(&forge.root, forge.terms.agent_did(), 0).unwrap_err(),
        "could meet",
    );
    take(&forge.root, idler.did(), 0).unwrap();
    assert_has(
        take(&forge.other_root, worker.did(), 1).unwrap_err(),
        "taken until",
    );
    assert_has(deliver(&worker), "another worker");

    forge.pass_time(Duration::from_secs(61));
    assert_has(
        take(&forge.root, idler.did(), 0).unwrap_err(),
        "taken meanwhile",
    );
    take(&forge.other_root, worker.did(), 1).unwrap();
    assert_has(deliver(&idler), "another worker");
    let evidence = Item::SensorData(worker.reading(&forge, forge.clock.now()));
    forge.pass_time(HOUR);
    assert_has(
        take(&forge.root, idler.did(), 2).unwrap_err(),
        "has expired",
    );
    assert_eq!(
        claim(&forge, escrow_id, evidence),
        format!("paid to {}", worker.did())
    );
}

#[test]
fn an_offer_that_could_not_be_meant_is_refused() {
    let forge = Forge::new();
    let call = call_condition(&forge);
    let named = Payee::Named(forge.other_root.did());
    let good = offer(&forge, named, Condition::ToolCall(call.clone()));
    let with = |call| Offer {
        condition: Condition::ToolCall(call),
        ..good.clone()
    };
    for (offer, error) in [
        (
            Offer {
                number: 1 << 53,
                ..good.clone()
            },
            OfferError::Number,
        ),
        (
            Offer {
                payee: Payee::Taker { hold_ms: 1 << 53 },
                ..good.clone()
            },
            OfferError::Number,
        ),
        (
            Offer {
                expires_at: forge.clock.now(),
                ..good.clone()
            },
            OfferError::Expiry,
        ),
        (
            Offer {
                description: "x".repeat(4097),
                ..good.clone()
            },
            OfferError::Text,
        ),
        (
            with(CallCondition {
                tool: String::new(),
                ..call.clone()
            }),
            OfferError::Text,
        ),
        (
            with(CallCondition {
                nodes: Vec::new(),
                ..call.clone()
            }),
            OfferError::Nodes,
        ),
        (
            with(CallCondition {
                agent: None,
                ..call.clone()
            }),
            OfferError::Anyone,
        ),
        (
            with(CallCondition {
                agent: Some(forge.node.did()),
                ..call.clone()
            }),
            OfferError::Party,
        ),
        (
            with(CallCondition {
                tool: A2A_RESULT.into(),
                ..call.clone()
            }),
            OfferError::RepeatedResult,
        ),
        (
            Offer {
                condition: Condition::Reading(any_reading(&forge)),
                ..good.clone()
            },
            OfferError::Period,
        ),
    ] {
        assert_eq!(
            open_offer(&forge, &forge.root, offer),
            Err(MoneyError::Offer(error).into())
        );
    }
    assert_has(
        open_offer(
            &forge,
            &forge.root,
            Offer {
                payee: Payee::Named(Did::new(DidKind::Agent, Digest::ZERO)),
                ..good.clone()
            },
        )
        .unwrap_err(),
        "knows no agent",
    );
    let id = open_offer(&forge, &forge.root, good.clone()).unwrap();
    assert_eq!(
        open_offer(&forge, &forge.root, good),
        Err(MoneyError::NumberUsed(id).into())
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_sequence_of_transactions_makes_or_loses_money(steps in prop::collection::vec((0..9_u8, 0..3_usize, 0..4_usize, prop_oneof![0..120_u128, 0..700_000_u128, Just(u128::MAX)]), 80)) {
        let mut forge = Forge::new();
        let_spend(&mut forge);
        fund(&forge, forge.other_root.did());
let meter = Meter::registered(&forge, &forge.other_root, 1);
let mut escrows = vec![Digest::ZERO];
let mut applied = 0;
        let parties = [forge.root.did(), forge.other_root.did(), forge.terms.agent_did(), meter.did()];
        for (number, (kind, sender, other, amount)) in (0..).zip(steps) {
            let escrow_id = escrows[escrows.len() - 1 - other % escrows.len()];
            let action = match kind {
                0 => payment(number / 2, parties[other], amount),
                1..=3 => {
                    let payee = [Payee::Named(parties[sender]), Payee::Taker { hold_ms: 1 }, Payee::Prover][other % 3];
                    let offer = Offer { amount: Amount(amount), ..offer(&forge, payee, Condition::Reading(ReadingCondition { device: Some(meter.did()), ..any_reading(&forge) })) };
                    escrows.push(offer.id(&forge.store.chain(), parties[sender]));
                    Action::OpenEscrow(Box::new(offer))
                }
                4 => Action::TakeTask { escrow_id, worker: meter.did(), count: 0 },
                5..=7 => Action::ReleaseEscrow { escrow_id, evidence: Item::SensorData(meter.reading(&forge, forge.clock.now())) },
                _ => {
                    forge.pass_time(2 * HOUR);
                    Action::RefundEscrow { escrow_id }
                }
            };
            let transaction = match sender {
                2 => signed_for_agent(&forge, &forge.other_node, action),
                _ => forge.signed([&forge.root, &forge.other_root][sender], action),
            };
            applied += u32::from(forge.apply(transaction.clone()).is_ok());
            prop_assert!(forge.apply(transaction).is_err());
            let records = escrows.iter().filter_map(|&escrow_id| forge.store.latest_state().get(keys::Escrow { escrow_id }).unwrap());
            let locked: u128 = records.filter(|escrow| escrow.status == EscrowStatus::Open).map(|escrow| escrow.offer.amount.0).sum();
            prop_assert_eq!(forge.balance(parties[0]) + forge.balance(parties[1]) + locked + forge.get(keys::Fees {}).0, 1_000_000);
        }
        prop_assert!(applied > 8);
    }
}

#[test]
fn a_claim_opens_what_the_condition_names_and_no_more() {
    let mut forge = Forge::new();
    let condition = Condition::ToolCall(CallCondition {
        result_digest: None,
        ..call_condition(&forge)
    });
    let escrow_id = open(
        &forge,
        Payee::Named(forge.other_root.did()),
        condition.clone(),
    )
    .unwrap();
    forge.record_hidden(None, |_, _| {});
    forge.commit_log();
    forge.pack();
    let hidden = items::item(&forge, 0);
    let opened = Item::Audit(Box::new(AuditItem {
        entry: forge.log[0].clone(),
        ..hidden.clone()
    }));
    assert_has(
        claim(&forge, escrow_id, opened.clone()),
        "it hides a digest",
    );
    assert_eq!(
        Action::claim(escrow_id, &condition, Item::Audit(Box::new(hidden))),
        Err(Mismatch::Unopened)
    );

    let Ok(Action::ReleaseEscrowOpening(honest)) = Action::claim(escrow_id, &condition, opened)
    else {
        panic!("it opens nothing")
    };
    assert_eq!(honest.result_salt, None);
    let submit = |claim| forge.submit(&forge.root, Action::ReleaseEscrowOpening(claim));
    let refusal = |claim| submit(claim).unwrap_err().to_string();
    assert_has(
        refusal(OpeningClaim {
            result_salt: honest.arguments_salt,
            ..honest.clone()
        }),
        "does not name",
    );
    assert_has(
        refusal(OpeningClaim {
            arguments_salt: Some(Salt([9; 16])),
            ..honest.clone()
        }),
        "another set of arguments",
    );
    submit(honest).unwrap();
}

#[test]
fn nothing_of_format_2_goes_on_a_chain_of_protocol_version_1() {
    let mut forge = Forge::with(|genesis| genesis.rules.protocol_version = 1);
    let condition = CallCondition {
        arguments_digest: None,
        result_digest: None,
        ..call_condition(&forge)
    };
    let escrow_id = open(
        &forge,
        Payee::Named(forge.other_root.did()),
        Condition::ToolCall(condition),
    )
    .unwrap();
    forge.record_hidden(None, |_, _| {});
    forge.commit_log();
    forge.pack();
    let evidence = Item::Audit(Box::new(items::item(&forge, 0)));
    assert_has(claim(&forge, escrow_id, evidence), "version 2");
    let terms = Terms {
        version: 2,
        users: vec!["*".into()],
        ..forge.terms.clone()
    };
    assert_has(
        forge
            .submit(&forge.root, Action::PutTerms(vec![terms]))
            .unwrap_err(),
        "version 2",
    );
}
