//! `profile`, `report` and `match`: each verifies the pack, and shows nothing of one that fails.

use std::{
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{ArgGroup, Args};
use serde_json::json;
use tempfile::NamedTempFile;
use tenzro_primitives::printable;

use super::{Failure, PackOptions, about, code, exit, open, print};
use crate::{
    Report, Verdict, files, matching,
    matching::{Candidate, Match, Opener},
    page, profile,
    report::counted,
    table,
};

#[derive(Args)]
pub struct ProfileOptions {
    /// The evidence pack
    #[arg(long, value_name = "PACK")]
    file: PathBuf,
    /// The file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

#[derive(Args)]
pub struct ReportOptions {
    /// The evidence pack
    #[arg(long, value_name = "PACK")]
    file: PathBuf,
    /// The file to write: .html for the report, or .csv or .jsonl for the entries
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// List the entries of the person with this subject, as far as the pack or a disclosure names them
    #[arg(long, value_name = "SUBJECT")]
    person: Option<String>,
    #[command(flatten)]
    options: PackOptions,
}

#[derive(Args)]
#[command(group(ArgGroup::new("disclosed").required(true).multiple(true)))]
pub struct MatchOptions {
    /// The evidence pack
    #[arg(long, value_name = "PACK")]
    file: PathBuf,
    /// A call's arguments as JSON, or its whole JSON-RPC request; or the input of an agent's own report
    #[arg(long, value_name = "FILE", group = "disclosed")]
    arguments: Option<PathBuf>,
    /// Its result, in the same way. With both, an entry has to fit both
    #[arg(long, value_name = "FILE", group = "disclosed")]
    result: Option<PathBuf>,
    #[command(flatten)]
    options: PackOptions,
}

impl ProfileOptions {
    pub fn run(&self, json: bool) -> ExitCode {
        exit(|| {
            let mut staged = stage(&self.out, &self.file)?;
            let (report, Some(profile)) = profile(open(&self.file)?).map_err(about(&self.file))?
            else {
                return refuse(json, &self.file);
            };
            serde_json::to_writer_pretty(&mut staged, &profile).map_err(about(&self.out))?;
            writeln!(staged)
                .and_then(|()| files::publish(staged, &self.out))
                .map_err(about(&self.out))?;
            let file = self.out.display().to_string();
            let lack = if report.is_whole() {
                ""
            } else {
                " The pack is incomplete, and the profile says so."
            };
            let text = format!(
                "Wrote {}.{lack} `verify --profile` checks it against an anchor.",
                printable(&file)
            );
            print(
                json,
                &json!({"file": file, "complete": report.is_whole()}),
                text,
            )
            .map(|()| 0)
        })
    }
}

impl ReportOptions {
    pub fn run(&self, json: bool) -> ExitCode {
        exit(|| {
            let (pack, request) = self.options.open(&self.file)?;
            let mut staged = stage(&self.out, &self.file)?;
            let kind = self
                .out
                .extension()
                .unwrap_or_default()
                .to_ascii_lowercase();
            let person = self.person.as_deref();
            let (report, is_page) = match kind.to_str() {
                Some("csv") => (table::csv(pack, &request, person, &mut staged), false),
                Some("jsonl" | "ndjson") => (
                    table::json_lines(pack, &request, person, BufWriter::new(&mut staged)),
                    false,
                ),
                Some("html" | "htm") => (
                    page::write(pack, &request, person).and_then(|(report, page)| {
                        Ok(staged.write_all(page.as_bytes()).map(|()| report)?)
                    }),
                    true,
                ),
                _ => {
                    return Err(about(&self.out)(
                        "the name must end in .html, .csv or .jsonl",
                    ));
                }
            };
            let report = report.map_err(about(&self.file))?;
            if !is_page && report.verdict == Verdict::Failed {
                return print(json, &report, format!("{report}\nNothing is written.")).map(|()| 1);
            }
            files::publish(staged, &self.out).map_err(about(&self.out))?;
            let file = self.out.display().to_string();
            print(
                json,
                &json!({"file": file, "verdict": report.verdict, "entries": report.entries}),
                format!("{}\nWrote {}.", headline(&report), printable(&file)),
            )
            .map(|()| code(report.verdict))
        })
    }
}

impl MatchOptions {
    pub fn run(&self, json: bool, open: Opener<'_>) -> ExitCode {
        exit(|| {
            let (pack, request) = self.options.open(&self.file)?;
            let arguments = candidate(self.arguments.as_deref(), false)?;
            let result = candidate(self.result.as_deref(), true)?;
            let (report, found) =
                matching::find(pack, &request, arguments.as_ref(), result.as_ref(), open)
                    .map_err(about(&self.file))?;
            if report.verdict == Verdict::Failed {
                return print(json, &report, &report).map(|()| 1);
            }
            let mut lines = vec![
                headline(&report),
                format!(
                    "\n{}.",
                    counted(found.total, "entry matches", "entries match")
                ),
            ];
            lines.extend(found.matches.iter().map(describe));
            if found.hidden > 0 {
                lines.push(format!("{} could not be compared, since the pack hides the digests. That takes a pack that is exported --with-digests, a --disclosure, or the node that has the openings.", counted(found.hidden, "entry", "entries")));
            }
            if found.total == 0
                && arguments
                    .iter()
                    .chain(&result)
                    .any(|candidate| !candidate.is_json())
            {
                lines.push("A file is not JSON, so only its exact bytes were looked for. A call's arguments and its result are JSON objects.".into());
            }
            print(
                json,
                &json!({"verdict": report.verdict, "total": found.total, "hidden": found.hidden, "matches": found.matches}),
                lines.join("\n"),
            )?;
            Ok(
                match (
                    found
                        .matches
                        .iter()
                        .any(|found| found.committed && !found.rounded),
                    report.verdict,
                ) {
                    (true, _) => 0,
                    (_, Verdict::Incomplete) => 3,
                    _ if found.hidden > 0 || found.matches.iter().any(|found| found.rounded) => 3,
                    _ => 1,
                },
            )
        })
    }
}

fn stage(out: &Path, pack: &Path) -> Result<NamedTempFile, Failure> {
    if out
        .canonicalize()
        .is_ok_and(|out| pack.canonicalize().is_ok_and(|pack| pack == out))
    {
        return Err(about(out)("that is the pack itself"));
    }
    files::stage(out).map_err(about(out))
}

fn refuse(json: bool, pack: &Path) -> Result<u8, Failure> {
    print(
        json,
        &json!({"verdict": Verdict::Failed}),
        printable(&format!(
            "FAILED: {} does not hold, and has no profile; `verify` says why.",
            pack.display()
        )),
    )
    .map(|()| 1)
}

fn candidate(path: Option<&Path>, is_result: bool) -> Result<Option<Candidate>, Failure> {
    let read = |path: &Path| {
        let bytes = files::read_bytes(path).map_err(about(path))?;
        Candidate::new(&bytes, files::decode(&bytes).ok().as_deref(), is_result)
            .map_err(about(path))
    };
    path.map(read).transpose()
}

fn headline(report: &Report) -> String {
    printable(&format!("{}: {}", report.verdict, report.summary))
}

fn describe(
    Match {
        committed,
        rounded,
        entry,
    }: &Match,
) -> String {
    let entry = &entry.entry;
    let what = match entry.event.call() {
        Some(call) => format!(
            "{}/{}, {}",
            call.upstream,
            call.tool,
            call.completion
                .map_or("not run".into(), |completion| format!("{completion:?}")
                    .to_lowercase())
        ),
        None => "the agent's own report".into(),
    };
    let rounding = if *rounded {
        "; it fits only with the numbers rounded to doubles, so their last digits are not shown to be these"
    } else {
        ""
    };
    let doubt = if *committed {
        ""
    } else {
        "; signed, but this pack does not show that it is committed"
    };
    printable(&format!(
        "  {}  {what}: entry {} of session {}, by {}{doubt}{rounding}",
        entry.time,
        entry.seq,
        entry.session.id(),
        entry.session.subject
    ))
}
