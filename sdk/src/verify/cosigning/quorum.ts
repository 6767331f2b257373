import { ensure, quoted, within } from "../errors.js";
import type { NoteKey } from "./key.js";
import type { Cosigner, Party, WitnessPolicy } from "./policy.js";
import { checkCosignature, checkLogSignature } from "./signatures.js";
import { linesOf, type SignedHead } from "./signed-head.js";

/** The time of a party that does not vouch. It sorts after every other. */
const never = Infinity;

export interface Quorum {
  /** All cosigners that vouch, in the policy's order. */
  names: string[];
  since: number;
}

function checkLogLines(head: SignedHead, logs: NoteKey[]): void {
  for (const key of logs) for (const line of linesOf(head, key)) checkLogSignature(head, line, key);
  const isSigned = logs.some((key) => key.name === head.origin && linesOf(head, key).length > 0);
  ensure(logs.length === 0 || isSigned, "no log key of the policy has signed it under the name of its origin", "log_key");
}

function earliestCosignature(heads: SignedHead[], { key }: Cosigner): number {
  const times = heads.flatMap((head, index) => within(`head ${index + 1}`, () => linesOf(head, key).map((line) => checkCosignature(head, line, key))));
  return Math.min(never, ...times);
}

function vouchesSince(party: Party, times: Map<Cosigner, number>): number {
  if ("key" in party) return times.get(party) ?? never;
  const vouching = party.members.map((member) => vouchesSince(member, times)).filter((time) => time !== never);
  return vouching.sort((one, other) => one - other)[party.needed - 1] ?? never;
}

/** Takes heads that the block is under. Returns null if the policy asks nobody to vouch. */
export function checkQuorum(heads: SignedHead[], { logs, cosigners, quorum }: WitnessPolicy): Quorum | null {
  for (const [index, head] of heads.entries()) within(`head ${index + 1}`, () => checkLogLines(head, logs));
  const times = new Map(cosigners.map((cosigner) => [cosigner, earliestCosignature(heads, cosigner)]));
  if (quorum === null) return null;
  const names = cosigners.filter((cosigner) => times.get(cosigner) !== never).map(({ name }) => name);
  const since = vouchesSince(quorum, times);
  ensure(since !== never, `the quorum ${quoted(quorum.name)} does not vouch; cosigned by ${names.map(quoted).join(", ") || "no witness of the policy"}`, "quorum");
  return { names, since };
}
