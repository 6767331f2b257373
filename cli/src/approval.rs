//! `tenzro approval`. What it shows is held against the entry that is signed for, so the node cannot show one call and have another approved.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use tenzro_audit::{Approval, Outcome, Part, Ruling, SignedEntry};
use tenzro_primitives::{Digest, Json, arguments_digest, printable};
use tenzro_requests::Right;
use tenzro_rpc::methods::{GetHeldCall, GetHeldCalls, HeldCall};

use crate::{consent::Consent, globals::Globals, remote::Remote, root::Root, text_file};

#[derive(Subcommand)]
pub enum Command {
    /// Print the held calls that wait for you
    List,
    /// Print one, with its arguments
    Show {
        reference: Digest,
    },
    /// Let the agent make this very call, once
    Grant {
        reference: Digest,
        /// The call's arguments as JSON, if the node has forgotten them
        #[arg(long, value_name = "FILE")]
        arguments: Option<PathBuf>,
        /// How long the agent has to make the call
        #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = humantime::parse_duration)]
        expires_in: Duration,
        #[command(flatten)]
        consent: Consent,
    },
    Deny {
        reference: Digest,
    },
}

struct Approver {
    remote: Remote,
    root: Root,
    client: tenzro_rpc::Client,
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let remote = Remote::connect(globals).await?;
        let root = remote.root().await?;
        let approver = Approver {
            client: remote.with_pass(&root, Right::Read).await?,
            remote,
            root,
        };
        match self {
            Self::List => {
                let calls = approver.client.call(&GetHeldCalls {}).await?;
                let lines: Vec<String> = calls.iter().filter_map(line).collect();
                globals.print(
                    &calls,
                    if lines.is_empty() {
                        "No call is waiting for you.".into()
                    } else {
                        lines.join("\n")
                    },
                )
            }
            Self::Show { reference } => {
                let (held, what) = approver.look_at(reference, None).await?;
                globals.print(&held, what)
            }
            Self::Grant {
                reference,
                arguments,
                expires_in,
                consent,
            } => {
                let supplied = arguments.map(|path| {
                    serde_json::from_str(&text_file::read(&path)?)
                        .with_context(|| format!("{} is not JSON", path.display()))
                });
                let (held, call) = approver.look_at(reference, supplied.transpose()?).await?;
                ensure!(
                    held.arguments.is_some(),
                    "the node has forgotten the call's arguments; get them from the agent, and pass --arguments FILE"
                );
                let what = format!(
                    "Grant this call, once and within {}.\n\n{call}",
                    humantime::format_duration(expires_in)
                );
                consent.ask(&approver.root, &what)?;
                globals.print(
                    &approver.rule(reference, true, expires_in, &what).await?,
                    "Granted.",
                )
            }
            Self::Deny { reference } => {
                let what = format!(
                    "Deny this call.\n\n{}",
                    approver.look_at(reference, None).await?.1
                );
                globals.print(
                    &approver
                        .rule(reference, false, tenzro_audit::HOLD_TIME, &what)
                        .await?,
                    "Denied.",
                )
            }
        }
    }
}

impl Approver {
    /// The held call, and the same in words.
    async fn look_at(
        &self,
        reference: Digest,
        supplied: Option<Json>,
    ) -> Result<(HeldCall, String)> {
        let mut held = self.client.call(&GetHeldCall { reference }).await?;
        held.arguments = supplied.or(held.arguments);
        let entry = &held.entry.entry;
        let is_meant = entry.statement(&self.remote.anchor()?.chain()).digest() == reference
            && held.entry.false_opening().is_none();
        let call = entry
            .event
            .call()
            .filter(|call| is_meant && call.outcome == Outcome::HELD)
            .context("the node answers with another entry than that")?;
        let are_its_own = held.arguments.as_ref().is_none_or(|arguments| {
            arguments_digest(Some(arguments))
                .is_ok_and(|digest| held.entry.digest_of(Part::Arguments) == Some(digest))
        });
        ensure!(are_its_own, "these are not the arguments of that call");
        let name = self.remote.terms_of(entry.session.subject).await?.name;
        let person = held.entry.person().map(|person| {
            let email = held
                .email
                .as_ref()
                .map(|email| format!(" ({email}, says the node)"));
            format!("For        {}{}", person.subject, email.unwrap_or_default())
        });
        let mut lines = vec![
            format!("Agent      {} {name:?}", entry.session.subject),
            format!("Node       {}", entry.session.node),
            format!("Held at    {}", entry.time),
            format!("Tool       {}/{}", call.upstream, call.tool),
            format!(
                "Arguments  {}",
                held.arguments
                    .as_ref()
                    .map_or("(forgotten by the node)", Json::get)
            ),
        ];
        lines.splice(1..1, person);
        let lines: Vec<String> = lines.iter().map(|line| printable(line)).collect();
        Ok((held, lines.join("\n")))
    }

    async fn rule(
        &self,
        held: Digest,
        granted: bool,
        life: Duration,
        what: &str,
    ) -> Result<tenzro_audit::EntryReference> {
        let ruling = Ruling {
            held,
            approver: self.root.did(),
            granted,
            expires_at: self.remote.now().plus(life),
        };
        let signature = self
            .root
            .sign(&self.remote.statement(&ruling)?, what)
            .await?;
        Ok(self.client.call(&Approval { ruling, signature }).await?)
    }
}

fn line(SignedEntry { entry, hash, .. }: &SignedEntry) -> Option<String> {
    let call = entry.event.call()?;
    Some(printable(&format!(
        "{hash}  {}  {}  {}/{}",
        entry.time, entry.session.subject, call.upstream, call.tool
    )))
}
