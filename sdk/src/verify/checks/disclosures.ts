import { hashText } from "../encoding/hashes.js";
import { ensure, within } from "../errors.js";
import { parseWellFormed } from "../reading/json.js";
import type { DisclosedCall, Shown } from "../report.js";
import { Disclosure } from "../types/disclosure.js";
import { fieldOf, type SignedEntry } from "../types/entry.js";
import { commitmentOf, type Part, partsIn } from "../types/parts.js";

function placeOf(session: string, seq: number): string {
  return `entry ${seq} of session ${session}`;
}

function readCalls(text: string): DisclosedCall[] {
  const { calls } = Disclosure.read(parseWellFormed(text));
  ensure(calls.length > 0, "it has no calls");
  const places = new Set<string>();
  for (const { session, seq, parts } of calls) {
    const place = placeOf(session, seq);
    ensure(partsIn(parts).length > 0, `${place}: no part is disclosed`);
    ensure(!places.has(place), `${place} is there twice`);
    places.add(place);
  }
  return calls;
}

function checkPart(entry: SignedEntry, part: Part, { salt, digest, text }: Shown): void {
  const field = fieldOf(entry, part);
  ensure(field !== null, "the entry has no such part");
  if (entry.version === 1) {
    ensure(salt === null, "it has a salt, and an entry of format 1 has none");
    ensure(digest === field, "its digest is not the entry's");
  } else {
    ensure(salt !== null && commitmentOf({ salt, digest }) === field, "its salt and digest do not give the entry's commitment");
  }
  ensure(text === null || hashText(text) === digest, "its text does not have its digest");
}

/** Checks disclosures against the entries that turn out to be proven. */
export class DisclosureCheck {
  readonly #files: DisclosedCall[][];
  /** Has a place for each entry that is named, and the entry once it is proven. */
  readonly #entries = new Map<string, SignedEntry | null>();

  constructor(texts: string[]) {
    this.#files = texts.map((text, index) => within(`disclosure ${index + 1}`, () => readCalls(text), "disclosure"));
    for (const { session, seq } of this.#files.flat()) this.#entries.set(placeOf(session, seq), null);
  }

  names({ sessionId, seq }: SignedEntry): boolean {
    return this.#entries.has(placeOf(sessionId, seq));
  }

  noteProven(entry: SignedEntry): void {
    this.#entries.set(placeOf(entry.sessionId, entry.seq), entry);
  }

  /** Returns the calls of all disclosures, once each holds. */
  finish(): DisclosedCall[] {
    for (const [index, calls] of this.#files.entries()) {
      for (const call of calls) within(`disclosure ${index + 1}: ${placeOf(call.session, call.seq)}`, () => this.#checkCall(call), "disclosure");
    }
    return this.#files.flat();
  }

  #checkCall({ session, seq, hash, parts }: DisclosedCall): void {
    const entry = this.#entries.get(placeOf(session, seq)) ?? null;
    ensure(entry !== null, "it is not among the proven entries of the period");
    ensure(entry.hash === hash, "the proven entry has another hash");
    for (const [part, shown] of partsIn(parts)) within(part, () => checkPart(entry, part, shown));
  }
}
