//! The demo's last steps: a signed package, and what tampering with it or with the database leads to.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tenzro_audit::{EntryReference, Event, Outcome};
use tenzro_runtime::state::State;
use tenzro_store::Store;

use super::{
    stage::Stage,
    story::{EVIDENCE, say_verdict},
};
use crate::data_dir::DataDir;

#[derive(Deserialize)]
struct Exported {
    package_id: String,
    package_hash: String,
    chain_intact: bool,
}

pub async fn tell(stage: &mut Stage, refusal: EntryReference) -> Result<()> {
    stage.step("8. Export a signed package through the forensics API, restart, and download the same bytes.");
    stage.start_node().await?;
    let key = stage.run(&["access", "api-key"], 0).await?;
    fs::write(
        stage.directory.join("node.pub"),
        stage.fetch(&key, "/pubkey", None).await?,
    )?;
    let first = export(stage, &key).await?;
    let bytes = download(stage, &key, &first).await?;
    stage.stop_node().await;
    stage.start_node().await?;
    ensure!(
        download(stage, &key, &first).await? == bytes,
        "the package changed with the restart"
    );
    stage.say("They are the same.");
    stage.stop_node().await;
    verify(stage, "package.json", &bytes, &first, 0)
        .await?
        .lines()
        .for_each(|line| stage.say(line));

    stage.step("9. Tamper with the package: give its last record another action.");
    let mut edited: Value = serde_json::from_slice(&bytes)?;
    edited["records"]
        .as_array_mut()
        .and_then(|records| records.last_mut())
        .context("the package has no records")?["action"] = json!("something/harmless");
    say_verdict(
        stage,
        &verify(
            stage,
            "edited.json",
            edited.to_string().as_bytes(),
            &first,
            1,
        )
        .await?,
    );

    stage.step(&format!("10. Tamper with the database: make entry {} look allowed. The earlier package stays as it was.", refusal.seq));
    allow_in_database(&DataDir::new(stage.data_dir()), refusal)?;
    stage.start_node().await?;
    let check: Value =
        serde_json::from_slice(&stage.fetch(&key, "/v1/forensics/verify", None).await?)?;
    let found = &check["first_break"];
    ensure!(
        check["chain_intact"] == false && found["seq"] == refusal.seq,
        "the node did not find the edit"
    );
    stage.say(format!(
        "chain_intact: false, at entry {}: {}",
        refusal.seq,
        found["reason"].as_str().unwrap_or_default()
    ));
    let second = export(stage, &key).await?;
    let report = verify(
        stage,
        "later.json",
        &download(stage, &key, &second).await?,
        &second,
        1,
    )
    .await?;
    ensure!(
        !second.chain_intact && report.contains("FAIL  record-hashes"),
        "the later package does not show the edit"
    );
    say_verdict(stage, &report);
    say_verdict(
        stage,
        &verify(
            stage,
            "package.json",
            &download(stage, &key, &first).await?,
            &first,
            0,
        )
        .await?,
    );
    Ok(())
}

async fn export(stage: &Stage, key: &str) -> Result<Exported> {
    Ok(serde_json::from_slice(
        &stage
            .fetch(
                key,
                "/v1/forensics/export",
                Some(json!({"purpose": "demo"})),
            )
            .await?,
    )?)
}

async fn download(stage: &Stage, key: &str, package: &Exported) -> Result<Vec<u8>> {
    stage
        .fetch(
            key,
            &format!("/v1/forensics/packages/{}/download", package.package_id),
            None,
        )
        .await
}

async fn verify(
    stage: &Stage,
    file: &str,
    bytes: &[u8],
    package: &Exported,
    exit_code: i32,
) -> Result<String> {
    fs::write(stage.directory.join(file), bytes)?;
    let options = [
        "verify",
        "--file",
        file,
        "--pubkey",
        "node.pub",
        "--expect-hash",
        &package.package_hash,
    ];
    stage
        .run(&[&EVIDENCE[..], &options].concat(), exit_code)
        .await
}

fn allow_in_database(
    data_dir: &DataDir,
    EntryReference { session, seq, .. }: EntryReference,
) -> Result<()> {
    let store = Store::open(
        &data_dir.database(),
        &data_dir.genesis()?.context("the node has no genesis")?,
    )?;
    let (mut signed, chain_hash) = store
        .log
        .entry(session, seq)?
        .zip(store.log.chain_hash(session, seq)?)
        .context("the entry is not in the database")?;
    if let Event::ToolCall(call) = &mut signed.entry.event {
        call.outcome = Outcome::ALLOWED;
    }
    let mut batch = store.log.batch();
    let owner = store.latest_state().owner(signed.entry.session.subject)?;
    batch.put_entry(&signed, &[], owner.tenant, chain_hash)?;
    Ok(batch.sync()?)
}
