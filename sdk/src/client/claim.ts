// What a claim on an escrow puts on the chain, where everyone can read it.
import type { SignedEntry } from "../verify/types/entry.js";
import type { Condition } from "./types.js";

interface Salts {
  arguments_salt: string | null;
  result_salt: string | null;
}

/** With its salt, anyone could find a part by trying values. So the salt of another digest than the public one stays here. */
function saltOf(entry: SignedEntry, part: "arguments" | "result", named: string): string {
  const opening = entry.openings[part];
  if (opening === undefined) {
    throw new TypeError(`the escrow's condition names ${part}_digest, and the evidence has no opening of its ${part}; claim with the entry as waitForProof gives it`);
  }
  if (opening.digest !== named) throw new TypeError(`the evidence is not what the escrow asks for: it has another ${part}_digest`);
  return opening.salt;
}

/** The salt of each part whose digest the condition names, and no other. Null if it names none. */
export function saltsFor(condition: Condition, entry: SignedEntry): Salts | null {
  if (!("tool_call" in condition)) return null;
  const { arguments_digest, result_digest } = condition.tool_call;
  if (!arguments_digest && !result_digest) return null;
  return {
    arguments_salt: arguments_digest ? saltOf(entry, "arguments", arguments_digest) : null,
    result_salt: result_digest ? saltOf(entry, "result", result_digest) : null,
  };
}
