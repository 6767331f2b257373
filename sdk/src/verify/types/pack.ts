import type { Codec, Value } from "../encoding/codec.js";
import { asObject, list, optional, struct, variants } from "../encoding/composites.js";
import { did, digest, string, u32, u64 } from "../encoding/scalars.js";
import { time } from "../encoding/time.js";
import { Anchor, ChainProof } from "./chain.js";
import { Cosigned } from "./cosigned.js";
import { placeFields } from "./entry.js";
import { FlatEntry } from "./flat-entry.js";
import { Signature } from "./keys.js";
import { Session, Witness } from "./state.js";

export const Line = struct({ session: Session, first: u64, count: u64, root: digest, first_time: time, last_time: time });
export type Line = Value<typeof Line>;

export const SessionReceipt = struct({ session: Session, size: u64, root: digest, time, height: u64, key: u32 });

const edgeFields = { line: Line, commit: u64, commit_state: Witness, position: u64, path: list(digest) };

const EdgeRecord = struct(edgeFields);
export type EdgeRecord = Value<typeof EdgeRecord>;

const LineRecord = struct({
  ...edgeFields,
  frontier: list(digest),
  receipt: struct({ height: u64, key: u32, signature: Signature }),
});
export type LineRecord = Value<typeof LineRecord>;

const OutlineRecord = struct({ ...placeFields, body: digest });
export type OutlineRecord = Value<typeof OutlineRecord>;

export const LogRecord = variants({
  edge: EdgeRecord,
  line: LineRecord,
  entry: FlatEntry,
  outline: OutlineRecord,
  withheld: digest,
  gap: FlatEntry,
  policy: string,
  cosigned: Cosigned,
});
export type LogRecord = Value<typeof LogRecord>;

const AgentScope = struct({ agent_did: did, from: optional(time), to: optional(time) });
const RootScope = struct({ root_did: did, from: optional(time), to: optional(time) });

export type Scope = Value<typeof AgentScope> | Value<typeof RootScope>;
const Scope: Codec<Scope> = {
  read: (json) => (asObject(json).has("root_did") ? RootScope : AgentScope).read(json),
  write: (value) => ("root_did" in value ? RootScope.write(value) : AgentScope.write(value)),
};

export const PackHead = struct({ anchor: Anchor, scope: Scope, chain: ChainProof });

export function endOf(line: Line): number {
  return line.first + line.count;
}
