//! A company that holds every validator key builds its chain again from the genesis.

use std::{fs, time::Duration};

use serde_json::{Value, json};
use tenzro_evidence::{Period, Scope, Target, Verdict};
use tenzro_forge::Forge;
use tenzro_identity::MachineSigner;
use tenzro_primitives::{Clock, Height, Passkey};
use tenzro_runtime::{
    Action, Change, HaltKind, Terms,
    state::{HeldPasskey, Key, Moment, Root, keys},
};

use crate::{console_sign_in::Authenticator, harness::*};

fn of_root(forge: &Forge) -> Scope {
    Scope {
        target: Target::Root(forge.root.did()),
        period: Period::default(),
    }
}

pub fn checkpoint(forge: &Forge) -> Value {
    let mut text = Vec::new();
    tenzro_export::checkpoint(
        &forge.store,
        of_root(forge).target,
        forge.store.tip().height,
        &mut text,
    )
    .unwrap();
    serde_json::from_slice(&text).unwrap()
}

pub fn against(forge: &Forge, pack: &Value, checkpoint: &Value) -> String {
    let report = forge.ask(pack, &Value::Null, Some(checkpoint));
    let check = report
        .checks
        .iter()
        .find(|check| check.name == tenzro_evidence::CheckName::Checkpoint)
        .unwrap();
    format!(
        "{:?}{}: {}",
        report.verdict,
        if report.fork { " fork" } else { "" },
        check.detail
    )
}

/// Takes the chain past any block and time that another history of the test has.
pub fn go_on(forge: &Forge) {
    forge.pass_time(Duration::from_secs(60));
    (0..20).for_each(|_| forge.make_block(&[]));
}

#[test]
fn an_honest_chain_extends_its_checkpoints_and_its_earlier_packs() {
    let mut forge = Forge::new();
    let mut earlier = vec![checkpoint(&forge)];
    forge.epoch(2);
    earlier.extend([checkpoint(&forge), forge.pack()]);
    forge.decide(Change::RequireHybrid {});
    forge
        .submit(
            &forge.root,
            Action::PutTerms(vec![Terms {
                version: 2,
                ..forge.terms.clone()
            }]),
        )
        .unwrap();
    let from = forge.clock.now();
    forge.epoch(3);
    for earlier in earlier.iter().chain([&checkpoint(&forge)]) {
        for pack in [forge.pack(), forge.pack_between(Some(from), None)] {
            assert_has(
                against(&forge, &pack, earlier),
                "Verified: the pack extends 1 checkpoint",
            );
        }
    }
    forge.switch_to_new_agent("later");
    assert_has(against(&forge, &forge.pack(), &earlier[1]), "Verified");
    assert_has(
        against(&forge, &forge.pack(), &earlier[2]),
        "Failed: the checkpoint is about",
    );
    assert_has(
        against(&forge, &earlier[2], &checkpoint(&forge)),
        "Failed: the pack is as of block",
    );
    earlier[1]["state"][0]["proof"] = json!("00");
    assert_has(
        against(&forge, &forge.pack(), &earlier[1]),
        "Failed: a checkpoint does not hold",
    );
}

#[test]
fn a_period_that_does_not_take_in_the_checkpoint_is_not_said_to_extend_it() {
    let mut forge = Forge::new();
    (0..2).for_each(|_| forge.epoch(2));
    let kept = checkpoint(&forge);
    assert_has(
        against(
            &forge,
            &forge.pack_between(None, Some(forge.time_of(1))),
            &kept,
        ),
        "Incomplete",
    );
    assert_has(
        against(
            &forge,
            &forge.pack_between(Some(forge.time_of(3).plus_millis(1)), None),
            &kept,
        ),
        "Verified",
    );
    (0..2).for_each(|_| forge.epoch(2));
    assert_has(
        against(
            &forge,
            &forge.pack_between(Some(forge.time_of(6)), None),
            &kept,
        ),
        "Incomplete",
    );
}

#[test]
fn a_chain_that_is_rebuilt_with_other_entries_verifies_alone_and_is_shown_to_be_a_fork() {
    let mut first = Forge::new();
    first.epoch(2);
    let rewritings: [fn(&mut Forge); 5] = [
        |_| {},
        |forge| forge.epoch(1),
        |forge| forge.epoch(3),
        |forge| {
            forge.record(|_, call| call.tool = "read_less".into());
            forge.epoch(1);
        },
        |forge| {
            forge.record(|_, call| call.tool = "read_less".into());
            (0..2).for_each(|_| forge.epoch(1));
        },
    ];
    for rewrite in rewritings {
        let mut second = first.rebuilt();
        rewrite(&mut second);
        go_on(&second);
        assert_eq!(second.verify(&second.pack()).verdict, Verdict::Verified);
        for kept in [checkpoint(&first), first.pack()] {
            assert_has(against(&second, &second.pack(), &kept), "Failed fork");
        }
    }
}

#[test]
fn an_edge_cannot_date_the_rest_of_a_session_before_its_checkpoint() {
    let mut first = Forge::new();
    first.pass_time(Duration::from_secs(10));
    first.epoch(1);
    let mut second = first.rebuilt();
    (0..3).for_each(|_| second.epoch(1));
    go_on(&second);
    assert_has(
        against(
            &second,
            &second.pack_between(Some(second.time_of(2)), None),
            &checkpoint(&first),
        ),
        "Failed fork",
    );
}

#[test]
fn other_terms_halts_agents_committees_or_blocks_are_a_fork_too() {
    type Step = fn(&mut Forge);
    let nothing: Step = |forge| forge.make_block(&[]);
    let new_terms: Step = |forge| {
        _ = forge
            .submit(
                &forge.root,
                Action::PutTerms(vec![Terms {
                    version: 2,
                    ..forge.terms.clone()
                }]),
            )
            .unwrap()
    };
    let halt: Step = |forge| {
        _ = forge
            .submit(
                &forge.root,
                Action::Halt {
                    agent: forge.terms.agent_did(),
                    number: 0,
                    kind: HaltKind::Quarantine,
                },
            )
            .unwrap()
    };
    let new_agent: Step = |forge| forge.switch_to_new_agent("b");
    let revoke_root: Step = |forge| _ = forge.submit(&forge.root, Action::RevokeRoot).unwrap();
    let rotate_root: Step = |forge| {
        _ = forge
            .submit(
                &forge.root,
                Action::RotateKey(forge.next_root_key("next").key()),
            )
            .unwrap()
    };
    let retire: Step = |forge| _ = forge.submit(&forge.node, Action::RetireNode).unwrap();
    let disown_key: Step = |forge| {
        _ = forge
            .submit(
                &forge.node,
                Action::EndKey {
                    number: tenzro_audit::KeyNumber(0),
                    compromised_since: Some(forge.store.tip().height),
                },
            )
            .unwrap()
    };
    let close_epoch: Step = |forge| _ = forge.commit(forge.node.did(), |_| {}).unwrap();
    let hybrid: Step = |forge| forge.decide(Change::RequireHybrid {});
    let later_hybrid: Step = |forge| {
        forge.make_block(&[]);
        forge.decide(Change::RequireHybrid {});
    };
    for (happened, told, difference) in [
        (new_terms, nothing, "other Terms"),
        (nothing, new_terms, "other Terms"),
        (halt, nothing, "other halts"),
        (nothing, halt, "other halts"),
        (revoke_root, nothing, "another revocation"),
        (nothing, revoke_root, "another revocation"),
        (rotate_root, nothing, "other keys"),
        (nothing, rotate_root, "other keys"),
        (retire, nothing, "another past of the node"),
        (nothing, retire, "another past of the node"),
        (disown_key, nothing, "another past of the node"),
        (nothing, disown_key, "another past of the node"),
        (close_epoch, nothing, "another past of the node"),
        (new_agent, nothing, "and the pack does not"),
        (nothing, new_agent, "lacks the agent"),
        (hybrid, nothing, "other committee changes"),
        (hybrid, later_hybrid, "other committee changes"),
    ] {
        let mut first = Forge::new();
        let mut second = first.rebuilt();
        happened(&mut first);
        first.make_block(&[]);
        told(&mut second);
        go_on(&second);
        let verdict = against(
            &second,
            &second.pack_of(of_root(&second)),
            &checkpoint(&first),
        );
        assert!(
            verdict.starts_with("Failed fork") && verdict.contains(difference),
            "{verdict}"
        );
    }

    let first = Forge::new();
    let second = first.rebuilt();
    (0..2).for_each(|_| first.make_block(&[]));
    second.pass_time(Duration::from_secs(5));
    for _ in ["a lower block that is later", "the same height"] {
        second.make_block(&[]);
        assert_has(
            against(&second, &second.pack(), &checkpoint(&first)),
            "one chain cannot have both",
        );
    }
}

#[test]
fn keys_and_nodes_that_change_after_a_checkpoint_are_no_fork() {
    let mut forge = Forge::new();
    forge.epoch(1);
    let kept = checkpoint(&forge);
    let next = forge.next_root_key("next");
    forge
        .submit(&forge.root, Action::RotateKey(next.key()))
        .unwrap();
    forge.submit(&next, Action::RevokeRoot).unwrap();
    forge.submit(&forge.node, Action::RetireNode).unwrap();
    assert_has(against(&forge, &forge.pack(), &kept), "Verified");
}

#[test]
fn a_pool_that_is_founded_after_a_checkpoint_is_no_fork() {
    let mut forge = Forge::new();
    // Only a validator of format 1 takes Terms that name a pool before it is there.
    let key = keys::Lists {
        subject: forge.terms.agent_did(),
    };
    let mut lists = forge.get(key);
    lists.nodes.push(tenzro_runtime::state::NamedNode {
        node: "pool:main".parse().unwrap(),
        since: forge.store.tip().time,
    });
    forge.overrule([key.entry(lists)]);
    let kept = checkpoint(&forge);
    forge
        .join_pool(&forge.node, &forge.other_root, forge.node.did())
        .unwrap();
    forge.epoch(1);
    assert_has(against(&forge, &forge.pack(), &kept), "Verified");
}

fn new_passkey() -> Passkey {
    Passkey::of_public_key(
        "example.org".into(),
        vec![1],
        &Authenticator::new().public_key(),
    )
    .unwrap()
}

#[test]
fn a_passkey_that_is_added_or_dropped_in_the_past_is_a_fork() {
    let forge = Forge::new();
    let (first, second) = (new_passkey(), new_passkey());
    let approver = first.did();
    let terms = Terms {
        version: 2,
        approvers: vec![approver],
        ..forge.terms.clone()
    };
    forge
        .submit(&forge.root, Action::PutTerms(vec![terms]))
        .unwrap();
    let kept = checkpoint(&forge);
    let then = forge.store.tip().height;
    let (always, later) = (Height::GENESIS, then.plus(1));
    for (held, verdict) in [
        (vec![(&first, always, None)], "Verified"),
        (
            vec![(&first, always, Some(later)), (&second, later, None)],
            "Verified",
        ),
        (
            vec![(&first, always, None), (&second, then, None)],
            "Failed fork",
        ),
        (vec![(&first, always, Some(then))], "Failed fork"),
    ] {
        let passkeys = held
            .into_iter()
            .map(|(passkey, added, dropped)| HeldPasskey {
                passkey: passkey.clone(),
                added,
                dropped,
            });
        let root = Root {
            passkeys: passkeys.collect(),
            ..Root::default()
        };
        forge.overrule([keys::Root { root: approver }.entry(root)]);
        assert_has(against(&forge, &forge.pack(), &kept), verdict);
    }
}

#[test]
fn the_chain_notes_when_a_passkey_was_dropped() {
    let forge = Forge::new();
    let passkey = new_passkey();
    let id = passkey.id();
    for action in [Action::AddPasskey(passkey), Action::DropPasskey(id)] {
        forge.submit(&forge.root, action).unwrap();
    }
    let endings = forge
        .get(keys::Root {
            root: forge.root.did(),
        })
        .key_endings;
    let tip = forge.store.tip();
    assert_eq!(
        endings,
        [Moment {
            height: tip.height,
            time: tip.time
        }]
    );
    assert_has(forge.judge(&forge.pack()), "Verified");
}

#[test]
fn a_second_history_cannot_add_entries_to_a_period_that_a_checkpoint_has_closed() {
    for has_session in [false, true] {
        let mut first = Forge::new();
        let mut second = first.rebuilt();
        if has_session {
            first.epoch(1);
            second.epoch(1);
        }
        first.pass_time(Duration::from_secs(10));
        first.commit(first.node.did(), |_| {}).unwrap();
        second.epoch(1);
        go_on(&second);
        second.commit(second.node.did(), |_| {}).unwrap();
        assert_has(
            against(&second, &second.pack(), &checkpoint(&first)),
            "the pack has more of them",
        );
    }
}

#[test]
fn a_root_that_has_lost_the_one_agent_of_a_checkpoint_is_a_fork() {
    let mut first = Forge::new();
    let second = first.rebuilt();
    first.switch_to_new_agent("b");
    go_on(&second);
    assert_has(
        against(&second, &second.pack_of(of_root(&second)), &first.pack()),
        "Failed fork",
    );
}

#[tokio::test]
async fn a_node_writes_checkpoints_that_expose_its_own_second_history() {
    let mut node = Node::new().with("--checkpoint-every 1s").started();
    let agent = node.agent("a", "*");
    node.mcp(&agent)
        .call("echo", json!({"wire": "money"}))
        .await;
    let block = read_json(&node.export(&agent))["chain"]["header"]["height"].as_u64();
    let kept = eventually("a checkpoint has the call", async || {
        let files = fs::read_dir(node.path("data/checkpoints"))
            .ok()?
            .flat_map(|root| fs::read_dir(root.unwrap().path()).into_iter().flatten());
        let mut files = files.map(|file| file.unwrap().path()).filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "json")
        });
        files.find(|path| read_json(path)["chain"]["header"]["height"].as_u64() >= block)
    })
    .await;
    assert!(fs::metadata(&kept).unwrap().len() < 30_000);
    let with_checkpoint = ["--checkpoint", kept.to_str().unwrap()];
    node.mcp(&agent).call("echo", json!({})).await;
    assert_eq!(node.verify(&node.export(&agent), &with_checkpoint).0, 0);

    node.kill();
    fs::remove_dir_all(node.path("data/db")).unwrap();
    fs::remove_file(node.path("data/consensus.wal")).unwrap();
    node.start();
    let agent = node.agent("a", "*");
    assert_eq!(node.verified(&agent)["tool_calls"], 0);
    let (code, report) = node.verify(&node.path("pack.json"), &with_checkpoint);
    assert_eq!((code, &report["fork"]), (1, &json!(true)), "{report}");
}
