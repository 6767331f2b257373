//! Streams of a model. The provider sends its first token at once, and the rest when it is told to.

use std::{convert::Infallible, fs, net::SocketAddr};

use anyhow::{Context, Result, ensure};
use axum::{Router, body::Body, http::header::CONTENT_TYPE, routing::post};
use futures::{StreamExt, TryStreamExt, stream};
use reqwest::{Client, Response};
use serde_json::json;
use tokio::{net::TcpListener, sync::watch};

use super::Workload;
use crate::{
    bench::{Bench, CONNECTIONS},
    node::Node,
    report::{
        Goal::{AtMost, Under},
        RATIO,
    },
    samples::{Samples, interleave},
};

const STREAMS: usize = 1000;
const CALLS_A_ROUND: u64 = 300;
const FIRST: &str =
    "data: {\"model\":\"m\",\"choices\":[{\"index\":0,\"delta\":{\"content\":\"Hello\"}}]}\n\n";
const REST: &str = "data: {\"choices\":[{\"index\":0,\"delta\":{},\"finish_reason\":\"stop\"}],\"usage\":{\"prompt_tokens\":1000,\"completion_tokens\":1}}\n\ndata: [DONE]\n\n";

struct Caller {
    client: Client,
    url: String,
    token: String,
}

pub async fn run(bench: &Bench) -> Result<()> {
    bench.progress("models");
    let may_end = watch::Sender::new(true);
    let provider = serve(may_end.subscribe()).await?;
    let node = node_before(bench, provider).await?;
    let client = Client::builder().no_proxy().build()?;
    let caller = |url: String, agent: usize| Caller {
        client: client.clone(),
        url,
        token: node.agents[agent % node.agents.len()].token.clone(),
    };
    let through = |agent| {
        caller(
            format!("http://{}/llm/local/chat/completions", node.address),
            agent,
        )
    };
    let both = [
        caller(format!("http://{provider}/chat/completions"), 0),
        through(0),
    ];
    let calls = bench.scaled(CALLS_A_ROUND);
    let [direct, recorded] =
        interleave(both, async |caller| caller.first_token_ms(calls).await).await?;

    may_end.send_replace(false);
    let opening = stream::iter(0..STREAMS).map(async |number| through(number).begin().await);
    let open: Vec<Response> = opening.buffer_unordered(CONNECTIONS).try_collect().await?;
    may_end.send_replace(true);
    futures::future::try_join_all(open.into_iter().map(finish)).await?;

    let report = bench.report.section(Workload::Models);
    report.show("First token, from the provider", "ms", &direct);
    report.show(
        "First token, through the node, to that",
        RATIO,
        &recorded.over(&direct),
    );
    report.judge(
        "Added to the first token",
        "ms",
        &recorded.with(&direct, |ours, bare| ours - bare),
        Under(2.0),
    );
    report.judge(
        "Peak with 1,000 streams",
        "MB",
        &node.peak_megabytes().into(),
        AtMost(256.0),
    );
    Ok(())
}

async fn node_before(bench: &Bench, provider: SocketAddr) -> Result<Node<'_>> {
    let mut node = Node::new(bench, 10, &[]).await?;
    node.stop().await?;
    let settings = fs::read_to_string(node.path("data/node.toml"))?;
    fs::write(
        node.path("data/node.toml"),
        format!("{settings}\n[models.local]\nurl = \"http://{provider}\"\n"),
    )?;
    fs::write(
        node.path("policy.cedar"),
        "permit (principal, action, resource);",
    )?;
    node.start().await?;
    Ok(node)
}

async fn serve(may_end: watch::Receiver<bool>) -> Result<SocketAddr> {
    let reply = async move |_request: String| {
        let mut may_end = may_end.clone();
        let rest = stream::once(async move {
            _ = may_end.wait_for(|may_end| *may_end).await;
            REST
        });
        let events = stream::iter([FIRST]).chain(rest).map(Ok::<_, Infallible>);
        (
            [(CONTENT_TYPE, "text/event-stream")],
            Body::from_stream(events),
        )
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
    tokio::spawn(
        axum::serve(
            listener,
            Router::new().route("/chat/completions", post(reply)),
        )
        .into_future(),
    );
    Ok(address)
}

impl Caller {
    /// Returns once the first token has come. The prompt has 4 kB.
    async fn begin(&self) -> Result<Response> {
        let body = json!({"model": "m", "stream": true, "messages": [{"role": "user", "content": "word ".repeat(800)}]});
        let request = self
            .client
            .post(&self.url)
            .bearer_auth(&self.token)
            .json(&body);
        let mut response = request.send().await?.error_for_status()?;
        let first = response.chunk().await?.context("the stream is empty")?;
        ensure!(
            first.starts_with(FIRST.as_bytes()),
            "a stream begins wrongly"
        );
        Ok(response)
    }

    /// The median.
    async fn first_token_ms(&self, calls: u64) -> Result<f64> {
        let mut times = Samples::default();
        for _ in 0..calls {
            let start = std::time::Instant::now();
            let response = self.begin().await?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
            response.bytes().await?;
        }
        Ok(times.median())
    }
}

async fn finish(response: Response) -> Result<()> {
    ensure!(
        response.text().await?.ends_with("data: [DONE]\n\n"),
        "a stream broke off"
    );
    Ok(())
}
