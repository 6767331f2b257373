import type { Observer } from "./observer.js";
import type { Finding, MissingRange } from "./report.js";

const longestList = 1000;

/** Keeps the first items and counts the rest, so that a report does not grow with the log. */
export class BoundedList<T> {
  readonly items: T[] = [];
  unlisted = 0;

  constructor(items: Iterable<T> = []) {
    for (const item of items) this.add(item);
  }

  add(item: T): void {
    if (this.items.length < longestList) this.items.push(item);
    else this.unlisted += 1;
  }
}

/** What the log has shown so far. */
export class Tally {
  entries = 0;
  /** The entries that the chain has fixed outside the period. */
  earlier = 0;
  later = 0;
  readonly missing = new BoundedList<MissingRange>();
  readonly findings = new BoundedList<Finding>();
  #lastRange: MissingRange | null = null;

  constructor(readonly observer: Observer | null) {}

  noteMissing(session: string, first_seq: number, last_seq: number): void {
    if (this.#lastRange?.session === session && this.#lastRange.last_seq + 1 === first_seq) {
      this.#lastRange.last_seq = last_seq;
    } else {
      this.#lastRange = { session, first_seq, last_seq };
      this.missing.add(this.#lastRange);
    }
  }
}
