//! `tenzro db erase`.

use anyhow::{Context, Result};
use clap::{ArgGroup, Args};
use tenzro_audit::SessionId;
use tenzro_cli::{consent::Consent, globals::Globals, remote::Remote};
use tenzro_evidence::Period;
use tenzro_export::ErasureLedger;
use tenzro_primitives::{Did, Timestamp, printable};
use tenzro_requests::Right;
use tenzro_rpc::methods::Erase;

const BEYOND_REACH: &str = "It does not reach entries of format 1, disclosures, receipts, or packs that were exported --with-digests. \
Backups from before now still hold the contents until you delete them, and a restore erases them again.";

#[derive(Args)]
#[command(group(ArgGroup::new("whose").required(true).multiple(true)))]
pub struct Options {
    /// The agent whose calls lose their contents: all of them, unless the other options say less
    #[arg(long, value_name = "ANY_AGENT", group = "whose")]
    agent: Option<Did>,
    /// All that was done for this person, by their subject or their e-mail address
    #[arg(long, value_name = "ID", group = "whose")]
    person: Option<String>,
    /// Only these entries
    #[arg(long, num_args = 1.., value_name = "N", requires = "agent")]
    seq: Vec<u64>,
    /// Only of this session
    #[arg(long, value_name = "ID")]
    session: Option<SessionId>,
    /// Only from this date or time on
    #[arg(long, value_name = "T", value_parser = Period::parse_from)]
    from: Option<Timestamp>,
    /// Only before this date or time
    #[arg(long, value_name = "T", value_parser = Period::parse_from)]
    before: Option<Timestamp>,
    #[command(flatten)]
    consent: Consent,
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let remote = Remote::connect(globals)
            .await
            .context("an erasure goes into the admin log, so the node has to run")?;
        let operator = remote.as_operator(Right::Operate).await?;
        let params = Erase {
            agent_did: self.agent,
            person: self.person,
            session: self.session,
            seqs: self.seq,
            from: self.from,
            before: self.before,
            dry_run: false,
        };
        let plan = operator
            .call(&Erase {
                dry_run: true,
                ..params.clone()
            })
            .await?;
        if plan.entries == 0 && !plan.profile {
            return globals.print(&plan, "No such entry has contents on this node. Entries of format 1 have none that can be erased.");
        }
        eprintln!(
            "Entries whose contents go for good: {}. Agents concerned: {}.",
            plan.entries,
            plan.agents.len()
        );
        if plan.profile {
            eprintln!("The person's address, groups, sign-ins and logins to servers go too.");
        }
        self.consent.confirm("Erase them?", "nothing was erased")?;
        let mut erased = operator.call(&params).await?;
        let data_dir = globals.data_dir()?;
        // The node may lack the right to write where this command has it.
        if !erased.unreached.is_empty() && data_dir.is_locked() {
            erased.unreached = ErasureLedger::note_in_backups(data_dir.path())?;
        }
        let mut lines = vec![format!(
            "Entries erased: {}. {BEYOND_REACH}",
            erased.entries
        )];
        lines.extend(erased.unreached.iter().map(|backup| {
            printable(&format!("The backup {} cannot be told. If it still exists, copy erasures.json from the data directory into it.", backup.display()))
        }));
        let damaged = data_dir
            .path()
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|file| file.path());
        let damaged = damaged.filter(|path| {
            path.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"damaged-db-"))
        });
        lines.extend(damaged.map(|path| {
            printable(&format!(
                "{} may still hold the contents; delete it.",
                path.display()
            ))
        }));
        let snapshots = data_dir
            .snapshots()
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        lines.extend(snapshots.map(|snapshot| printable(&format!("{} is left from a backup or a check, and may hold the contents. If none is running, delete it or restart the node.", snapshot.path().display()))));
        globals.print(&erased, lines.join("\n"))
    }
}
