//! `tenzro_verifyEvidence`, with `audit` items that carry their proofs.

use std::rc::Rc;

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::json;
use tenzro_primitives::Scheme;
use tenzro_requests::Right;

use super::{Workload, archive::Archive};
use crate::{
    exchange::{ITEMS_A_CHECK, Target, Work},
    load::Load,
    report::{Goal::AtLeast, RATIO},
    samples::interleave,
    signatures,
};

/// One sender may have twice as many checks waiting.
const CONNECTIONS: usize = 16;

const DIFFERENT_REQUESTS: usize = 128;

enum Checker {
    Node(Load),
    Bare,
}

pub async fn run(archive: &Archive<'_>) -> Result<()> {
    let bench = archive.node.bench;
    bench.progress("evidence");
    let target = Target {
        address: archive.node.address,
        path: "/",
        work: Work::Check(requests(archive).await?),
        tokens: Vec::new(),
        process: None,
        least_reply_bytes: 0,
        answered: Rc::default(),
        answered_first: Rc::default(),
    };
    let checkers = [
        Checker::Node(Load::open(target, CONNECTIONS).await?),
        Checker::Bare,
    ];
    let [items, bare] = interleave(checkers, async |checker| match checker {
        Checker::Node(load) => Ok(load.rate(bench.round()).await? * ITEMS_A_CHECK as f64),
        Checker::Bare => signatures::bare_rate(Scheme::Classical, bench.round() / 3),
    })
    .await?;

    let report = bench.report.section(Workload::Evidence);
    report.show("tenzro_verifyEvidence", "items/s", &items);
    report.show("Bare signatures", "signatures/s", &bare);
    report.judge(
        "Items, to bare signatures",
        RATIO,
        &items.over(&bare),
        AtLeast(0.5),
    );
    Ok(())
}

async fn requests(archive: &Archive<'_>) -> Result<Vec<String>> {
    let client = archive.node.root.client(Right::Read)?;
    let mut numbers = 0..;
    let mut requests = Vec::new();
    for _ in 0..DIFFERENT_REQUESTS {
        let numbers = numbers.by_ref().take(ITEMS_A_CHECK);
        let items = try_join_all(numbers.map(|number| archive.proof(&client, number))).await?;
        requests.push(json!({"items": items}).to_string());
    }
    Ok(requests)
}
