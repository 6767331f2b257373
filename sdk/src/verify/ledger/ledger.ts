import type { Head } from "../checks/head.js";
import { isInPeriod } from "../checks/period.js";
import type { Subject } from "../checks/subjects.js";
import type { Observer } from "../observer.js";
import type { FindingKind } from "../report.js";
import type { SignedEntry } from "../types/entry.js";
import type { Call } from "../types/event.js";
import { type ListedCall, listedContextOf, listedPartOf, type Place, type Reply } from "./listed-call.js";
import { PolicyTexts } from "./policy-texts.js";
import { Rulings } from "./rulings.js";

/** Collects what a pack says about who allowed each call. */
export class Ledger implements Observer {
  /** The first calls of the period, in the pack's order. */
  readonly calls: ListedCall[] = [];
  unlistedCalls = 0;
  /** The entries of the period that are not calls. */
  otherEntries = 0;
  hasModelCalls = false;
  /** By the hash of their entries. */
  readonly replies = new Map<string, Reply>();
  readonly policies = new PolicyTexts();
  /** Null for a single proof. */
  head: Head | null = null;
  #line: Place["line"] = { isProven: false };
  #rulings: Rulings | null = null;

  constructor(readonly mostCalls = 200_000) {}

  begin(head: Head): void {
    this.head = head;
  }

  entry(subject: Subject, entry: SignedEntry, findings: FindingKind[]): void {
    const head = this.head as Head;
    const { kind, content } = entry.event;
    const isShown = isInPeriod(head, entry.time);
    if (isShown && kind !== "tool_call") this.otherEntries += 1;
    if (kind === "tool_call" && content.surface === "llm") this.#noteReply(entry);
    if (this.#rulings?.session !== entry.sessionId) this.#rulings = new Rulings(head.anchor, subject, entry.sessionId);
    this.#rulings.follow(entry, isShown && kind === "tool_call" ? this.#list(subject, entry, content, findings) : null);
    this.policies.follow(entry.event);
  }

  lineClosed(isProven: boolean): void {
    this.#line.isProven = isProven;
    this.#line = { isProven: false };
  }

  policy(text: string): void {
    this.policies.add(text);
  }

  #noteReply({ hash, sessionId, seq, context }: SignedEntry): void {
    this.hasModelCalls = true;
    if (this.unlistedCalls > 0) return;
    this.replies.set(hash, { session: sessionId, seq, line: this.#line, asks: context.asks ?? [] });
  }

  #list({ did, versions }: Subject, entry: SignedEntry, call: Call, findings: FindingKind[]): ListedCall | null {
    if (this.calls.length === this.mostCalls) {
      this.unlistedCalls += 1;
      return null;
    }
    if (call.policy !== null) this.policies.name(call.policy);
    const listed: ListedCall = {
      session: entry.sessionId,
      seq: entry.seq,
      line: this.#line,
      time: entry.time,
      agent: { did, name: versions.at(-1)?.terms.name ?? null },
      call: listedPartOf(call),
      termsVersion: call.principal.terms_version,
      context: listedContextOf(entry.context),
      person: entry.openedPerson ?? (entry.context.person === undefined ? null : "hidden"),
      ruled: null,
      findings,
    };
    this.calls.push(listed);
    return listed;
  }
}
