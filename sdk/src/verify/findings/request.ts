import type { SignedEntry } from "../types/entry.js";
import type { Call } from "../types/event.js";
import { commitmentOf } from "../types/parts.js";

const zeroSalt = "00".repeat(16);

/** What an approval is for. */
export type Request = Pick<SignedEntry, "version"> & Pick<Call, "upstream" | "tool" | "arguments_digest"> & { person: string | null };

export function requestOf({ version, context }: SignedEntry, { upstream, tool, arguments_digest }: Call): Request {
  return { version, upstream, tool, arguments_digest, person: context?.person ?? null };
}

/** A held call of format 1 has no salt to pass on, so a call of format 2 commits to its digest with zeros. */
export function repeats(call: Request, held: Request): boolean {
  const expected = held.version < call.version ? commitmentOf({ salt: zeroSalt, digest: held.arguments_digest }) : held.arguments_digest;
  return call.upstream === held.upstream && call.tool === held.tool && call.arguments_digest === expected && call.person === held.person;
}
