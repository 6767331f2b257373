import { ensure } from "../errors.js";
import { SessionFindings } from "../findings/session.js";
import { Frontier } from "../proofs/tree.js";
import type { Tally } from "../tally.js";
import { outlineHash, type Placed, type SignedEntry } from "../types/entry.js";
import { endOf, type Line, type OutlineRecord } from "../types/pack.js";
import type { Values } from "../types/state.js";
import type { DisclosureCheck } from "./disclosures.js";
import type { Head } from "./head.js";
import { checkFits, OpenLine } from "./open-line.js";
import { isAfterPeriod, isBeforePeriod, isInPeriod } from "./period.js";
import { checkNotDisowned } from "./records.js";
import type { ProvenSession, Subject } from "./subjects.js";

const zeros = "00".repeat(32);

/** Follows one session's records, each of which holds by itself. */
export class SessionCheck {
  readonly #findings: SessionFindings;
  #expected = 0;
  #hasLateEdge = false;
  /** How many entries are shown to lie before the period, and the first that is shown to lie after it. */
  #earlier = 0;
  #firstLater: number | null = null;
  #open: OpenLine | null = null;
  #lineBefore: Line | null = null;
  #entryBefore = { time: 0, height: 0 };
  #hashBefore = { seq: -1, hash: zeros };

  constructor(
    private readonly head: Head,
    private readonly subject: Subject,
    private readonly proven: ProvenSession,
    private readonly tally: Tally,
    private readonly disclosures: DisclosureCheck,
  ) {
    this.#findings = new SessionFindings(head, subject);
  }

  edge(line: Line): "early" | "late" {
    const before = this.#advanceTo(line);
    if (isBeforePeriod(this.head, line.last_time)) {
      ensure(before === null, "an edge before the period is not its session's first record");
      ensure(endOf(line) < this.proven.head.size, "an edge before the period ends its session");
      this.#expected = endOf(line);
      this.#earlier = endOf(line);
      this.#findings.noteHidden(line.last_time);
      return "early";
    }
    ensure(isAfterPeriod(this.head, line.first_time), "the edge is neither before nor after the period");
    this.#skipTo(line.first);
    this.#hasLateEdge = true;
    this.#firstLater ??= line.first;
    return "late";
  }

  line(line: Line, roots: string[], commit: Values["commit"]): void {
    const frontier = new Frontier(line.first, roots);
    const before = this.#advanceTo(line);
    ensure(!isBeforePeriod(this.head, line.last_time) && !isAfterPeriod(this.head, line.first_time), "the line is outside the period");
    if (before !== null && endOf(before) === line.first) {
      ensure(frontier.root() === before.root, "its frontier does not give the root of the line before");
    }
    this.#skipTo(line.first);
    this.#open = new OpenLine(line, commit, frontier);
  }

  entry(entry: SignedEntry): void {
    const open = this.#open;
    ensure(open !== null && entry.sessionId === this.proven.id, "no line of its session is open");
    this.#place(open, entry);
    const kinds = this.#findings.follow(entry, open.commit, open.entriesInPeriod === 0);
    this.tally.observer?.entry(this.subject, entry, kinds);
    if (!isInPeriod(this.head, entry.time)) return;
    checkNotDisowned(this.head, entry, open.commit);
    open.entriesInPeriod += 1;
    if (this.disclosures.names(entry)) open.disclosed.push(entry);
    for (const kind of kinds) this.tally.findings.add({ kind, node: entry.session.node, session: this.proven.id, seq: entry.seq });
  }

  outline(outline: OutlineRecord): void {
    const open = this.#open;
    ensure(open !== null, "no line is open");
    ensure(!isInPeriod(this.head, outline.time), "it lies in the period, where entries must be shown");
    this.#place(open, { ...outline, hash: outlineHash(this.head.anchor, { ...outline, session: open.line.session }) });
    if (isBeforePeriod(this.head, outline.time)) this.#findings.noteHidden(outline.time);
  }

  withheld(hash: string): void {
    const open = this.#open;
    ensure(open !== null && this.#expected < endOf(open.line), "no open line has room for it");
    this.#append(open, hash);
    this.#skipTo(this.#expected + 1);
  }

  leave(): void {
    this.#closeLine();
    const { size, last_time } = this.proven.head;
    if (!this.#hasLateEdge && !isBeforePeriod(this.head, last_time)) this.#skipTo(size);
    this.tally.earlier += isBeforePeriod(this.head, last_time) ? size : this.#earlier;
    this.tally.later += size - (this.#firstLater ?? size);
  }

  /** Checks what holds for any edge or line, and returns the one before it. */
  #advanceTo(line: Line): Line | null {
    this.#closeLine();
    const { size, root, last_time } = this.proven.head;
    ensure(!this.#hasLateEdge, "it follows an edge after the period");
    ensure(line.first >= this.#expected, "the line is repeated or out of order");
    ensure(endOf(line) <= size, "the line goes beyond its session's head");
    ensure(endOf(line) < size || (line.root === root && line.last_time === last_time), "the last line is not its session's head");
    const before = this.#lineBefore;
    this.#lineBefore = line;
    return before;
  }

  /** Checks what holds for an entry and an outline alike, and takes it into the line. */
  #place(open: OpenLine, entry: Placed): void {
    checkFits(entry, open.line, open.commit);
    ensure(entry.seq >= this.#expected, "it is repeated or out of order");
    ensure(entry.seq !== this.#hashBefore.seq + 1 || entry.previous === this.#hashBefore.hash, "it does not name the hash before it");
    ensure(entry.time >= this.#entryBefore.time && entry.height >= this.#entryBefore.height, "its time or height goes back");
    this.#entryBefore = entry;
    this.#skipTo(entry.seq);
    this.#append(open, entry.hash);
    this.#expected += 1;
    if (isBeforePeriod(this.head, entry.time)) this.#earlier = entry.seq + 1;
    if (isAfterPeriod(this.head, entry.time)) this.#firstLater ??= entry.seq;
  }

  #append(open: OpenLine, hash: string): void {
    open.append(hash);
    this.#hashBefore = { seq: this.#expected, hash };
  }

  #closeLine(): void {
    if (this.#open === null) return;
    const isProven = this.#open.close();
    this.tally.observer?.lineClosed(isProven);
    if (isProven) {
      this.tally.entries += this.#open.entriesInPeriod;
      for (const entry of this.#open.disclosed) this.disclosures.noteProven(entry);
    }
    this.#skipTo(endOf(this.#open.line));
    this.#open = null;
  }

  #skipTo(seq: number): void {
    if (seq <= this.#expected) return;
    this.tally.noteMissing(this.proven.id, this.#expected, seq - 1);
    this.#findings.noteGap();
    this.#expected = seq;
  }
}
