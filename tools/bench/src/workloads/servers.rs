//! Calls a second to the other kinds of server that users have, beside `mcp-proxy`.

use anyhow::Result;

use super::Workload;
use crate::{
    bench::{Bench, CONNECTIONS},
    load::{self, Load},
    node::Node,
    pack,
    peers::{Gateway, mcp_proxy},
    report::{CALLS_A_SECOND, Goal::AtLeast, RATIO},
    upstream::Upstream,
};

pub async fn run(bench: &Bench) -> Result<()> {
    let report = bench.report.section(Workload::Servers);
    for (name, upstream, connections) in [
        ("A stdio server", Upstream::Stdio, CONNECTIONS),
        ("A result of 1 MB", Upstream::Large, 8),
        ("A streamed reply", Upstream::Streamed, CONNECTIONS),
        ("A server behind TLS", Upstream::Tls, CONNECTIONS),
    ] {
        bench.progress(name);
        let node = Node::before(upstream, bench, 1, &[]).await?;
        let proxy = mcp_proxy::start(bench, upstream).await?;
        let mut loads = [
            Some(Load::open(node.calls(), connections).await?),
            Gateway::load(&proxy, connections).await?,
        ];
        let [ours, theirs] = load::rates(loads.each_mut(), bench.round() / 3).await?;
        pack::audit(&node).await?;
        report.show(&format!("{name}, Tenzro"), CALLS_A_SECOND, &ours);
        report.show(&format!("{name}, mcp-proxy"), CALLS_A_SECOND, &theirs);
        report.judge(
            &format!("{name}, to mcp-proxy"),
            RATIO,
            &ours.over(&theirs),
            AtLeast(1.0),
        );
    }
    Ok(())
}
