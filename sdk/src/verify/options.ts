import type { Codec } from "./encoding/codec.js";
import { optional } from "./encoding/composites.js";
import { did, digest, u32 } from "./encoding/scalars.js";
import { time } from "./encoding/time.js";
import { Failure, PackError, quoted } from "./errors.js";
import type { Skeleton } from "./reading/file.js";
import { type Json, JsonNumber } from "./reading/json.js";
import type { PackInput } from "./reading/source.js";
import type { Anchor } from "./types/chain.js";

export interface Progress {
  /** Every file is read once for its form, and then the pack's log is checked. */
  stage: "reading" | "checking";
  /** How much of the file is read, from 0 to 1. */
  fraction: number;
}

export interface VerifyOptions {
  /** From someone you trust, never from the pack. */
  anchor: Anchor;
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
  checkpoints: Skeleton[];
  disclosures: string[];
}

const names = ["anchor", "agent", "root", "from", "to", "maxAgeMs", "requireHybrid", "checkpoints", "disclosures", "onProgress"];

function read<T>(name: string, codec: Codec<T>, value: Json | undefined): T {
  try {
    return codec.read(value ?? null);
  } catch (error) {
    throw error instanceof Failure ? new PackError(`${name}: ${error.message}`) : error;
  }
}

/** A misspelt demand that is ignored would let a file verify that should not. */
export function refuseUnknown(options: object, known: string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined) throw new PackError(`the option ${quoted(unknown)} is unknown`);
}

export function readOptions(options: VerifyOptions): { anchor: Anchor; asked: Asked } {
  refuseUnknown(options, names);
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
