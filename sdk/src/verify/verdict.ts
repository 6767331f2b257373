import { type Head, scopeRoot } from "./checks/head.js";
import { endOfPeriod, isRestOfPeriodMissing } from "./checks/period.js";
import { formatTime } from "./encoding/time.js";
import { type Failure, Fork } from "./errors.js";
import type { Basis, DisclosedCall, Report, Vouching } from "./report.js";
import { BoundedList, type Tally } from "./tally.js";
import type { ChainProof, Committee } from "./types/chain.js";
import { kindName, type SignedEntry } from "./types/entry.js";
import type { Values } from "./types/state.js";
import { type Noun, reasonOf } from "./wording/reasons.js";

function emptyReport(verdict: Report["verdict"], summary: string): Report {
  return {
    verdict,
    summary,
    reason: null,
    vouching: null,
    fork: false,
    entries: 0,
    earlier_entries: 0,
    later_entries: 0,
    missing: [],
    unmet: [],
    rest_of_period_missing: false,
    uncompared: [],
    findings: [],
    disclosed: [],
    covers: null,
    only_entry: null,
    rests_on: null,
    unlisted: { missing: 0, uncompared: 0, findings: 0, subjects: 0, nodes: 0 },
  };
}

export function failedReport(failure: Failure, noun: Noun): Report {
  return { ...emptyReport("failed", failure.message), reason: reasonOf(failure, noun), fork: failure instanceof Fork };
}

function nodeBasis(did: string, { identity, vouched_by }: Values["node"]): Basis["nodes"][number] {
  return { did, identity, vouchers: vouched_by.length };
}

function basisOf(chain: ChainProof, committee: Committee, nodes: Basis["nodes"]): Basis {
  const outgoing = [chain.genesis_committee, ...chain.handovers.map(({ next_committee }) => next_committee)].slice(0, -1);
  return {
    block: { height: chain.header.height, time: formatTime(chain.header.time) },
    committee: { size: committee.members.length, scheme: committee.scheme },
    handovers: outgoing.length,
    classical_handovers: outgoing.filter(({ scheme }) => scheme === "classical").length,
    nodes,
  };
}

interface ProvenEntry {
  chain: ChainProof;
  committee: Committee;
  node: Values["node"];
  entry: SignedEntry;
}

/** What the checks give for a pack and a single proof alike. */
interface Outcome {
  unmet: string[];
  vouching: Vouching;
  disclosed: DisclosedCall[];
}

export function singleProofReport({ chain, committee, node, entry }: ProvenEntry, { unmet, vouching, disclosed }: Outcome): Report {
  const { session, sessionId, seq, hash } = entry;
  const outcome = entry.event.kind === "tool_call" ? `, a call that was ${entry.event.content.outcome.status}` : "";
  const summary = `this is about one entry only: entry ${seq} of session ${sessionId} of ${session.subject} is proven${outcome}`;
  return {
    ...(unmet.length === 0 ? emptyReport("verified", summary) : emptyReport("incomplete", `${summary}, but ${unmet.join("; ")}`)),
    vouching,
    entries: 1,
    earlier_entries: seq,
    unmet,
    disclosed,
    only_entry: { subject: session.subject, session: sessionId, seq, kind: kindName(entry), time: formatTime(entry.time), hash },
    rests_on: basisOf(chain, committee, [nodeBasis(session.node, node)]),
  };
}

function whose({ scope, subjects }: Head): string {
  if ("root_did" in scope) return `the agents of ${scope.root_did}`;
  return subjects[0]?.versions.length === 0 ? `the admin log of ${scope.agent_did}, which has no calls` : scope.agent_did;
}

function summarize(head: Head, { entries, earlier, later }: Tally, from: string | null, to: string): string {
  const outside = earlier + later === 0 ? "" : `; ${earlier} earlier and ${later} later entries lie outside this period`;
  return `${entries} proven ${entries === 1 ? "entry" : "entries"} of ${whose(head)}, from ${from ?? "the beginning"} to ${to}${outside}`;
}

export function authenticReport(head: Head, tally: Tally, uncomparedSessions: Set<string>, { unmet, vouching, disclosed }: Outcome): Report {
  const { entries, missing, findings } = tally;
  const { chain, committee, scope } = head;
  const uncompared = new BoundedList(uncomparedSessions);
  const subjects = new BoundedList(head.subjects.map(({ did, versions }) => ({ did, name: versions.at(-1)?.terms.name ?? null })));
  const nodes = new BoundedList([...head.nodes].map(([did, { record }]) => nodeBasis(did, record)));
  const from = scope.from === null ? null : formatTime(scope.from);
  const to = formatTime(endOfPeriod(head));
  const isWhole = missing.items.length === 0 && uncompared.items.length === 0 && unmet.length === 0 && !isRestOfPeriodMissing(head);
  return {
    verdict: isWhole ? "verified" : "incomplete",
    summary: summarize(head, tally, from, to) + (isWhole ? "" : `, but ${unmet.join("; ") || "something is missing"}`),
    reason: null,
    vouching,
    fork: false,
    entries,
    earlier_entries: tally.earlier,
    later_entries: tally.later,
    missing: missing.items,
    unmet,
    rest_of_period_missing: isRestOfPeriodMissing(head),
    uncompared: uncompared.items,
    findings: findings.items,
    disclosed,
    covers: { root: scopeRoot(head), subjects: subjects.items, from, to, closed_through: formatTime(head.closedThrough) },
    only_entry: null,
    rests_on: basisOf(chain, committee, nodes.items),
    unlisted: {
      missing: missing.unlisted,
      uncompared: uncompared.unlisted,
      findings: findings.unlisted,
      subjects: subjects.unlisted,
      nodes: nodes.unlisted,
    },
  };
}
