//! `tenzro agent audit evidence check`: a node's word on each item of a pack or a list.

use std::{
    fmt,
    fs::File,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tenzro_primitives::printable;
use tenzro_rpc::{Client, methods::VerifyEvidence};
use tenzro_runtime::check::{Item, ItemAnswer, MAX_ITEMS, TermsItem};
use tokio::{runtime::Handle, task::block_in_place};

use crate::{globals::Globals, text_file};

/// How many answers are kept for items that hold, and as many for those that do not.
const MAX_LISTED: u64 = 1000;

#[derive(Args)]
#[group(id = "source", required = true, multiple = false)]
pub struct Options {
    /// An evidence pack, whose entries are checked
    #[arg(long, value_name = "PACK")]
    file: Option<PathBuf>,
    /// A JSON file with one item, a list of them, or {"items": [...]}
    #[arg(long, value_name = "FILE")]
    items: Option<PathBuf>,
}

#[derive(Default, Serialize)]
struct Outcome {
    checked: u64,
    verified: u64,
    items: Vec<Listed>,
    /// A pack's agents whose Terms have since been halted or have expired. That takes nothing from its entries.
    no_longer_in_force: Vec<ItemAnswer>,
    #[serde(skip)]
    is_at_terms: bool,
}

#[derive(Serialize)]
struct Listed {
    index: u64,
    #[serde(flatten)]
    answer: ItemAnswer,
}

struct Checker {
    client: Client,
    waiting: Vec<Box<RawValue>>,
    outcome: Outcome,
}

impl Options {
    /// Exits with 1 unless every item holds.
    pub async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let mut checker = Checker {
            client: globals.client()?,
            waiting: Vec::new(),
            outcome: Outcome::default(),
        };
        block_in_place(|| {
            if let Some(pack) = &self.file {
                checker
                    .take_pack(pack)
                    .with_context(|| pack.display().to_string())?;
            }
            if let Some(list) = &self.items {
                let items = parse_list(&text_file::read(list)?)
                    .with_context(|| list.display().to_string())?;
                items.iter().try_for_each(|item| checker.take(item))?;
            }
            checker.ask()
        })?;
        let outcome = checker.outcome;
        globals.print(&outcome, &outcome)?;
        Ok(ExitCode::from(u8::from(outcome.verified < outcome.checked)))
    }
}

impl Checker {
    fn take_pack(&mut self, path: &Path) -> Result<()> {
        let file = File::open(path)?;
        let progress = ProgressBar::new(file.metadata()?.len());
        let mut taken = Ok(());
        let agents = tenzro_evidence::audit_items(progress.wrap_read(file), &mut |item| {
            taken = self.take(&Item::Audit(Box::new(item)));
            taken.is_ok()
        })?;
        progress.finish_and_clear();
        taken?;
        self.ask()?;
        self.outcome.is_at_terms = true;
        agents
            .into_iter()
            .try_for_each(|agent_did| self.take(&Item::Terms(TermsItem { agent_did })))
    }

    fn take(&mut self, item: &Item) -> Result<()> {
        if self.waiting.len() == MAX_ITEMS {
            self.ask()?;
        }
        self.waiting.push(to_raw_value(item)?);
        Ok(())
    }

    fn ask(&mut self) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let params = VerifyEvidence::new(std::mem::take(&mut self.waiting));
        let answer = Handle::current().block_on(self.client.call(&params))?;
        ensure!(
            answer.items.len() == params.items.len(),
            "the node did not answer for every item"
        );
        answer
            .items
            .into_iter()
            .for_each(|item| self.outcome.add(item));
        Ok(())
    }
}

pub fn parse_list(text: &str) -> Result<Vec<Item>> {
    #[derive(Deserialize)]
    struct Params {
        items: Option<Vec<Box<RawValue>>>,
    }
    let whole: Box<RawValue> = serde_json::from_str(text).context("it is not JSON")?;
    let items = if whole.get().starts_with('[') {
        serde_json::from_str(whole.get())?
    } else {
        serde_json::from_str::<Params>(whole.get())?
            .items
            .unwrap_or_else(|| vec![whole])
    };
    ensure!(!items.is_empty(), "it has no items");
    Ok(items
        .iter()
        .enumerate()
        .map(|(index, item)| Item::parse(index, item))
        .collect::<Result<_, _>>()?)
}

impl Outcome {
    fn add(&mut self, answer: ItemAnswer) {
        if self.is_at_terms && !answer.verified_on_chain && answer.facts.is_some() {
            return self.no_longer_in_force.push(answer);
        }
        let like_it = if answer.verified_on_chain {
            self.verified
        } else {
            self.checked - self.verified
        };
        self.verified += u64::from(answer.verified_on_chain);
        if like_it < MAX_LISTED {
            self.items.push(Listed {
                index: self.checked,
                answer,
            });
        }
        self.checked += 1;
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Listed { index, answer } in self
            .items
            .iter()
            .filter(|item| !item.answer.verified_on_chain)
        {
            let kind = serde_json::to_string(&answer.kind)
                .unwrap_or_default()
                .replace('"', "");
            writeln!(
                formatter,
                "  FAIL  item {index} ({kind}): {}",
                printable(answer.reason.as_deref().unwrap_or_default())
            )?;
        }
        for answer in &self.no_longer_in_force {
            writeln!(
                formatter,
                "  info  an agent's Terms are no longer in force: {}",
                printable(answer.reason.as_deref().unwrap_or_default())
            )?;
        }
        write!(
            formatter,
            "The node says that {} of {} items are verified on chain.",
            self.verified, self.checked
        )
    }
}
