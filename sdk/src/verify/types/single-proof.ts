import type { Value } from "../encoding/codec.js";
import { list, struct } from "../encoding/composites.js";
import { digest, string, u32, u64 } from "../encoding/scalars.js";
import { ChainProof } from "./chain.js";
import { FlatEntry } from "./flat-entry.js";
import { Line } from "./pack.js";
import { Witness } from "./state.js";

export const Inclusion = struct({ entry_path: list(digest), line: Line, commit: u64, position: u64, line_path: list(digest) });
export type Inclusion = Value<typeof Inclusion>;

export const SingleProof = struct({
  format: string,
  version: u32,
  chain: ChainProof,
  state: list(Witness),
  audit: struct({ entry: FlatEntry, inclusion: Inclusion }),
});
