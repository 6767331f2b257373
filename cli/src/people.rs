//! `tenzro people`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;
use tenzro_primitives::printable;
use tenzro_requests::Right;
use tenzro_rpc::methods::{GetPeople, KnownPerson, SetPersonStopped};

use crate::{globals::Globals, remote::Remote};

#[derive(Subcommand)]
pub enum Command {
    /// Print who has signed in to the node, the latest first
    List {
        /// A part of an e-mail address or a subject
        search: Option<String>,
    },
    /// Have the node refuse one person at once, with every agent and in the console
    Stop {
        /// Their e-mail address or their subject
        id: String,
    },
    /// End such a stop
    Resume { id: String },
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let remote = Remote::connect(globals).await?;
        match self {
            Self::List { search } => list(globals, &remote, search).await,
            Self::Stop { id } => set_stopped(globals, &remote, id, true).await,
            Self::Resume { id } => set_stopped(globals, &remote, id, false).await,
        }
    }
}

async fn list(globals: &Globals, remote: &Remote, search: Option<String>) -> Result<()> {
    let known = remote
        .as_operator(Right::Read)
        .await?
        .call(&GetPeople { search })
        .await?;
    let mut lines: Vec<String> = known.people.iter().map(line).collect();
    if known.count == 0 {
        lines.push("No such person has signed in here.".into());
    } else if known.count > lines.len() {
        lines.push(format!(
            "These are {} of {}. Give a part of an address to find the others.",
            lines.len(),
            known.count
        ));
    }
    globals.print(&known, lines.join("\n"))
}

async fn set_stopped(
    globals: &Globals,
    remote: &Remote,
    person: String,
    stopped: bool,
) -> Result<()> {
    let params = SetPersonStopped { person, stopped };
    remote
        .as_operator(Right::Operate)
        .await?
        .call(&params)
        .await?;
    let state = if stopped {
        "is stopped"
    } else {
        "is not stopped"
    };
    globals.print(
        &json!(params),
        format!("{} {state} on this node.", printable(&params.person)),
    )
}

fn line(known: &KnownPerson) -> String {
    let state = if known.stopped { "stopped" } else { "active " };
    let email = known.email.as_deref().unwrap_or("(no verified address)");
    printable(&format!(
        "{}  {state}  {email}  {}  {}",
        known.seen_at,
        known.person.subject,
        known.groups.join(", ")
    ))
}
