//! The measurements of `docs/reference/figures.md`. `make figures` runs them; they judge no speed.

use std::{
    fs,
    io::Write,
    time::{Duration, Instant},
};

use futures::future::join_all;
use serde_json::json;
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_primitives::{Amount, Timestamp};
use tenzro_runtime::{Action, Payment};

use crate::harness::*;

/// With the default rules a day has this many epochs, and an idle network as many blocks.
const MINUTES_A_DAY: f64 = 1440.0;
const SAMPLE_MINUTES: u64 = 40;
const SCHEMES: [(&str, &str); 2] = [("classical", ""), ("hybrid", " --hybrid")];

fn processor_seconds(node: &Node) -> f64 {
    let threads = fs::read_dir(format!("/proc/{}/task", node.pid())).unwrap();
    let statistics =
        threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
    statistics
        .map(|line| line.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9)
        .sum()
}

fn megabytes_written(node: &Node) -> f64 {
    let text = fs::read_to_string(format!("/proc/{}/io", node.pid())).unwrap();
    text.lines()
        .find_map(|line| line.strip_prefix("write_bytes: "))
        .unwrap()
        .parse::<f64>()
        .unwrap()
        / 1e6
}

/// Stops the node to size its tables, which opening the database flushes, and starts it again.
async fn megabytes_and_height(node: &mut Node) -> (f64, u64) {
    node.terminate();
    let height = node.store().tip().height.0;
    let files = fs::read_dir(node.path("data/db"))
        .unwrap()
        .map(Result::unwrap);
    let bytes: u64 = files
        .filter(|file| file.path().extension().is_some_and(|kind| kind == "sst"))
        .map(|file| file.metadata().unwrap().len())
        .sum();
    node.start();
    node.until_recording().await;
    (bytes as f64 / 1e6, height)
}

fn median_and_95th(mut times: Vec<Duration>) -> [f64; 2] {
    times.sort();
    [50, 95].map(|percent| times[times.len() * percent / 100].as_secs_f64() * 1000.0)
}

fn bare_sync_ms(node: &Node) -> f64 {
    let mut file = fs::File::create(node.path("probe")).unwrap();
    let sync = |_| {
        let start = Instant::now();
        file.write_all(&[1; 4096])
            .and_then(|()| file.sync_data())
            .unwrap();
        start.elapsed()
    };
    median_and_95th((0..200).map(sync).collect())[0]
}

async fn finality_ms(node: &Node, payments: std::ops::Range<u64>) -> [f64; 2] {
    let root = SoftwareKey::load(&node.path("data/keys/root.key")).unwrap();
    let chain = node.genesis().anchor().chain();
    let mut times = Vec::new();
    for number in payments {
        let transaction = root
            .transaction(
                &chain,
                Action::Pay(Payment {
                    number,
                    to: root.did(),
                    amount: Amount(1),
                    reference: String::new(),
                }),
                Timestamp::MAX,
            )
            .unwrap();
        let start = Instant::now();
        node.submit(&transaction).await;
        times.push(start.elapsed());
    }
    median_and_95th(times)
}

#[tokio::test]
#[ignore = "a measurement"]
async fn an_idle_dev_node() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    node.mcp(&agent).call("echo", json!({})).await;
    node.export(&agent);
    let before = megabytes_written(&node);
    // An idle node makes one empty commit an hour, and so does an export.
    (0..24).for_each(|_| drop(node.export(&agent)));
    let commits = megabytes_written(&node) - before;
    tokio::time::sleep(Duration::from_secs(15)).await;
    let processor = processor_seconds(&node);
    let written = megabytes_written(&node);
    tokio::time::sleep(Duration::from_secs(60)).await;
    let share = (processor_seconds(&node) - processor) / 0.6;
    let at_rest = (megabytes_written(&node) - written) * MINUTES_A_DAY;
    println!(
        "idle dev node: {share:.3}% of a core; writes {at_rest:.1} MB a day at rest, and {commits:.1} MB for its 24 commits"
    );
}

#[tokio::test]
#[ignore = "a measurement"]
async fn the_time_to_finality() {
    for (scheme, option) in SCHEMES {
        let (mut nodes, _) = network(4, option.trim()).await;
        let [median, slow] = finality_ms(&nodes[0], 0..200).await;
        let sync = bare_sync_ms(&nodes[0]);
        nodes[3].kill();
        let [median_of_three, slow_of_three] = finality_ms(&nodes[0], 200..224).await;
        println!(
            "{scheme}: finality {median:.0} ms, p95 {slow:.0} ms, {:.0} times a bare sync of {sync:.2} ms",
            median / sync
        );
        println!(
            "{scheme}, one validator dead: {median_of_three:.0} ms, p95 {slow_of_three:.0} ms"
        );
    }
}

#[tokio::test]
#[ignore = "a measurement"]
async fn the_growth_of_an_idle_networks_disks() {
    for (scheme, option) in SCHEMES {
        let (mut nodes, _) = network(4, &format!("--idle-block 1s{option}")).await;
        let (before, first) = megabytes_and_height(&mut nodes[0]).await;
        tokio::time::sleep(Duration::from_secs(SAMPLE_MINUTES)).await;
        let (after, last) = megabytes_and_height(&mut nodes[0]).await;
        println!(
            "{scheme}, idle: {:.1} MB a day",
            (after - before) / (last - first) as f64 * MINUTES_A_DAY
        );
    }
}

#[tokio::test]
#[ignore = "a measurement"]
async fn the_growth_of_a_busy_networks_disks() {
    for (scheme, option) in SCHEMES {
        let (mut nodes, _) = network(4, &format!("--epoch 1h{option}")).await;
        let agents: Vec<Vec<Agent>> = nodes
            .iter()
            .map(|node| {
                (0..11)
                    .map(|number| node.agent(&format!("a{number}"), "*"))
                    .collect()
            })
            .collect();
        let (before, _) = megabytes_and_height(&mut nodes[0]).await;
        for minute in 0..SAMPLE_MINUTES {
            for (node, agents) in nodes.iter().zip(&agents) {
                join_all((0..60).map(async |call| {
                    node.mcp(&agents[call % 10])
                        .call("echo", json!({"minute": minute, "call": call}))
                        .await
                }))
                .await;
                // The export of the agent that makes no calls ends the epoch.
                node.export(&agents[10]);
            }
        }
        let (after, _) = megabytes_and_height(&mut nodes[0]).await;
        assert_eq!(
            nodes[0].verified(&agents[0][0])["tool_calls"],
            6 * SAMPLE_MINUTES
        );
        println!(
            "{scheme}, busy: {:.0} MB a day",
            (after - before) / SAMPLE_MINUTES as f64 * MINUTES_A_DAY
        );
    }
}
