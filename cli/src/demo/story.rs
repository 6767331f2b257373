//! The steps of the demo. Each checks what it claims, and ends the demo if that does not hold.

use std::{fs, time::Duration};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};
use tenzro_audit::EntryReference;
use tenzro_genesis::Anchor;
use tenzro_primitives::Did;
use tenzro_rpc::{Client, ClientError, RpcError, methods::GetAuditProof};
use tenzro_runtime::check::Item;

use super::{
    script::{Call, Script},
    stage::{Stage, abridged},
};
use crate::genesis::anchor_flags;

pub const EVIDENCE: [&str; 3] = ["agent", "audit", "evidence"];
const COMMIT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_SHOWN_CHARACTERS: usize = 110;

#[derive(Serialize)]
pub struct Report {
    anchor: Anchor,
    agent_did: Did,
    entries: u64,
}

pub struct Agent {
    did: Did,
    token: String,
}

pub async fn tell(stage: &mut Stage, script: &Script) -> Result<Report> {
    stage.step("1. Start a node: one validator, with a software identity.");
    let banner = stage.start_node().await?;
    let anchor = banner.anchor;
    stage.say(format!(
        "It serves {}, in front of: {}",
        banner.mcp,
        banner.upstreams.join(", ")
    ));

    stage
        .step("2. Put an agent's Terms on chain, and give it a token. That is entry 0 of its log.");
    let agent = create_agent(stage, &script.allow).await?;

    stage.step("3. The agent calls tools. Each call, allowed or refused, is signed and on disk before the reply.");
    let refusal = make_calls(stage, script, &agent).await?;

    stage.step("4. The node commits the session to the chain.");
    let item = committed(&Client::new(&banner.rpc)?, agent.did, refusal.seq).await?;
    let check: Call = format!("verify_evidence={}", json!({"items": [item]})).parse()?;
    let (checked, result) = call(stage, &agent, &check).await?;
    let answer = &result["structuredContent"]["items"][0];
    ensure!(
        answer["verified_on_chain"] == true,
        "the chain does not back entry {}",
        refusal.seq
    );
    stage.say(format!(
        "entry {}  verify_evidence: entry {} is fixed in block {}",
        checked.seq, refusal.seq, answer["facts"]["committed_height"]
    ));

    stage.step(
        "5. Export the evidence, stop the node, and verify with nothing but the genesis anchor.",
    );
    export(stage, &agent).await?;
    stage.stop_node().await;
    verify(stage, &anchor, "pack.json", 0)
        .await?
        .lines()
        .for_each(|line| stage.say(line));

    stage.step("6. Restart the node. The same session goes on.");
    stage.start_node().await?;
    let (next, _) = call(stage, &agent, &script.refused).await?;
    ensure!(
        (next.session, next.seq) == (checked.session, checked.seq + 1),
        "the session did not go on after the restart"
    );
    stage.say(format!(
        "entry {}  refused  {}",
        next.seq, script.refused.tool
    ));
    export(stage, &agent).await?;
    stage.stop_node().await;
    say_verdict(stage, &verify(stage, &anchor, "pack.json", 0).await?);

    stage
        .step("7. Tamper with the pack: first make the last call look allowed, then leave it out.");
    tamper(stage, &anchor).await?;
    super::package::tell(stage, refusal).await?;
    stage.stop_node().await;
    super::witness::tell(stage, script).await?;
    Ok(Report {
        anchor,
        agent_did: agent.did,
        entries: next.seq + 1,
    })
}

pub async fn create_agent(stage: &Stage, allow: &[String]) -> Result<Agent> {
    let mut arguments = vec!["agent", "create", "clerk", "--allow"];
    arguments.extend(allow.iter().map(String::as_str));
    let did = stage.run(&arguments, 0).await?;
    stage.say(abridged(&did));
    Ok(Agent {
        token: stage.run(&["agent", "token", &did], 0).await?,
        did: did.parse()?,
    })
}

/// Returns the entry of the refused call.
async fn make_calls(stage: &Stage, script: &Script, agent: &Agent) -> Result<EntryReference> {
    let offered = offered_tools(stage).await?;
    if script.allowed.is_empty() {
        stage.say(format!(
            "No tool of yours is called unless you name it with --call. On offer: {}",
            offered.join(", ")
        ));
    }
    for Call { tool, .. } in &script.allowed {
        ensure!(
            offered.contains(tool),
            "no server offers {tool}; on offer: {}",
            offered.join(", ")
        );
    }
    for allowed in &script.allowed {
        let (entry, result) = call(stage, agent, allowed).await?;
        ensure!(
            result["isError"] != true,
            "{} failed: {}",
            allowed.tool,
            first_words(&result)
        );
        stage.say(format!(
            "entry {}  allowed  {}: {}",
            entry.seq,
            allowed.tool,
            first_words(&result)
        ));
    }
    let (entry, result) = call(stage, agent, &script.refused).await?;
    ensure!(
        result["isError"] == true,
        "{} was not refused",
        script.refused.tool
    );
    stage.say(format!(
        "entry {}  refused  {}",
        entry.seq,
        first_words(&result)
    ));
    Ok(entry)
}

/// An agent sees only what it may call, so this asks as one that may call anything, and calls nothing.
async fn offered_tools(stage: &Stage) -> Result<Vec<String>> {
    let did = stage
        .run_unseen(&["agent", "create", "onlooker", "--allow", "*"], 0)
        .await?;
    let token = stage.run_unseen(&["agent", "token", &did], 0).await?;
    let listed = stage.mcp(&token, "tools/list", &json!({})).await?;
    let tools = listed["tools"].as_array().into_iter().flatten();
    Ok(tools
        .filter_map(|tool| tool["name"].as_str())
        .map(String::from)
        .collect())
}

pub async fn call(stage: &Stage, agent: &Agent, call: &Call) -> Result<(EntryReference, Value)> {
    #[derive(Serialize)]
    struct Params<'a> {
        name: &'a str,
        arguments: &'a RawValue,
    }
    let result = stage
        .mcp(
            &agent.token,
            "tools/call",
            &Params {
                name: &call.tool,
                arguments: &call.arguments,
            },
        )
        .await?;
    let entry = serde_json::from_value(result["_meta"]["tenzro/entry"].clone());
    Ok((entry.context("a reply names no entry")?, result))
}

async fn committed(client: &Client, agent: Did, seq: u64) -> Result<Item> {
    let wait = async {
        loop {
            match client.call(&GetAuditProof::new(agent, seq)).await {
                Err(ClientError::Node(RpcError {
                    code: RpcError::NOT_FOUND,
                    ..
                })) => tokio::time::sleep(Duration::from_millis(100)).await,
                outcome => return outcome,
            }
        }
    };
    Ok(tokio::time::timeout(COMMIT_TIMEOUT, wait)
        .await
        .context("the node made no commit")??)
}

pub async fn export(stage: &Stage, agent: &Agent) -> Result<()> {
    let did = agent.did.to_string();
    stage
        .run(
            &[
                &EVIDENCE[..],
                &["export", "--agent", &did, "--out", "pack.json"],
            ]
            .concat(),
            0,
        )
        .await
        .map(drop)
}

async fn verify(stage: &Stage, anchor: &Anchor, file: &str, exit_code: i32) -> Result<String> {
    let flags = anchor_flags(anchor);
    let arguments: Vec<&str> = EVIDENCE
        .into_iter()
        .chain(["verify", "--file", file])
        .chain(flags.split(' '))
        .collect();
    stage.run(&arguments, exit_code).await
}

async fn tamper(stage: &Stage, anchor: &Anchor) -> Result<()> {
    let mut pack: Value = serde_json::from_slice(&fs::read(stage.directory.join("pack.json"))?)?;
    let last = pack["log"]
        .as_array_mut()
        .and_then(|log| log.last_mut())
        .context("the pack has no log")?;
    last["entry"]["outcome"] = json!({"status": "allowed"});
    fs::write(stage.directory.join("edited.json"), pack.to_string())?;
    say_verdict(stage, &verify(stage, anchor, "edited.json", 1).await?);
    pack["log"].as_array_mut().and_then(Vec::pop);
    fs::write(stage.directory.join("cut.json"), pack.to_string())?;
    say_verdict(stage, &verify(stage, anchor, "cut.json", 3).await?);
    Ok(())
}

pub fn say_verdict(stage: &Stage, report: &str) {
    let telling = ["FAIL", "VERIFIED", "INCOMPLETE"];
    report
        .lines()
        .filter(|line| {
            telling
                .iter()
                .any(|word| line.trim_start().starts_with(word))
        })
        .for_each(|line| stage.say(line));
}

fn first_words(result: &Value) -> String {
    let text = result["content"][0]["text"].as_str().unwrap_or_default();
    let sentence = text
        .split_inclusive(". ")
        .next()
        .and_then(|sentence| sentence.lines().next())
        .unwrap_or_default();
    sentence
        .trim_end()
        .chars()
        .take(MAX_SHOWN_CHARACTERS)
        .collect()
}
