// What an entry of format 2 hides behind commitments.
import type { Codec, Value } from "../encoding/codec.js";
import { sparse, struct } from "../encoding/composites.js";
import { digestOf } from "../encoding/hashes.js";
import { digest, fixedBytes, string } from "../encoding/scalars.js";

export const partNames = ["arguments", "result", "inputs", "notice", "envelope", "person", "client"] as const;
export type Part = (typeof partNames)[number];
export type ByPart<T> = Partial<Record<Part, T>>;

export function byPart<T>(content: Codec<T>): Codec<ByPart<T>> {
  return sparse(Object.fromEntries(partNames.map((part) => [part, content])));
}

export function partsIn<T>(values: ByPart<T>): [Part, T][] {
  return Object.entries(values) as [Part, T][];
}

export const Person = struct({ issuer: string, subject: string });
export type Person = Value<typeof Person>;

export const Salt = fixedBytes(16);

const Opening = struct({ salt: Salt, digest });
export type Opening = Value<typeof Opening>;

export function commitmentOf(opening: Opening): string {
  return digestOf("commitment", Opening, opening);
}
