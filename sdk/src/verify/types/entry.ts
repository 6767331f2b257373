import type { Codec, Value } from "../encoding/codec.js";
import { asObject, oneOf, struct } from "../encoding/composites.js";
import { digestOf } from "../encoding/hashes.js";
import { bool, did, digest, string, u32, u64 } from "../encoding/scalars.js";
import { time } from "../encoding/time.js";
import { ensure } from "../errors.js";
import type { JsonObject } from "../reading/json.js";
import { Event } from "./event.js";
import { Level, Signature } from "./keys.js";
import { Session } from "./state.js";

const plainFields = {
  seq: u64,
  previous: digest,
  time,
  height: u64,
  key: u32,
  identity: Level,
  severity: oneOf("info", "warning"),
};

export const Entry = struct({ session: Session, ...plainFields, event: Event });
export type Entry = Value<typeof Entry>;

const envelopeFields = {
  version: u32,
  subject: did,
  node: did,
  generation: u32,
  session: digest,
  ...plainFields,
  kind: string,
  self_reported: bool,
  hash: digest,
  signature: Signature,
};
const Envelope = struct(envelopeFields);

export interface SignedEntry extends Entry {
  sessionId: string;
  hash: string;
  signature: Signature;
}

export function sessionId(session: Session): string {
  return digestOf("session", Session, session);
}

function readEvent(kind: string, members: JsonObject): Event {
  if (kind === "tool_call") return Event.read(new Map([[kind, members]]));
  const detail = members.get("detail");
  ensure(detail !== undefined && members.size === 1, 'its event is not exactly the member "detail"');
  return Event.read(new Map([[kind, detail]]));
}

function isSelfReported(event: Event): boolean {
  if (event.kind === "violation") return event.content.kind === "model";
  return event.kind === "model_call" || event.kind === "decision" || event.kind === "telemetry";
}

export const SignedEntry: Codec<SignedEntry> = {
  read(json) {
    const envelope: JsonObject = new Map();
    const rest: JsonObject = new Map();
    for (const [name, value] of asObject(json)) (Object.hasOwn(envelopeFields, name) ? envelope : rest).set(name, value);
    const { version, subject, node, generation, session: id, kind, self_reported, ...fields } = Envelope.read(envelope);
    const session = { subject, node, generation };
    const event = readEvent(kind, rest);
    ensure(version === 1, "its version is not 1");
    ensure(id === sessionId(session), "its session id is not that of its subject, node and generation");
    ensure(self_reported === isSelfReported(event), "self_reported does not fit its kind");
    return { ...fields, session, sessionId: id, event };
  },
  write: (value) => Entry.write(value) + Signature.write(value.signature),
};
