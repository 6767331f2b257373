import { ensure, within } from "../errors.js";
import type { Tally } from "../tally.js";
import { type Cosigned, mostCosigned } from "../types/cosigned.js";
import { sessionId, type SignedEntry } from "../types/entry.js";
import type { Line, LogRecord } from "../types/pack.js";
import type { DisclosureCheck } from "./disclosures.js";
import type { Head } from "./head.js";
import { isInPeriod } from "./period.js";
import { PolicyCheck } from "./policies.js";
import { checkCommitted, checkEntry, checkReceipt } from "./records.js";
import { SessionCheck } from "./session.js";
import type { SessionComparison } from "./session-comparison.js";
import type { ProvenSession, Subject } from "./subjects.js";

type Trailing = Extract<LogRecord, { kind: "gap" | "policy" | "cosigned" }>;

function isTrailing(record: LogRecord): record is Trailing {
  return record.kind === "gap" || record.kind === "policy" || record.kind === "cosigned";
}

/** Follows the log through the sessions of all subjects. */
export class LogCheck {
  /** Not yet checked. One over the limit is kept, which is enough to fail. */
  readonly cosigned: Cosigned[] = [];
  readonly #policies = new PolicyCheck();
  readonly #ahead: Iterator<{ subject: Subject; proven: ProvenSession }>;
  #current: { id: string; check: SessionCheck } | null = null;
  #isFinished = false;

  constructor(
    private readonly head: Head,
    private readonly comparisons: Map<string, SessionComparison[]>,
    private readonly requireHybrid: boolean,
    private readonly tally: Tally,
    private readonly disclosures: DisclosureCheck,
  ) {
    this.#ahead = head.subjects.flatMap((subject) => subject.sessions.map((proven) => ({ subject, proven }))).values();
  }

  record(record: LogRecord): void {
    if (isTrailing(record)) this.#trailing(record);
    else this.#ofSession(record);
  }

  finish(): void {
    do this.#nextSession();
    while (this.#current !== null);
    this.#isFinished = true;
  }

  #ofSession({ kind, content }: Exclude<LogRecord, Trailing>): void {
    ensure(!this.#isFinished, "it is out of order: only gaps, policies and cosigned heads may follow one of those");
    if (kind === "entry") {
      within(`entry ${content.seq} of session ${content.sessionId}`, () => this.#entry(content));
    } else if (kind === "outline") {
      within(`the outline of entry ${content.seq}`, () => this.#currentSession().outline(content));
    } else if (kind === "withheld") {
      within("withheld", () => this.#currentSession().withheld(content));
    } else if (kind === "edge") {
      checkCommitted(this.head, content);
      this.#compare(content.line, this.#sessionOf(content.line).edge(content.line));
    } else {
      const commit = checkCommitted(this.head, content);
      checkReceipt(this.head, content);
      this.#sessionOf(content.line).line(content.line, content.frontier, commit);
      this.#compare(content.line, "line");
    }
  }

  #trailing({ kind, content }: Trailing): void {
    this.finish();
    if (kind === "gap") within("gap", () => this.#gap(content));
    else if (kind === "policy") within("policy", () => this.#policy(content));
    else if (this.cosigned.length <= mostCosigned) this.cosigned.push(content);
  }

  #entry(entry: SignedEntry): void {
    checkEntry(this.head, entry);
    this.#currentSession().entry(entry);
    this.#policies.noteEntry(entry);
    if (this.requireHybrid && isInPeriod(this.head, entry.time)) {
      ensure(entry.signature.ml_dsa_65 !== null, "hybrid was asked for, and it has no ML-DSA-65 signature", "not_hybrid");
    }
  }

  #policy(text: string): void {
    this.#policies.text(text);
    this.tally.observer?.policy(text);
  }

  #gap(entry: SignedEntry): void {
    checkEntry(this.head, entry);
    const action = entry.event.kind === "admin_action" ? entry.event.content : null;
    ensure(action?.kind === "pruned" || action?.kind === "lost", "the entry accounts for no gap");
    ensure(this.tally.missing.items.length > 0, "nothing is missing");
    const [first, end, reason] =
      action.kind === "pruned"
        ? [0, action.content.entries, `archived and pruned those before ${action.content.entries}`]
        : [action.content.first, action.content.first + action.content.count, `lost those from ${action.content.first} on in a restore`];
    for (const range of this.tally.missing.items) {
      const overlaps = range.session === action.content.session && range.first_seq < end && first <= range.last_seq;
      if (overlaps) range.reasons = [...(range.reasons ?? []), `${entry.session.node} says that it ${reason}`].slice(0, 2);
    }
  }

  #compare(line: Line, role: "early" | "late" | "line"): void {
    for (const comparison of this.comparisons.get(sessionId(line.session)) ?? []) comparison.see(line, role);
  }

  #currentSession(): SessionCheck {
    ensure(this.#current !== null, "it comes before any line");
    return this.#current.check;
  }

  #sessionOf(line: Line): SessionCheck {
    const id = sessionId(line.session);
    while (this.#current?.id !== id) {
      this.#nextSession();
      ensure(this.#current !== null, `session ${id} is out of order, or is not one of the subjects'`);
    }
    return this.#current.check;
  }

  #nextSession(): void {
    const left = this.#current;
    if (left !== null) within(`session ${left.id}`, () => left.check.leave());
    const next = this.#ahead.next();
    this.#current = next.done
      ? null
      : { id: next.value.proven.id, check: new SessionCheck(this.head, next.value.subject, next.value.proven, this.tally, this.disclosures) };
  }
}
