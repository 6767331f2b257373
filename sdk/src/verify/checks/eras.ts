import { day } from "../encoding/time.js";
import type { SignedEntry } from "../types/entry.js";
import type { Scheme } from "../types/keys.js";
import type { Values } from "../types/state.js";

export function schemeAt({ genesis, later }: Values["eras"], height: number): Scheme {
  return (later.findLast(({ from }) => from <= height) ?? genesis).scheme;
}

/** An era binds an entry of an earlier height too, if that is committed over a day after the era began. */
export function breachOfEra({ genesis, later }: Values["eras"], entry: SignedEntry, commit: Values["commit"]): "barred_identity" | "late_classical_entry" | null {
  const era = later.findLast(({ from, time }) => from <= entry.height || commit.time > time + day) ?? genesis;
  if (!era.levels.includes(entry.identity)) return "barred_identity";
  return era.scheme === "hybrid" && entry.signature.ml_dsa_65 === null ? "late_classical_entry" : null;
}
