//! `tenzro agent audit evidence export`.

use std::{
    io,
    io::{BufWriter, Write},
    path::PathBuf,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};
use futures::future::try_join_all;
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use tenzro_evidence::{Scope, command::PeriodOptions, files};
use tenzro_primitives::{Did, DidKind, Timestamp, printable};
use tenzro_rpc::{
    Client,
    methods::{ExportEvidencePack, PrepareExport},
};

use crate::{globals::Globals, paced::Paced, remote::Remote, url::web_url};

#[derive(Args)]
#[command(group(ArgGroup::new("subject").required(true)))]
pub struct Options {
    /// The agent whose record the pack holds; or a root or a node, for its admin log
    #[arg(long, value_name = "AGENT", group = "subject")]
    agent: Option<Did>,
    /// The root whose every agent the pack holds
    #[arg(long, value_name = "DID", group = "subject")]
    root: Option<Did>,
    #[command(flatten)]
    period: PeriodOptions,
    /// Another node that has served them, to gather from. Its DID is for what --expect-node is
    #[arg(long, value_name = "[DID=]URL")]
    node: Vec<String>,
    /// Add the digests of arguments and results, and who acted. Whoever gets such a pack can try values against them
    #[arg(long)]
    with_digests: bool,
    /// Name this person in their entries, by their e-mail address or their subject. The pack stays whole, and opens no other entry
    #[arg(long, value_name = "ID")]
    person: Option<String>,
    /// Why, for the admin log
    #[arg(long)]
    purpose: Option<String>,
    /// The file to write, compressed if it ends in .zst. It appears only once the pack is whole
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// An RFC 3161 authority to ask for a token, which goes beside the pack as FILE.tsr. It sees only the file's SHA-256
    #[arg(
        long,
        value_name = "URL",
        env = "TENZRO_TIMESTAMP_URL",
        hide_env_values = true
    )]
    timestamp_url: Option<String>,
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let scope = Scope::new(self.agent, self.root, self.period.period())?;
        let authority = self
            .timestamp_url
            .as_deref()
            .map(|url| web_url(url, "--timestamp-url"))
            .transpose()?;
        let cannot_write = || format!("cannot write {}", self.out.display());
        let file = files::stage(&self.out).with_context(cannot_write)?;
        if self
            .out
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("zst"))
        {
            let mut packer = compressing(Paced::new(file.as_file()))?;
            self.gather(globals, scope, &mut packer).await?;
            packer.finish().with_context(cannot_write)?;
        } else {
            self.gather(globals, scope, &mut Paced::new(file.as_file()))
                .await?;
        }
        let name = self.out.display().to_string();
        let bytes = file.as_file().metadata()?.len();
        files::publish(file, &self.out).with_context(cannot_write)?;
        let timestamp = self.stamp(authority).await;
        if self.agent.is_some_and(|did| did.kind() != DidKind::Agent) {
            eprintln!(
                "warning: this DID is not an agent's, so the pack is its admin log and has no calls; for a root's agents, pass --root"
            );
        }
        if scope
            .period
            .to
            .or(scope.period.from)
            .is_some_and(|reach| reach > Timestamp::from(SystemTime::now()))
        {
            eprintln!(
                "warning: the period is not over, so no pack of it is whole; without --to it ends now"
            );
        }
        globals.print(
            &json!({"file": name, "bytes": bytes, "agent_did": self.agent, "root_did": self.root, "timestamp": timestamp}),
            format!("Wrote {} ({}).", printable(&name), HumanBytes(bytes)),
        )
    }

    /// An authority that is down loses no export.
    async fn stamp(&self, authority: Option<reqwest::Url>) -> Option<PathBuf> {
        let warn = |text: String| eprintln!("warning: {}", printable(&text));
        let stamped = match authority {
            Some(authority) => super::timestamp::stamp(&self.out, &authority)
                .await
                .map_err(|error| warn(format!("{error:#}. The pack is written; `tenzro agent audit evidence timestamp` gets its token later")))
                .ok(),
            None => None,
        };
        let beside = files::timestamp_beside(&self.out);
        if stamped.is_none() && beside.exists() {
            warn(format!(
                "{} is for an earlier file of this name, and does not fit this pack",
                beside.display()
            ));
        }
        stamped
    }

    async fn gather(&self, globals: &Globals, scope: Scope, output: &mut impl Write) -> Result<()> {
        let mut params = ExportEvidencePack::default();
        let clients = self.clients(globals).await?;
        (
            params.agent_did,
            params.root_did,
            params.tool_calls,
            params.purpose,
        ) = (self.agent, self.root, Some(true), self.purpose.clone());
        params.digests = self.with_digests.then_some(true);
        params.person.clone_from(&self.person);
        [params.from, params.to] =
            [scope.period.from, scope.period.to].map(|time| time.map(|time| time.to_string()));
        if let [client] = &clients[..] {
            if let Some(shortfall) = download(client, &params, output).await? {
                eprintln!("warning: the pack is INCOMPLETE: {}", printable(&shortfall));
            }
            return Ok(());
        }
        // The packs fit together only as of one block, which has to have every node's latest entries.
        let prepare = PrepareExport::new(scope.target.did());
        params.height = try_join_all(clients.iter().map(|client| client.call(&prepare)))
            .await?
            .into_iter()
            .max();
        // Beside the output, since the temporary directory may be in memory.
        let scratch = || files::stage(&self.out).map(|file| file.into_file());
        let mut packs = Vec::new();
        for client in &clients {
            let mut pack = scratch()?;
            download(client, &params, &mut pack).await?;
            packs.push(pack);
        }
        let progress = ProgressBar::new(
            packs
                .iter()
                .map(|pack| Ok(pack.metadata()?.len()))
                .sum::<io::Result<_>>()?,
        )
        .with_finish(ProgressFinish::AndClear);
        progress.enable_steady_tick(Duration::from_millis(200));
        let mut output = BufWriter::new(progress.wrap_write(output));
        tenzro_export::merge(&mut packs, scratch()?, &mut output)
            .and_then(|()| output.flush())
            .context("the nodes' packs cannot be joined")
    }

    async fn clients(&self, globals: &Globals) -> Result<Vec<Client>> {
        let mut remotes = vec![Remote::connect(globals).await?];
        for node in &self.node {
            let named = node
                .split_once('=')
                .and_then(|(did, url)| Some((Some(did.parse().ok()?), url)));
            let (expect_node, url) = named.unwrap_or((None, node));
            ensure!(
                expect_node.is_some() || globals.expect_node.is_none(),
                "with --expect-node, write each --node as DID=URL"
            );
            let remote = Remote::connect(&Globals {
                rpc: Some(url.into()),
                expect_node,
                ..globals.clone()
            })
            .await?;
            ensure!(
                remotes
                    .iter()
                    .all(|known| known.info.anchor == remote.info.anchor),
                "the node {} runs another chain",
                remote.info.node
            );
            if remotes
                .iter()
                .all(|known| known.info.node != remote.info.node)
            {
                remotes.push(remote);
            }
        }
        let mut clients = Vec::new();
        for remote in remotes {
            clients.push(remote.as_reader().await?);
        }
        Ok(clients)
    }
}

pub fn compressing<W: Write>(file: W) -> io::Result<zstd::Encoder<'static, W>> {
    let mut packer = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
    // Each worker keeps some 30 MB.
    packer.multithread(std::thread::available_parallelism()?.get().min(4) as u32)?;
    packer.include_checksum(true)?;
    Ok(packer)
}

/// Returns why the node expects the pack to be incomplete, if it does.
pub async fn download(
    client: &Client,
    params: &ExportEvidencePack,
    file: &mut impl Write,
) -> Result<Option<String>> {
    let progress = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template(
            "{spinner} Exporting {wide_bar} {human_pos} records",
        )?)
        .with_finish(ProgressFinish::AndClear);
    progress.enable_steady_tick(Duration::from_millis(200));
    let mut pack = client.stream_pack(params).await?;
    if pack.has_format_1() {
        progress.suspend(|| eprintln!("warning: the pack has entries of format 1, whose digests cannot be hidden. Whoever gets it can try values against those"));
    }
    if let Some(names) = pack.silent_witnesses() {
        progress.suspend(|| {
            eprintln!(
                "warning: the pack lacks the cosignature of {}; `tenzro doctor` says why",
                printable(&names)
            )
        });
    }
    progress.set_length(pack.entries().unwrap_or_default());
    while let Some(chunk) = pack
        .next_chunk()
        .await
        .context("the pack broke off, and nothing was written")?
    {
        file.write_all(chunk.as_ref())
            .context("cannot write the pack")?;
        progress.inc(chunk.as_ref().iter().filter(|byte| **byte == b'\n').count() as u64);
    }
    Ok(pack.shortfall())
}
