//! One self-contained HTML page about a pack, for someone who is no engineer.

mod chart;
mod overview;
mod words;

use std::io::{Read, Seek};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use tenzro_primitives::printable;

use crate::{
    Profile, ReadError, Report, Request, Status, Target, Verdict,
    report::counted,
    verify::{Proven, inspect},
};
use overview::{MAX_ROWS, Overview, Rows};
use words::{sentence, time};

pub(crate) fn write(
    mut source: impl Read + Seek,
    request: &Request,
) -> Result<(Report, String), ReadError> {
    let mut overview = Overview::default();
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
                (activity(pack, &report, &overview))
                (oversight(pack, &overview))
                (clauses(&Profile::new(pack, &report, &overview.inventory)))
                h2 { "What this rests on" }
                (list(&report.rests_on))
                h2 { "What no pack proves" }
                (list(&report.does_not_prove))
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
            @for check in report.checks.iter().filter(|check| check.status == Status::Fail) { p { strong { (sentence(&check.detail)) } } }
            @if findings > 0 && report.verdict != Verdict::Failed { p { strong { "The record itself shows trouble: see " a href="#findings" { (counted(findings, "finding", "findings")) } "." } } }
        }
        @if !report.missing.is_empty() { h2 { "What is missing" } (list(&report.missing)) }
        @if !report.disowned.is_empty() { h2 { "Signed by a key that is declared stolen" } (list(&report.disowned)) }
    }
}

fn scope(pack: &Proven, report: &Report) -> Markup {
    let (subjects, target) = (&pack.subjects.list, pack.scope.target);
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
            dt { "True as of" }
            dd { (time(pack.header().time)) " (block " (pack.header().height) ")" }
        }
    }
}

fn activity(pack: &Proven, report: &Report, overview: &Overview) -> Markup {
    let mut findings = Rows {
        total: report.finding_counts.values().sum(),
        ..Rows::default()
    };
    for finding in report.findings.iter().take(MAX_ROWS) {
        let agent = pack
            .subjects
            .find(finding.agent_did)
            .map(words::name)
            .unwrap_or_default();
        findings.rows.push((
            finding.time,
            [
                agent,
                sentence(&finding.detail),
                words::place(finding.session, finding.seq),
            ],
        ));
    }
    html! {
        h2 #findings { "Findings" }
        (table(&findings, "The verifier replayed each decision against the Terms, halts and approvals of its time, and found nothing amiss."))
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

fn oversight(pack: &Proven, overview: &Overview) -> Markup {
    let mut halts = overview.stops.clone();
    for subject in &pack.subjects.list {
        words::halts(subject).for_each(|(at, what)| {
            halts.add(at.time, || {
                [words::name(subject), what, format!("block {}", at.height)]
            })
        });
    }
    let mut payments = Rows::default();
    for subject in &pack.subjects.list {
        subject.payments.in_period().for_each(|payment| {
            payments.add(payment.time, || {
                [
                    words::name(subject),
                    words::payment(payment),
                    format!("block {}", payment.height),
                ]
            })
        });
    }
    html! {
        h2 { "Payments" }
        (table(&payments, "The chain proves that none was made in the period."))
        h2 { "Refusals and violations" }
        (table(&overview.refusals, "The records show none."))
        h2 { "Approvals" }
        (table(&overview.approvals, "The records show no call that waited for a person."))
        h2 { "Halts" }
        (table(&halts, "The chain proves that there has been no quarantine or revocation, and the records show no stop."))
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

fn table(rows: &Rows, if_empty: &str) -> Markup {
    let mut sorted: Vec<_> = rows.rows.iter().collect();
    sorted.sort_by_key(|(time, _)| *time);
    html! {
        @if rows.total == 0 { p { (if_empty) } } @else {
            table {
                thead { tr { th { "When" } th { "Agent" } th { "What" } th { "Where" } } }
                tbody { @for (at, [agent, what, place]) in sorted { tr { td.tight { (time(*at)) } td { (agent) } td { (printable(what)) } td.tight.quiet { (place) } } } }
            }
            @if rows.total > rows.rows.len() as u64 { p.quiet { "These are " (rows.rows.len()) " of " (rows.total) ". The pack has them all, and the same command writes its entries to a .csv file." } }
        }
    }
}

fn list(items: &[impl ToString]) -> Markup {
    html! { ul { @for item in items { li { (sentence(&item.to_string())) } } } }
}
