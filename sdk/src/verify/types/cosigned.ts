import type { Value } from "../encoding/codec.js";
import { list, struct } from "../encoding/composites.js";
import { digest, string } from "../encoding/scalars.js";
import { Witness } from "./state.js";

export const mostCosigned = 32;

export const Cosigned = struct({ history: Witness, head: string, path: list(digest) });
export type Cosigned = Value<typeof Cosigned>;
