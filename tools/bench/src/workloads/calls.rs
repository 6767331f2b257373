//! Calls a second through each gateway. Our nodes have the default epoch of a minute.

use anyhow::Result;

use super::Workload;
use crate::{
    bench::{Bench, CONNECTIONS},
    load::Load,
    node::{NO_IDENTITY, Node},
    pack,
    peers::{Gateway, contextforge, mcp_proxy},
    report::{CALLS_A_SECOND, Goal::AtLeast, RATIO},
    samples::interleave,
};

pub async fn run(bench: &Bench) -> Result<()> {
    bench.progress("calls: starting the gateways");
    let (contextforge, proxy, one, many, hybrid, unrecorded) = tokio::try_join!(
        contextforge::start(bench),
        mcp_proxy::start(bench),
        Node::new(bench, 1, &[]),
        Node::new(bench, 1000, &[]),
        Node::new(bench, 1, &["--hybrid"]),
        Node::new(bench, 1, NO_IDENTITY),
    )?;
    let ours = async |node: &Node| Load::open(node.calls(), CONNECTIONS).await.map(Some);
    let loads = [
        ours(&one).await?,
        ours(&many).await?,
        ours(&hybrid).await?,
        ours(&unrecorded).await?,
        Gateway::load(&proxy, CONNECTIONS).await?,
        Gateway::load(&contextforge, CONNECTIONS).await?,
    ];
    bench.progress("calls: measuring");
    let rates = interleave(loads, async |load| match load {
        Some(load) => load.rate(bench.round()).await,
        None => Ok(f64::NAN),
    })
    .await?;
    tokio::try_join!(pack::audit(&one), pack::audit(&many), pack::audit(&hybrid))?;

    let report = bench.report.section(Workload::Calls);
    let names = [
        "Tenzro, recorded, 1 agent",
        "Tenzro, recorded, 1,000 agents",
        "Tenzro, recorded, hybrid",
        "Tenzro, unrecorded",
        "mcp-proxy",
        "ContextForge",
    ];
    for (name, rate) in names.iter().zip(&rates) {
        report.show(name, CALLS_A_SECOND, rate);
    }
    let [one, many, hybrid, unrecorded, proxy, _] = &rates;
    for (name, rate, other, bound) in [
        ("1 agent, to mcp-proxy", one, proxy, 2.0),
        ("1,000 agents, to mcp-proxy", many, proxy, 2.0),
        ("1 agent, to unrecorded", one, unrecorded, 0.6),
        ("1,000 agents, to unrecorded", many, unrecorded, 0.6),
        ("Hybrid, to mcp-proxy", hybrid, proxy, 1.0),
    ] {
        report.judge(name, RATIO, &rate.over(other), AtLeast(bound));
    }
    Ok(())
}
