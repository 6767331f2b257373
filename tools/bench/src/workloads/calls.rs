//! Calls a second through each gateway. Our nodes have the default epoch of a minute.

use anyhow::Result;

use super::Workload;
use crate::{
    bench::{Bench, CONNECTIONS},
    load,
    load::Load,
    node::Node,
    pack,
    peers::{Gateway, contextforge, floor, mcp_proxy},
    report::{
        CALLS_A_SECOND,
        Goal::{AtLeast, AtMost},
        RATIO,
    },
    upstream::Upstream,
};

pub async fn run(bench: &Bench) -> Result<()> {
    bench.progress("calls: starting the gateways");
    let (contextforge, proxy, floor, one, many, hybrid) = tokio::try_join!(
        contextforge::start(bench),
        mcp_proxy::start(bench, Upstream::Plain),
        floor::start(bench),
        Node::new(bench, 1, &[]),
        Node::new(bench, 1000, &[]),
        Node::new(bench, 1, &["--hybrid"]),
    )?;
    let ours = async |node: &Node| Load::open(node.calls(), CONNECTIONS).await.map(Some);
    let mut loads = [
        ours(&one).await?,
        ours(&many).await?,
        ours(&hybrid).await?,
        Gateway::load(&floor, CONNECTIONS).await?,
        Gateway::load(&proxy, CONNECTIONS).await?,
        Gateway::load(&contextforge, CONNECTIONS).await?,
    ];
    bench.progress("calls: measuring");
    let rates = load::rates(loads.each_mut(), bench.round()).await?;
    let costs = loads.map(|load| load.map(|load| load.processor_us).unwrap_or_default());
    tokio::try_join!(pack::audit(&one), pack::audit(&many), pack::audit(&hybrid))?;

    let report = bench.report.section(Workload::Calls);
    let names = [
        "Tenzro, recorded, 1 agent",
        "Tenzro, recorded, 1,000 agents",
        "Tenzro, recorded, hybrid",
        "The floor",
        "mcp-proxy",
        "ContextForge",
    ];
    for (name, rate) in names.iter().zip(&rates) {
        report.show(name, CALLS_A_SECOND, rate);
    }
    // ContextForge works in child processes, whose time is not counted.
    for (name, cost) in names.iter().zip(&costs).take(names.len() - 1) {
        report.show(&format!("{name}, processor time"), "µs", cost);
    }
    let [one, many, hybrid, floor, proxy, _] = &rates;
    report.judge(
        "1 agent, to mcp-proxy",
        RATIO,
        &one.over(proxy),
        AtLeast(2.0),
    );
    report.judge(
        "1,000 agents, to mcp-proxy",
        RATIO,
        &many.over(proxy),
        AtLeast(2.0),
    );
    report.judge(
        "Hybrid, to mcp-proxy",
        RATIO,
        &hybrid.over(proxy),
        AtLeast(0.8),
    );
    report.show("The floor, to mcp-proxy", RATIO, &floor.over(proxy));
    let [one, _, _, floor, proxy, _] = &costs;
    report.judge(
        "Processor time, to mcp-proxy",
        RATIO,
        &one.over(proxy),
        AtMost(0.5),
    );
    report.show(
        "The floor's processor time, to mcp-proxy",
        RATIO,
        &floor.over(proxy),
    );
    Ok(())
}
