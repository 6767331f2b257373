//! How long people wait at a large node: for the check of its log, for a package, and for the console's pages.

use anyhow::{Context, Result, ensure};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tenzro_requests::Right;
use tenzro_rpc::methods::{CreateApiKey, CreateConsoleLink};

use super::{Workload, archive::Archive};
use crate::{
    node::{Node, client_of},
    report::count,
    samples::{interleave, milliseconds},
};

pub async fn run(archive: &Archive<'_>) -> Result<()> {
    let node = &archive.node;
    let period = &archive.period;
    node.bench.progress("forensics");
    let report = node.bench.report.section(Workload::Forensics);
    let key = node
        .root
        .client(Right::Operate)?
        .call(&CreateApiKey::default())
        .await?
        .api_key;

    let check = request(node, Method::GET, "/v1/forensics/verify")?.bearer_auth(&key);
    let time = time_of(&check, |answer| {
        answer["chain_intact"] == true
            && answer["records_checked"] == node.answered_calls.get() + node.agents.len() as u64
    })
    .await?;
    report.show("GET /v1/forensics/verify", "s", &(time / 1e3).into());

    let export = request(node, Method::POST, "/v1/forensics/export")?
        .bearer_auth(&key)
        .json(&json!({"purpose": "benchmark", "from": period.from, "to": period.to}));
    let is_whole =
        |answer: &Value| answer["chain_intact"] == true && answer["record_count"] == period.calls;
    let [times] = interleave([export], async |export| time_of(export, is_whole).await).await?;
    report.show(
        &format!("A package of {} records", count(period.calls)),
        "ms",
        &times,
    );

    let token = console_token(node).await?;
    for page in ["timeline", "timeline?class=held", "overview"] {
        let path = format!("/console/api/{page}");
        let page = request(node, Method::GET, &path)?.bearer_auth(&token);
        let [times] =
            interleave([page], async |page| time_of(page, Value::is_object).await).await?;
        report.show(&format!("GET {path}"), "ms", &times);
    }
    Ok(())
}

async fn console_token(node: &Node<'_>) -> Result<String> {
    let link = node
        .root
        .client(Right::Operate)?
        .call(&CreateConsoleLink {})
        .await?;
    let (_, secret) = link
        .split_once("#link=")
        .context("the console's link has no secret")?;
    let request = request(node, Method::POST, "/console/api/session")?;
    let answer = answer(&request.json(&json!({"link": secret}))).await?;
    Ok(answer["token"]
        .as_str()
        .context("the console gave no token")?
        .into())
}

fn request(node: &Node, method: Method, path: &str) -> Result<RequestBuilder> {
    let (client, url) = client_of(node.address)?.route("/")?;
    Ok(client.request(method, url.join(path)?))
}

/// In milliseconds.
async fn time_of(request: &RequestBuilder, is_right: impl Fn(&Value) -> bool) -> Result<f64> {
    milliseconds(async {
        let answer = answer(request).await?;
        ensure!(is_right(&answer), "a wrong answer: {answer}");
        Ok(())
    })
    .await
}

async fn answer(request: &RequestBuilder) -> Result<Value> {
    let response = request
        .try_clone()
        .context("a request is a stream")?
        .send()
        .await?;
    let status = response.status();
    let text = response.text().await?;
    ensure!(status.is_success(), "{status}: {text}");
    Ok(serde_json::from_str(&text)?)
}
