import type { WitnessPolicy } from "./cosigning/policy.js";
import type { Codec } from "./encoding/codec.js";
import { optional } from "./encoding/composites.js";
import { did, digest, u32 } from "./encoding/scalars.js";
import { time } from "./encoding/time.js";
import { Failure, PackError, quoted } from "./errors.js";
import type { Skeleton } from "./reading/file.js";
import { type Json, JsonNumber } from "./reading/json.js";
import type { PackInput } from "./reading/source.js";
import { readPolicyFile } from "./reading/trust-files.js";
import type { Anchor, AnchorFile } from "./types/chain.js";

export interface Progress {
  /** Every file is read once for its form, and then the pack's log is checked. */
  stage: "reading" | "checking";
  /** How much of the file is read, from 0 to 1. */
  fraction: number;
}

export interface VerifyOptions {
  /** From someone you trust, never from the pack. Its `witness_policy` is applied. */
  anchor: AnchorFile;
  /** Its quorum must have cosigned the history, or the verdict is failed. It cannot stand beside the anchor's own. */
  witnessPolicy?: PackInput | null;
  agent?: string | null;
  root?: string | null;
  /** RFC 3339. */
  from?: string | null;
  /** RFC 3339. */
  to?: string | null;
  maxAgeMs?: number | null;
  requireHybrid?: boolean;
  checkpoints?: PackInput[];
  /** Each must show parts of proven entries, or the verdict is failed. */
  disclosures?: PackInput[];
  /** It is awaited, so it can let a page draw. What it throws ends the verification. */
  onProgress?: (progress: Progress) => unknown;
}

export interface Asked {
  agent: string | null;
  root: string | null;
  from: number | null;
  to: number | null;
  maxAgeMs: number | null;
  requireHybrid: boolean;
}

/** All that the auditor gave beside the file, once none of it is an error. */
export interface Given {
  anchor: Anchor;
  asked: Asked;
  witnessPolicy: WitnessPolicy | null;
  checkpoints: Skeleton[];
  disclosures: string[];
}

const names = ["anchor", "witnessPolicy", "agent", "root", "from", "to", "maxAgeMs", "requireHybrid", "checkpoints", "disclosures", "onProgress"];
const anchorNames = ["chain_id", "genesis_hash", "genesis_committee_root", "log_key", "witness_policy"];

function read<T>(name: string, codec: Codec<T>, value: Json | undefined): T {
  try {
    return codec.read(value ?? null);
  } catch (error) {
    throw error instanceof Failure ? new PackError(`${name}: ${error.message}`) : error;
  }
}

/** A misspelt demand that is ignored would let a file verify that should not. */
export function refuseUnknown(options: object, known: string[], noun = "the option"): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined) throw new PackError(`${noun} ${quoted(unknown)} is unknown`);
}

export async function readWitnessPolicy({ anchor, witnessPolicy = null }: VerifyOptions): Promise<WitnessPolicy | null> {
  if (anchor.witness_policy === undefined) return witnessPolicy === null ? null : readPolicyFile(witnessPolicy);
  if (typeof anchor.witness_policy !== "string") throw new PackError("the anchor's witness_policy is not a text");
  if (witnessPolicy !== null) throw new PackError("the anchor has a witness policy of its own, so give no second one");
  return readPolicyFile(anchor.witness_policy);
}

export function readOptions(options: VerifyOptions): { anchor: Anchor; asked: Asked } {
  refuseUnknown(options, names);
  refuseUnknown(Object(options.anchor) as object, anchorNames, "the anchor's member");
  const maxAgeMs = options.maxAgeMs ?? null;
  if (maxAgeMs !== null && !(Number.isFinite(maxAgeMs) && maxAgeMs >= 0)) throw new PackError("the greatest age is not a duration");
  return {
    anchor: {
      chain_id: read("the chain id", u32, new JsonNumber(String(options.anchor?.chain_id))),
      genesis_hash: read("the genesis hash", digest, options.anchor.genesis_hash),
      genesis_committee_root: read("the genesis committee root", digest, options.anchor.genesis_committee_root),
    },
    asked: {
      agent: read("the agent", optional(did), options.agent),
      root: read("the root", optional(did), options.root),
      from: read("from", optional(time), options.from),
      to: read("to", optional(time), options.to),
      maxAgeMs,
      requireHybrid: Boolean(options.requireHybrid),
    },
  };
}
