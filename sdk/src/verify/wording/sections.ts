import type { Basis, Coverage, FindingKind, OnlyEntry, Report } from "../report.js";
import { disclosedLines } from "./disclosed.js";

export interface Section {
  title: string;
  lines: string[];
}

const verdictMeanings: Record<Report["verdict"], string> = {
  verified: "The pack is authentic, and whole for the subject and the period below.",
  incomplete: "Nothing in the pack contradicts the chain, but it does not show everything.",
  failed: "Do not rely on this evidence.",
};

const singleProofMeaning = "The chain has fixed the entry below. This is about one entry only, and says nothing of any other.";

const findingMeanings: Record<FindingKind, string> = {
  session_break: "A node was restored from a backup, and what it had done since that backup may be lost",
  unrecorded_calls: "A node says that it has served calls without a record",
  node_cannot_record: "A node may serve the agent, and cannot record",
  forced_retirement: "The validators retired a node, and what it had not committed may be lost",
  late_commitment: "An entry was fixed on the chain over 65 minutes after its time",
  barred_identity: "The node's level of identity was not allowed to record",
  late_classical_entry: "An entry has no post-quantum signature, though it was fixed over a day after they were required",
  wrong_principal: "A call names other Terms than those in force",
  interrupted_call: "A call may have taken effect, and has no result",
  allowed_outside_terms: "A call was allowed that the Terms did not cover",
  stale_decision: "A call was allowed under Terms that had been replaced",
  allowed_after_halt: "A call was allowed after the agent or its root was quarantined or revoked",
  allowed_without_approval: "A call that needed an approval was allowed without a valid one",
  approval_not_shown: "A call names an approval that may lie before this pack; ask for a pack that starts a day earlier",
};

const neverProven = [
  "What the arguments or results of a call were, unless a disclosure shows them.",
  "That a node recorded every call. Only a caller's receipt shows that one was recorded.",
  "That two thirds of some committee, past or present, did not sign a second history.",
  "The exact time of an entry. That is its node's word, within bounds that the chain sets.",
];

const unjudged = "That a call was within its Terms, or had the approval that it needed. Ask for a pack to see findings.";

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

function more(unlisted: number): string[] {
  return unlisted === 0 ? [] : [`And ${unlisted} more`];
}

function orElse(lines: string[], none: string): string[] {
  return lines.length > 0 ? lines : [none];
}

function coverageLines({ entries, earlier_entries, later_entries, unlisted }: Report, { root, subjects, from, to }: Coverage): string[] {
  return [
    ...(root === null ? [] : [`All agents of the root ${root}`]),
    ...subjects.map(({ did, name }) => (name === null ? `The admin log of ${did}, which has no calls` : `${did}, named ${JSON.stringify(name)}`)),
    ...more(unlisted.subjects),
    `From ${from ?? "the beginning"} to ${to} (UTC)`,
    `Proven entries in this period: ${entries}`,
    ...(earlier_entries + later_entries === 0 ? [] : [`Not in this pack: ${earlier_entries} from before the period, and ${later_entries} from after it`]),
  ];
}

function entryLines({ subject, session, seq, kind, time, hash }: OnlyEntry): string[] {
  return [`Entry ${seq} of session ${session}`, `Subject: ${subject}`, `Kind: ${kind}`, `Time: ${time} (UTC)`, `Hash: ${hash}`];
}

function unmetLines({ unmet }: Report): string[] {
  return unmet.map((lack) => `A part of what you asked for: ${lack}`);
}

function missingLines({ missing, rest_of_period_missing, uncompared, unlisted }: Report, covers: Coverage): string[] {
  return [
    ...(rest_of_period_missing ? [`The period after ${covers.closed_through}, for which the nodes could still add entries`] : []),
    ...missing.map(({ session, first_seq, last_seq, reasons = [] }) =>
      [`${first_seq === last_seq ? `Entry ${first_seq}` : `Entries ${first_seq} to ${last_seq}`} of session ${session}`, ...reasons].join("; "),
    ),
    ...more(unlisted.missing),
    ...uncompared.map((session) => `The comparison of ${session.startsWith("did:") ? "the payments of" : "session"} ${session} with a checkpoint`),
    ...more(unlisted.uncompared),
  ];
}

function findingLines({ findings, unlisted }: Report): string[] {
  return [
    ...findings.map(({ kind, node, session, seq }) => `${findingMeanings[kind]} (${kind}): ${session === null ? node : `entry ${seq} of session ${session}`}`),
    ...more(unlisted.findings),
  ];
}

function basisLines({ unlisted }: Report, { block, committee, handovers, classical_handovers, nodes }: Basis): string[] {
  const scheme = committee.scheme === "hybrid" ? "hybrid: Ed25519 and ML-DSA-65" : "classical: Ed25519 alone";
  return [
    "The anchor that you gave",
    `Block ${block.height} of ${block.time}, certified by a committee of ${counted(committee.size, "validator")} (${scheme})`,
    ...(handovers === 0 ? [] : [`${counted(handovers, "earlier committee")}, of which ${classical_handovers} signed with Ed25519 alone`]),
    ...nodes.map(({ did, identity, vouchers }) => `Node ${did}: identity level "${identity}", with ${counted(vouchers, "voucher")}`),
    ...more(unlisted.nodes),
  ];
}

function packSections(report: Report, covers: Coverage): Section[] {
  return [
    { title: "Subject and period", lines: coverageLines(report, covers) },
    { title: "What is missing", lines: orElse([...unmetLines(report), ...missingLines(report, covers)], "Nothing") },
  ];
}

function singleProofSections(report: Report, entry: OnlyEntry): Section[] {
  return [
    { title: "The entry", lines: entryLines(entry) },
    { title: "What is missing", lines: unmetLines(report) },
  ];
}

/** `given` says what the auditor gave, and follows what the verdict rests on. */
export function sectionsOf(report: Report, given: Section[] = []): Section[] {
  const { covers, only_entry, rests_on } = report;
  if (rests_on === null) return [{ title: "What did not hold", lines: [report.summary] }, ...given];
  return [
    ...(covers === null ? [] : packSections(report, covers)),
    ...(only_entry === null ? [] : singleProofSections(report, only_entry)),
    { title: "What it rests on", lines: basisLines(report, rests_on) },
    ...given,
    only_entry === null ? { title: "What no pack proves", lines: neverProven } : { title: "What no single proof shows", lines: [unjudged, ...neverProven] },
    { title: "Findings", lines: covers === null ? [] : orElse(findingLines(report), "None") },
    { title: "Disclosed contents", lines: disclosedLines(report.disclosed) },
  ].filter(({ lines }) => lines.length > 0);
}

export function verdictMeaning({ verdict, reason, only_entry }: Report): string {
  if (reason !== null) return `${reason} ${verdictMeanings[verdict]}`;
  return only_entry === null ? verdictMeanings[verdict] : singleProofMeaning;
}

/** Findings change no verdict, so a reader who stops at the verdict has to learn of them there. */
export function findingsNotice({ findings, unlisted }: Report): string | null {
  const count = findings.length + unlisted.findings;
  return count === 0 ? null : `It shows ${counted(count, "finding")}: read on.`;
}
