//! Lets an argument name an agent by its name, or by the start of its DID.
//!
//! The commands take DIDs. If a command line does not parse as it is, it is parsed once to learn the names in it, and
//! again with what they stand for.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail};
use clap::{Arg, Command, Parser};
use parking_lot::Mutex;
use tenzro_primitives::{Did, DidError, DidKind, Digest};
use tenzro_rpc::methods::{FindAgents, FoundAgent};
use tenzro_runtime::Terms;

use crate::{globals::Globals, root::own_did};

/// The value name of an argument that takes any agent of the node's tenants.
const AGENT: &str = "AGENT";
/// And of one that says who gets money. Another tenant could choose a name to catch that, so only one's own agents count.
const PAYEE: &str = "PAYEE";
/// And of one with which an operator does lasting things to any tenant's agent. There one's own agent does not come first.
const ANY_AGENT: &str = "ANY_AGENT";
const DID_START: &str = "did:tenzro:agent:";

/// By the text, and the argument's value name.
type Names = Arc<Mutex<BTreeMap<(String, &'static str), Did>>>;

pub async fn parse<P: Parser>(globals_of: impl Fn(&P) -> &Globals) -> Result<P> {
    if let Ok(parsed) = P::try_parse() {
        return Ok(parsed);
    }
    let names = Names::default();
    let parse = || P::from_arg_matches(&taking_names(P::command(), &names).get_matches());
    let first = parse()?;
    let wanted: Vec<_> = names.lock().keys().cloned().collect();
    for (text, kind) in wanted {
        let agent = resolve(globals_of(&first), &text, kind).await?;
        names.lock().insert((text, kind), agent);
    }
    Ok(parse()?)
}

fn taking_names(command: Command, names: &Names) -> Command {
    command
        .mut_args(|argument| taking_name(argument, names.clone()))
        .mut_subcommands(|subcommand| taking_names(subcommand, names))
}

fn taking_name(argument: Arg, names: Names) -> Arg {
    let has_name = |kind: &&str| {
        argument
            .get_value_names()
            .is_some_and(|names| names == [*kind])
    };
    let Some(kind) = [AGENT, PAYEE, ANY_AGENT].into_iter().find(has_name) else {
        return argument;
    };
    argument.value_parser(move |text: &str| -> Result<Did, DidError> {
        match text.parse() {
            Err(_) if !text.starts_with("did:") || text.starts_with(DID_START) => {
                let unknown = Did::new(DidKind::Agent, Digest::ZERO);
                Ok(*names.lock().entry((text.into(), kind)).or_insert(unknown))
            }
            parsed => parsed,
        }
    })
}

/// One's own agent of that name comes before any other.
async fn resolve(globals: &Globals, text: &str, kind: &str) -> Result<Did> {
    let is_own = kind == PAYEE;
    let data_dir = globals.data_dir()?;
    let root_did = own_did(&data_dir)?;
    let own = root_did
        .filter(|_| kind != ANY_AGENT)
        .map(|root| Terms::new(root, text.into()).agent_did());
    // This needs no node, so that a stop or a bridge does not wait for one.
    if let Some(agent) = own.filter(|agent| data_dir.agent_key(*agent).exists()) {
        return Ok(agent);
    }

    let digits = text.strip_prefix(DID_START).unwrap_or(text);
    let mut found = globals
        .client()?
        .call(&FindAgents {
            text: digits.into(),
            root_did,
        })
        .await?;
    let fits = |agent: &FoundAgent| {
        agent.name == text
            || did_of(agent)
                .digest()
                .to_string()
                .starts_with(&digits.to_ascii_lowercase())
    };
    found.retain(|agent| fits(agent) && (!is_own || Some(agent.root_did) == root_did));
    if let Some(agent) = found.iter().map(did_of).find(|agent| Some(*agent) == own) {
        return Ok(agent);
    }
    match &found[..] {
        [only] => {
            if Some(only.root_did) != root_did {
                eprintln!("{text:?} is {}, under {}.", did_of(only), only.root_did);
            }
            Ok(did_of(only))
        }
        [] if is_own => bail!("{text:?} is not a whole DID, nor one of your root's agents"),
        [] => bail!(
            "{text:?} is not a DID, and no agent here has that name or a DID that begins so; `tenzro agent list` shows yours"
        ),
        several => {
            let described: Vec<String> = several
                .iter()
                .map(|agent| format!("{} ({:?})", did_of(agent), agent.name))
                .collect();
            bail!(
                "{text:?} could be {}; give more of the DID",
                described.join(" or ")
            )
        }
    }
}

fn did_of(agent: &FoundAgent) -> Did {
    Terms::new(agent.root_did, agent.name.clone()).agent_did()
}
