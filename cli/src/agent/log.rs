//! `tenzro agent audit log`: entries as the node gives them, one a line. It checks nothing.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use tenzro_audit::{SessionId, SignedEntry};
use tenzro_primitives::{Did, printable};
use tenzro_rpc::{
    Client,
    methods::{GetToolCallRecords, ToolCallRecords},
};

use crate::{globals::Globals, remote::Remote};

#[derive(Args)]
pub struct Options {
    /// An agent, a root or the node [default: the node; with a filter, all your agents]
    #[arg(value_name = "AGENT")]
    did: Option<Did>,
    #[command(flatten)]
    search: super::search::Filters,
    /// Begin with this session. A restore of the node begins a new one [default: the oldest; with --from-seq, the current one]
    #[arg(long, value_name = "ID", conflicts_with = "filters")]
    session: Option<SessionId>,
    #[arg(long, value_name = "SEQ", conflicts_with = "filters")]
    from_seq: Option<u64>,
    /// Only what was done for this person, by their e-mail address or their subject
    #[arg(long, value_name = "ID")]
    person: Option<String>,
    /// How many to print. Without a filter it is at most 4096 [default: 256; with --format ocsf or --follow, all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

pub(super) const DEFAULT_LIMIT: usize = 256;

impl Options {
    fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }

    pub async fn run(self, globals: &Globals, remote: &Remote) -> Result<()> {
        if self.search.is_given() || (self.person.is_some() && self.did.is_none()) {
            return self
                .search
                .run(globals, remote, self.did, self.person, self.limit)
                .await;
        }
        let records = self
            .read(
                &remote.as_reader().await?,
                self.did.unwrap_or(remote.info.node),
            )
            .await?;
        let has_several = records.sessions.len() > 1;
        let mut lines = Vec::new();
        for held in records.sessions.iter().filter(|held| held.first_seq > 0) {
            lines.push(format!(
                "The first {} entries of session {} are archived and pruned.",
                held.first_seq, held.session
            ));
        }
        for run in records
            .entries
            .chunk_by(|one, next| one.entry.session == next.entry.session)
        {
            lines.extend(has_several.then(|| format!("Session {}", run[0].entry.session.id())));
            lines.extend(run.iter().map(|signed| line(signed, &records.emails)));
        }
        if let Some(last) = records
            .entries
            .last()
            .filter(|_| records.entries.len() == self.limit())
        {
            let session = if has_several {
                format!("--session {} ", last.entry.session.id())
            } else {
                String::new()
            };
            lines.push(format!(
                "There may be more: {session}--from-seq {}",
                last.entry.seq + 1
            ));
        }
        if lines.is_empty() {
            lines.push("There are no entries.".into());
        }
        globals.print(&records, lines.join("\n"))
    }

    /// From the first session that is asked for, on through the later ones.
    async fn read(&self, client: &Client, subject: Did) -> Result<ToolCallRecords> {
        let mut params = GetToolCallRecords::new(subject);
        (params.session, params.from_seq, params.limit) =
            (self.session, self.from_seq, Some(self.limit()));
        params.person.clone_from(&self.person);
        let mut records = search(client, &mut params).await?;
        let mut later: Vec<SessionId> = records.sessions.iter().map(|held| held.session).collect();
        match (self.session, self.from_seq) {
            (None, None) if later.len() > 1 => records.entries.clear(),
            (Some(first), _) => {
                later = later
                    .into_iter()
                    .skip_while(|session| *session != first)
                    .skip(1)
                    .collect()
            }
            (None, _) => later.clear(),
        }
        for session in later {
            (params.session, params.from_seq) = (Some(session), None);
            params.limit = Some(self.limit().saturating_sub(records.entries.len()));
            let more = search(client, &mut params).await?;
            records.entries.extend(more.entries);
            records.emails.extend(more.emails);
        }
        Ok(records)
    }
}

/// The node searches only so far for a person at a time.
async fn search(client: &Client, params: &mut GetToolCallRecords) -> Result<ToolCallRecords> {
    let limit = params.limit.unwrap_or_default();
    let mut records = client.call(params).await?;
    while records.next_seq.is_some() && records.entries.len() < limit {
        (params.from_seq, params.limit) = (records.next_seq, Some(limit - records.entries.len()));
        let more = client.call(params).await?;
        records.entries.extend(more.entries);
        records.emails.extend(more.emails);
        records.next_seq = more.next_seq;
    }
    Ok(records)
}

pub(super) fn line(signed: &SignedEntry, emails: &BTreeMap<String, String>) -> String {
    let person = signed.person().map(|person| {
        format!(
            ", for {}",
            emails.get(&person.subject).unwrap_or(&person.subject)
        )
    });
    let view = json!(signed);
    let word = |value: &Value| {
        value
            .as_str()
            .map(|word| format!(" {word}"))
            .unwrap_or_default()
    };
    let what = match signed.entry.event.call() {
        Some(call) => {
            let words = [
                &view["outcome"]["status"],
                &view["outcome"]["reason"],
                &view["outcome"]["rule"],
                &view["completion"],
            ];
            format!(
                "{}/{}:{}",
                call.upstream,
                call.tool,
                words.map(word).concat()
            )
        }
        None => view["detail"]
            .get("ruling")
            .unwrap_or(&view["detail"])
            .to_string(),
    };
    printable(&format!(
        "{:>5}  {} {:<13} {what}{}",
        signed.entry.seq,
        signed.entry.time,
        word(&view["kind"]),
        person.unwrap_or_default()
    ))
}
