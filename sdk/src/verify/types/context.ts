import type { Value } from "../encoding/codec.js";
import { list, oneOf, optional, sparse, struct } from "../encoding/composites.js";
import { digest, string, u64 } from "../encoding/scalars.js";

const Keeping = oneOf("encrypted", "too_large");

export const contextFields = {
  token: digest,
  envelope: digest,
  person: digest,
  client: digest,
  kept: struct({ arguments: Keeping, result: optional(Keeping) }),
  pool: string,
  run: string,
  asked_by: digest,
  model_id: string,
  input_tokens: u64,
  output_tokens: u64,
  finish_reason: string,
  asks: list(struct({ tool: string, arguments: digest })),
};

export const Context = sparse(contextFields);
export type Context = Value<typeof Context>;
