//! One self-contained HTML page about a pack, for someone who is no engineer.

mod calls;
mod chart;
mod contents;
mod mandates;
mod overview;
mod people;
mod rows;
mod words;

use std::io::{Read, Seek};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use tenzro_primitives::printable;

use crate::{
    Profile, ReadError, Report, Request, Status, Target, Verdict,
    report::counted,
    verify::{Proven, inspect},
};
use overview::Overview;
use rows::{Row, Rows};
use words::time;

pub(crate) use words::sentence;

pub(crate) fn write(
    mut source: impl Read + Seek,
    request: &Request,
    person: Option<&str>,
) -> Result<(Report, String), ReadError> {
    let disclosed = request.disclosed().map(|call| (call.hash, None)).collect();
    let mut overview = Overview {
        disclosed,
        people: people::People::new(request, person),
        ..Overview::default()
    };
    let (report, pack) = inspect(&mut source, request, &mut overview)?;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            title { "Evidence report: " (report.verdict) }
            style { (PreEscaped(include_str!("page/style.css"))) }
            h1 { "Evidence report" }
            (verdict(&report))
            @if let Some(pack) = &pack {
                (scope(pack, &report))
                h2 { "What this rests on" }
                (list(&report.rests_on))
                h2 { "What no pack proves" }
                (list(&report.does_not_prove))
                @let (payments, halts) = (payments(pack), halts(pack, &overview));
                (totals(pack, &overview, &payments, &halts))
                (contents::section(pack, &report.disclosed, &overview.disclosed))
                (overview.people.section(|rows, if_empty| table(pack, rows, if_empty)))
                (activity(pack, &report, &overview))
                (oversight(pack, &report, &overview, &payments, &halts))
                (mandates::section(pack, &overview.policies))
                (overview.calls_listed.section())
                (clauses(&Profile::new(pack, &report, &overview.inventory)))
            }
            (checks(&report, request))
        }
    };
    Ok((report, page.into_string()))
}

fn verdict(report: &Report) -> Markup {
    let findings: u64 = report.finding_counts.values().sum();
    html! {
        section.verdict.(report.verdict.to_string().to_lowercase()) {
            p.word { (report.verdict) }
            p { (words::meaning(report)) }
            @if let Some(reason) = report.reason.as_ref().filter(|_| !report.fork) { p { strong { (printable(reason)) } } }
            @if let Some(vouching) = &report.vouching { p #vouching { (printable(&vouching.text)) } }
            @for check in report.checks.iter().filter(|check| check.status == Status::Fail) { p { strong { (sentence(&check.detail)) } } }
            @if findings > 0 && report.verdict != Verdict::Failed { p { strong { "The record itself shows trouble: see " a href="#findings" { (counted(findings, "finding", "findings")) } "." } } }
        }
        @if !report.missing.is_empty() { h2 { "What is missing" } (list(&report.missing)) }
        @if !report.disowned.is_empty() { h2 { "Signed by a key that is declared stolen" } (list(&report.disowned)) }
    }
}

fn scope(pack: &Proven, report: &Report) -> Markup {
    let subjects = &pack.subjects.list;
    let target = pack.scope.target;
    html! {
        dl {
            dt { "About" }
            dd {
                @match target {
                    Target::Agent(_) => @for subject in subjects { (words::name(subject)) },
                    Target::Root(_) => { "Every agent of one owner (" (subjects.len()) ")" },
                }
                br; code { (target.did()) }
            }
            dt { "Period" }
            dd { "From " (pack.scope.period.from.map_or("the beginning".into(), time)) " through " (time(pack.end())) }
            dt { "Records" }
            dd { (report.entries) ", with " (counted(report.tool_calls, "call of a tool", "calls of tools")) }
            @if report.earlier_entries > 0 || report.later_entries > 0 {
                dt { "Not in this pack" }
                dd { (counted(report.earlier_entries, "record", "records")) " from before the period, and " (report.later_entries) " from after it" }
            }
            dt { "True as of" }
            dd { (time(pack.header().time)) " (block " (pack.header().height) ")" }
        }
    }
}

fn totals(pack: &Proven, overview: &Overview, payments: &Rows, halts: &Rows) -> Markup {
    let lists = [
        ("Findings", &overview.findings),
        ("Payments", payments),
        ("Refusals and violations", &overview.refusals),
        ("Approval steps", &overview.approvals),
        ("Halts and stops", halts),
    ];
    html! {
        h2 { "Totals for each agent" }
        table #totals {
            thead { tr { th { "Agent" } th.number { "Calls" } @for (title, _) in lists { th.number { (title) } } } }
            tbody { @for subject in &pack.subjects.list { tr {
                td { (words::name(subject)) }
                td.number { (overview.calls.get(&subject.agent).unwrap_or(&0)) }
                @for (_, rows) in lists { td.number { (rows.total_of(subject.agent)) } }
            } } }
        }
    }
}

fn activity(pack: &Proven, report: &Report, overview: &Overview) -> Markup {
    let if_none = if_none(
        report,
        "The verifier replayed each decision against the Terms, halts and approvals of its time, and found nothing amiss.",
    );
    html! {
        h2 #findings { "Findings" }
        (table(pack, &overview.findings, if_none))
        h2 { "Calls over time" }
        (overview.timeline.chart())
        @if !overview.tools.is_empty() {
            table {
                thead { tr { th { "Most called tools" } @for name in chart::SERIES { th.number { (name) } } } }
                tbody { @for (tool, counts) in overview.busiest_tools() { tr { td { (printable(tool)) } @for count in counts { td.number { (count) } } } } }
            }
        }
    }
}

fn halts(pack: &Proven, overview: &Overview) -> Rows {
    let mut halts = overview.stops.clone();
    for subject in &pack.subjects.list {
        for (at, what) in words::halts(subject) {
            halts.add(subject.agent, || Row {
                time: at.time,
                what,
                place: format!("block {}", at.height),
            });
        }
    }
    halts
}

fn payments(pack: &Proven) -> Rows {
    let mut payments = Rows::default();
    for subject in &pack.subjects.list {
        for payment in subject.payments.in_period() {
            payments.add(subject.agent, || Row {
                time: payment.time,
                what: words::payment(payment),
                place: format!("block {}", payment.height),
            });
        }
    }
    payments
}

fn oversight(
    pack: &Proven,
    report: &Report,
    overview: &Overview,
    payments: &Rows,
    halts: &Rows,
) -> Markup {
    html! {
        h2 { "Payments" }
        (table(pack, payments, if_none(report, "The chain proves that none was made in the period.")))
        h2 { "Refusals and violations" }
        (table(pack, &overview.refusals, if_none(report, "The records show none.")))
        h2 { "Approvals" }
        (table(pack, &overview.approvals, if_none(report, "The records show no call that waited for a person.")))
        h2 { "Halts" }
        (table(pack, halts, if_none(report, "The chain proves that there has been no quarantine or revocation, and the records show no stop.")))
    }
}

/// An empty list clears nobody unless the pack is whole.
fn if_none(report: &Report, if_whole: &'static str) -> &'static str {
    match report.verdict {
        Verdict::Verified => if_whole,
        _ => "This pack shows none, but it is incomplete, so there may have been some.",
    }
}

fn clauses(profile: &Profile) -> Markup {
    html! {
        h2 { "The EU AI Act" }
        p { (profile.regulation) ". " (profile.notice) }
        @for clause in &profile.clauses {
            section.clause {
                h3 { (clause.clause) ": " (clause.measure) }
                div { h4 { "The pack establishes" } (list(&clause.establishes)) }
                div { h4 { "It does not establish" } (list(&clause.does_not_establish)) }
                p.quiet { "Rests on: " (clause.items.iter().map(|item| format!("{} ({})", item.kind.replace('_', " "), item.count)).collect::<Vec<_>>().join(", ")) }
            }
        }
    }
}

fn checks(report: &Report, request: &Request) -> Markup {
    let anchor = &request.anchor;
    html! {
        h2 { "The checks, for an engineer" }
        p.quiet { (sentence(&report.summary)) }
        table {
            thead { tr { th { "Check" } th { "Result" } th { "Detail" } } }
            tbody { @for check in &report.checks { tr { td.tight { (<&str>::from(check.name)) } td { (match check.status { Status::Pass => "Pass", Status::Fail => "FAIL", Status::Info => "Not checked" }) } td { (printable(&check.detail)) } } } }
        }
        p.quiet { "This page is no evidence itself, and anyone can edit it. To rely on it, verify the pack yourself, and compare this anchor with the one that you trust:" }
        p { code { "--chain-id " (anchor.chain_id) " --genesis-hash " (anchor.genesis_hash) " --genesis-committee-root " (anchor.genesis_committee_root) } }
    }
}

fn table(pack: &Proven, rows: &Rows, if_empty: &str) -> Markup {
    let shown = rows.by_time();
    let name = |agent| {
        pack.subjects
            .find(agent)
            .map(words::name)
            .unwrap_or_default()
    };
    html! {
        @if rows.total == 0 { p { (if_empty) } } @else {
            @if rows.total > shown.len() as u64 {
                p { strong { "This list is cut: it has " (shown.len()) " of " (rows.total) "." } " Each agent's first ones are here, so count by " a href="#totals" { "the totals" } ". The same command writes every entry to a .csv file." }
            }
            table {
                thead { tr { th { "When" } th { "Agent" } th { "What" } th { "Where" } } }
                tbody { @for (agent, row) in shown { tr { td.tight { (time(row.time)) } td { (name(agent)) } td { (printable(&row.what)) } td.tight.quiet { (row.place) } } } }
            }
        }
    }
}

fn list(items: &[impl ToString]) -> Markup {
    html! { ul { @for item in items { li { (sentence(&item.to_string())) } } } }
}
