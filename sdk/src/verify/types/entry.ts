import type { Value } from "../encoding/codec.js";
import { oneOf, struct } from "../encoding/composites.js";
import { digestOf, statement } from "../encoding/hashes.js";
import { digest, u32, u64 } from "../encoding/scalars.js";
import { time } from "../encoding/time.js";
import type { Anchor } from "./chain.js";
import { Context } from "./context.js";
import { Event, selfReportOf } from "./event.js";
import { Level, type Signature } from "./keys.js";
import type { ByPart, Opening, Part, Person } from "./parts.js";
import { Session } from "./state.js";

export const placeFields = { seq: u64, previous: digest, time, height: u64 };
export const recorderFields = { key: u32, identity: Level, severity: oneOf("info", "warning") };

export const Entry = struct({ session: Session, ...placeFields, ...recorderFields, event: Event });
export type Entry = Value<typeof Entry>;

export const Body = struct({ ...recorderFields, event: Event, context: Context });
const Outline = struct({ session: Session, ...placeFields, body: digest });

export interface SignedEntry extends Entry {
  version: 1 | 2;
  /** Empty in format 1. */
  context: Context;
  /** As the entry's JSON gives them. Only `checkContent` says that they are right. */
  openings: ByPart<Opening>;
  /** The person whose digest is in `openings`. */
  openedPerson?: Person;
  sessionId: string;
  hash: string;
  signature: Signature;
}

/** What an entry and its outline both show. */
export type Placed = Pick<SignedEntry, "seq" | "previous" | "time" | "height" | "hash">;

export function sessionId(session: Session): string {
  return digestOf("session", Session, session);
}

export function outlineHash(anchor: Anchor, outline: Value<typeof Outline>): string {
  return statement(anchor, "entry-outline", Outline, outline);
}

export function entryHash(anchor: Anchor, entry: SignedEntry): string {
  if (entry.version === 1) return statement(anchor, "entry", Entry, entry);
  return outlineHash(anchor, { ...entry, body: digestOf("entry-body", Body, entry) });
}

/** The entry's `kind` in JSON. */
export function kindName({ version, event }: SignedEntry): string {
  return version === 2 && event.kind === "tool_call" && event.content.surface === "llm" ? "model_call" : event.kind;
}

/** The part's commitment, or in format 1 its digest. Null if the entry has no such part. */
export function fieldOf({ event, context }: SignedEntry, part: Part): string | null {
  if (part === "envelope" || part === "person" || part === "client") return context[part] ?? null;
  if (event.kind === "tool_call") return event.content[`${part}_digest`] ?? null;
  const report = selfReportOf(event);
  const fields: ByPart<string> = { arguments: report?.input_hash, result: report?.output_hash };
  return fields[part] ?? null;
}

/** Null if the part is hidden or absent. */
export function shownDigest(entry: SignedEntry, part: Part): string | null {
  return entry.version === 1 ? fieldOf(entry, part) : (entry.openings[part]?.digest ?? null);
}
