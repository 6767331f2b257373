import type { Reader, Value } from "../encoding/codec.js";
import { asObject, list, sparse, split, struct } from "../encoding/composites.js";
import { digest, string, u32, u64 } from "../encoding/scalars.js";
import { ChainProof } from "./chain.js";
import { Cosigned } from "./cosigned.js";
import { FlatEntry } from "./flat-entry.js";
import { Line } from "./pack.js";
import { Witness } from "./state.js";

export const Inclusion = struct({ entry_path: list(digest), line: Line, commit: u64, position: u64, line_path: list(digest) });
export type Inclusion = Value<typeof Inclusion>;

const Required = struct({
  format: string,
  version: u32,
  chain: ChainProof,
  state: list(Witness),
  audit: struct({ entry: FlatEntry, inclusion: Inclusion }),
});
const Optional = sparse({ cosigned: list(Cosigned) });

export const SingleProof: Reader<Value<typeof Required> & Value<typeof Optional>> = {
  read(json) {
    const [optional, required] = split(asObject(json), ["cosigned"]);
    return { ...Required.read(required), ...Optional.read(optional) };
  },
};
