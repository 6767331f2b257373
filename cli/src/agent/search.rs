//! `tenzro agent audit log` with a filter: entries in order of time, across sessions and agents.

use std::{
    collections::HashMap,
    io::{self, Write},
    time::{Duration, Instant},
};

use anyhow::Result;
use clap::{Args, ValueEnum};
use tenzro_audit::SignedEntry;
use tenzro_evidence::command::PeriodOptions;
use tenzro_primitives::{Did, DidKind, Digest, Timestamp, printable};
use tenzro_rpc::{
    Client,
    methods::{FoundEntries, SearchEntries},
};

use super::log::{DEFAULT_LIMIT, line};
use crate::{
    globals::Globals,
    remote::{Remote, SIGNATURE_LIFE},
};

const MORE: &str = "There may be more: raise --limit, or narrow the search.";
const PAGE: usize = 1024;
const POLL: Duration = Duration::from_millis(500);
/// The members of a pool write side by side, so an entry can appear after a later one.
const POOL_OVERLAP: Duration = Duration::from_secs(2);

#[derive(Args)]
#[group(skip)]
#[command(group(clap::ArgGroup::new("filters").multiple(true).args(["all", "from", "to", "since", "tool", "outcome", "run", "follow", "format"])))]
pub struct Filters {
    /// The entries of every agent under your root, or under the root that you name
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    period: PeriodOptions,
    /// Only those of this last span of time, such as 2h
    #[arg(long, value_name = "DURATION", conflicts_with = "from", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
    /// Only the calls whose upstream/tool has this in it
    #[arg(long, value_name = "TEXT")]
    tool: Option<String>,
    #[arg(long, ignore_case = true, value_parser = ["allowed", "refused", "held"])]
    outcome: Option<String>,
    /// Only the calls of this run
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Go on printing entries as they come. Without --from or --since it begins now
    #[arg(long, short, conflicts_with = "to")]
    follow: bool,
    /// Print one event a line, as the node sends them to a SIEM
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Ocsf,
}

impl Filters {
    pub(super) fn is_given(&self) -> bool {
        self.narrows() || self.format.is_some()
    }

    fn narrows(&self) -> bool {
        let has_words = self.tool.is_some() || self.outcome.is_some() || self.run.is_some();
        self.all
            || self.follow
            || has_words
            || self.since.is_some()
            || self.period.period() != Default::default()
    }

    pub(super) async fn run(
        &self,
        globals: &Globals,
        remote: &Remote,
        subject: Option<Did>,
        person: Option<String>,
        limit: Option<usize>,
    ) -> Result<()> {
        let params = SearchEntries {
            person,
            ..self.params(remote, subject).await?
        };
        if self.follow {
            return self.follow(globals, params).await;
        }
        let mut pages = Pages {
            client: remote.as_reader().await?,
            params,
            is_over: false,
        };
        if self.format.is_none() {
            return print_all(globals, pages.up_to(limit.unwrap_or(DEFAULT_LIMIT)).await?);
        }
        let mut left = limit.unwrap_or(usize::MAX);
        while let Some(found) = pages.next(left).await? {
            left -= found.entries.len();
            warn_of_gaps(&found);
            if left == 0 && found.next.is_some() {
                eprintln!("{MORE}");
            }
            found
                .entries
                .iter()
                .try_for_each(|signed| self.print_one(globals, signed, &found))?;
        }
        Ok(())
    }

    async fn params(&self, remote: &Remote, subject: Option<Did>) -> Result<SearchEntries> {
        let (agent_did, root_did) = match subject {
            Some(subject) if subject.kind() == DidKind::Agent || !self.all => (Some(subject), None),
            Some(root) => (None, Some(root)),
            None => (None, Some(remote.root().await?.did())),
        };
        let period = self.period.period();
        let ago = self.since.or(self.follow.then_some(Duration::ZERO));
        Ok(SearchEntries {
            agent_did,
            root_did,
            from: period.from.or(ago.map(|span| remote.info.time.minus(span))),
            to: period.to,
            tool: self
                .tool
                .as_deref()
                .map(|text| text.trim_matches('*').into()),
            outcome: self.outcome.as_deref().map(str::to_ascii_lowercase),
            run: self.run.clone(),
            ..SearchEntries::default()
        })
    }

    async fn follow(&self, globals: &Globals, mut params: SearchEntries) -> Result<()> {
        let mut is_first_page = true;
        let mut printed = HashMap::<Digest, Timestamp>::new();
        loop {
            // A pass lasts only so long.
            let remote = Remote::connect(globals).await?;
            let (client, signed_in) = (remote.as_reader().await?, Instant::now());
            let overlap = remote.info.pool.map_or(Duration::ZERO, |_| POOL_OVERLAP);
            while signed_in.elapsed() < SIGNATURE_LIFE / 2 {
                let mut pages = Pages {
                    client: client.clone(),
                    params: params.clone(),
                    is_over: false,
                };
                while let Some(found) = pages.next(PAGE).await? {
                    if std::mem::take(&mut is_first_page) {
                        warn_of_gaps(&found);
                    }
                    for signed in found
                        .entries
                        .iter()
                        .filter(|signed| printed.insert(signed.hash, signed.entry.time).is_none())
                    {
                        self.print_one(globals, signed, &found)?;
                    }
                    params.from = params.from.max(
                        found
                            .entries
                            .last()
                            .map(|last| last.entry.time.minus(overlap)),
                    );
                    printed.retain(|_, time| Some(*time) >= params.from);
                }
                tokio::time::sleep(POLL).await;
            }
        }
    }

    fn print_one(
        &self,
        globals: &Globals,
        signed: &SignedEntry,
        found: &FoundEntries,
    ) -> Result<()> {
        match self.format {
            Some(Format::Ocsf) => Ok(writeln!(
                io::stdout(),
                "{}",
                tenzro_telemetry::ocsf::event(signed, name_of(signed, found))
            )?),
            None => globals.print(signed, described(signed, found)),
        }
    }
}

struct Pages {
    client: Client,
    params: SearchEntries,
    is_over: bool,
}

impl Pages {
    async fn next(&mut self, limit: usize) -> Result<Option<FoundEntries>> {
        if self.is_over || limit == 0 {
            return Ok(None);
        }
        self.params.limit = Some(limit.min(PAGE));
        let found = self.client.call(&self.params).await?;
        self.params.after.clone_from(&found.next);
        self.is_over = found.next.is_none();
        Ok(Some(found))
    }

    async fn up_to(&mut self, limit: usize) -> Result<FoundEntries> {
        let mut all = FoundEntries::default();
        while let Some(found) = self.next(limit.saturating_sub(all.entries.len())).await? {
            all.entries.extend(found.entries);
            all.names.extend(found.names);
            all.emails.extend(found.emails);
            all.approvers.extend(found.approvers);
            all.gaps.extend(found.gaps);
            all.next = found.next;
        }
        Ok(all)
    }
}

fn warn_of_gaps(found: &FoundEntries) {
    found
        .gaps
        .iter()
        .for_each(|gap| eprintln!("Not searched: {}", printable(gap)));
}

fn print_all(globals: &Globals, found: FoundEntries) -> Result<()> {
    let mut lines: Vec<String> = found
        .gaps
        .iter()
        .map(|gap| printable(&format!("Not searched: {gap}")))
        .collect();
    lines.extend(found.entries.iter().map(|signed| described(signed, &found)));
    match found.entries.last() {
        Some(_) if found.next.is_some() => lines.push(MORE.into()),
        Some(_) => {}
        None => lines.push("No entry matches.".into()),
    }
    globals.print(&found, lines.join("\n"))
}

fn name_of<'a>(signed: &SignedEntry, found: &'a FoundEntries) -> &'a str {
    found
        .names
        .get(&signed.entry.session.subject)
        .map_or("", String::as_str)
}

/// With who allowed it.
fn described(signed: &SignedEntry, found: &FoundEntries) -> String {
    let terms = signed
        .entry
        .event
        .call()
        .map(|call| format!(", under Terms version {}", call.principal.terms_version));
    let approver = found
        .approvers
        .get(&signed.hash)
        .map(|approver| format!(", granted by {approver}"));
    let run = signed
        .entry
        .context
        .as_ref()
        .and_then(|context| context.run.as_ref())
        .map(|run| format!(", in run {run}"));
    let grounds: String = [terms, approver, run].into_iter().flatten().collect();
    format!(
        "{}{}{}",
        printable(name_of(signed, found)),
        line(signed, &found.emails),
        printable(&grounds)
    )
}
