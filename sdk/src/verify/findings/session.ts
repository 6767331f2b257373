import { breachOfEra } from "../checks/eras.js";
import type { Head } from "../checks/head.js";
import type { Subject } from "../checks/subjects.js";
import { normalHex } from "../encoding/scalars.js";
import { day, minute } from "../encoding/time.js";
import type { FindingKind } from "../report.js";
import type { SignedEntry } from "../types/entry.js";
import type { Call } from "../types/event.js";
import type { Moment, Terms, Values } from "../types/state.js";
import { Approvals } from "./approvals.js";
import { type Request, requestOf } from "./request.js";
import { isOutsideTerms, needsApproval } from "./terms.js";

function hasPrincipalOf({ principal }: Call, { terms, approval_digest }: Values["terms"]): boolean {
  return principal.root_did === terms.root_did && principal.terms_version === terms.version && principal.approval_digest === approval_digest;
}

function isHalted({ roots, halts }: Subject, terms: Terms, call: Call, moment: number): boolean {
  const binds = ({ height, time }: Moment) => height <= call.decided_height || moment > time + minute;
  const revoked = roots.get(terms.root_did)?.revoked;
  const halt = halts.findLast(({ at }) => binds(at));
  return (!!revoked && binds(revoked)) || (halt !== undefined && Object.values(halt.after).includes(true));
}

export function momentOf({ time }: SignedEntry, { completion, decided_at }: Call): number {
  return completion === "interrupted" ? decided_at : Math.max(decided_at, time - 61 * minute);
}

export function wasRun({ outcome, completion }: Call): boolean {
  return outcome.status === "allowed" || completion !== null;
}

/** Finds what a session's authentic entries show. */
export class SessionFindings {
  /** Null after a gap, which may hide any step of an approval. */
  #approvals: Approvals | null;
  #lastHiddenTime: number | null = null;

  constructor(
    private readonly head: Head,
    private readonly subject: Subject,
  ) {
    this.#approvals = new Approvals(head.anchor, subject);
  }

  /** An early edge or an outline hides entries before the period, which may have spent any approval. */
  noteHidden(time: number): void {
    this.#lastHiddenTime = time;
    this.#approvals?.forgetAll();
  }

  noteGap(): void {
    this.#approvals = null;
  }

  /** Takes every entry, since those outside the period hold, grant and spend approvals too. */
  follow(entry: SignedEntry, commit: Values["commit"], isFirstOfLine: boolean): FindingKind[] {
    this.#approvals?.follow(entry);
    const kinds = [...this.#ofRecording(entry, commit, isFirstOfLine)];
    return entry.event.kind === "tool_call" ? [...kinds, ...this.#ofCall(entry, entry.event.content)] : kinds;
  }

  *#ofRecording(entry: SignedEntry, commit: Values["commit"], isFirstOfLine: boolean): Generator<FindingKind> {
    const breach = breachOfEra(this.head.eras, entry, commit);
    if (entry.event.kind === "admin_action" && entry.event.content.kind === "unrecorded") yield "unrecorded_calls";
    if (isFirstOfLine && commit.time > entry.time + 65 * minute) yield "late_commitment";
    if (breach !== null) yield breach;
  }

  *#ofCall(entry: SignedEntry, call: Call): Generator<FindingKind> {
    const { versions } = this.subject;
    const index = versions.findLastIndex(({ height }) => height <= call.decided_height);
    const version = versions[index];
    const moment = momentOf(entry, call);
    if (version === undefined || !hasPrincipalOf(call, version)) yield "wrong_principal";
    if (call.completion === "interrupted") yield "interrupted_call";
    if (version === undefined || !wasRun(call)) return;

    const { node } = entry.session;
    const wasMember = (pool: string): boolean => (this.subject.pools.get(pool) ?? []).some((member) => member.node === node && member.since <= moment + minute);
    const isNode = (name: string): boolean => name === node || wasMember(name);
    if (isOutsideTerms(version.terms, call, isNode, moment)) yield "allowed_outside_terms";
    if (moment > (versions[index + 1]?.time ?? Infinity) + minute) yield "stale_decision";
    if (isHalted(this.subject, version.terms, call, moment)) yield "allowed_after_halt";
    if (needsApproval(version.terms, call)) yield* this.#ofApproval(requestOf(entry, call), call, version.terms, moment);
  }

  *#ofApproval(request: Request, call: Call, terms: Terms, moment: number): Generator<FindingKind> {
    if (this.#approvals === null) return;
    const hash = normalHex(call.approval ?? "");
    if (hash?.length !== 64) {
      yield "allowed_without_approval";
    } else if (this.#approvals.remembers(hash)) {
      if (!this.#approvals.spend(hash, request, { terms, height: call.decided_height, moment })) yield "allowed_without_approval";
    } else {
      const mayPrecedePack = this.#lastHiddenTime !== null && moment < this.#lastHiddenTime + day;
      yield mayPrecedePack ? "approval_not_shown" : "allowed_without_approval";
    }
  }
}
