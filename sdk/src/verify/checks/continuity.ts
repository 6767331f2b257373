import { digestOf } from "../encoding/hashes.js";
import { Passkey } from "../types/keys.js";
import type { Values } from "../types/state.js";
import type { ProvenNode } from "./subjects.js";

type Root = Values["root"];
type Compromise = Values["node"]["compromise"];

/** Values that were read have their members in one order and one spelling. */
export function isSame(one: unknown, other: unknown): boolean {
  return JSON.stringify(one) === JSON.stringify(other);
}

function asOf(height: number, { passkeys, revoked, keys = [], key_endings = [] }: Root): Required<Root> {
  return {
    passkeys: passkeys
      .filter(({ added }) => added <= height)
      .map((held) => ({ ...held, dropped: held.dropped !== null && held.dropped <= height ? held.dropped : null })),
    revoked: revoked !== null && revoked.height <= height ? revoked : null,
    keys: keys.filter(({ added }) => added <= height),
    key_endings: key_endings.filter((ending) => ending.height <= height),
  };
}

/** Whether the pack's record of a root was the checkpoint's at the checkpoint's height. */
export function rootContinues(did: string, earlier: Root, now: Root, height: number): boolean {
  const then = asOf(height, now);
  if (earlier.passkeys.length === 0) {
    // The passkey of the DID is listed only once it has signed a transaction.
    then.passkeys = then.passkeys.filter(({ passkey, dropped }) => dropped !== null || did !== `did:tenzro:human:${digestOf("passkey", Passkey, passkey)}`);
  }
  return isSame(then, asOf(Infinity, earlier));
}

function compromiseContinues(earlier: Compromise, now: Compromise, height: number): boolean {
  return isSame(now, earlier) || (now !== null && now.declared > height && now.since < (earlier?.since ?? Infinity));
}

/** The same for a node, with its session keys. */
export function nodeContinues(earlier: ProvenNode | null, now: ProvenNode | null, height: number): boolean {
  if (earlier === null || now === null) return earlier === null;
  const { identity, closed_through, retirement, compromise } = now.record;
  return (
    identity === earlier.record.identity &&
    closed_through >= earlier.record.closed_through &&
    isSame(retirement !== null && retirement.height <= height ? retirement : null, earlier.record.retirement) &&
    compromiseContinues(earlier.record.compromise, compromise, height) &&
    earlier.keys.every((was, number) => {
      const is = now.keys[number];
      return is !== undefined && isSame(is.key, was.key) && compromiseContinues(was.compromise, is.compromise, height);
    })
  );
}
