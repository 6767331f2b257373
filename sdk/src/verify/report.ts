import type { ByPart } from "./types/parts.js";

export type FindingKind =
  | "session_break"
  | "unrecorded_calls"
  | "node_cannot_record"
  | "forced_retirement"
  | "late_commitment"
  | "barred_identity"
  | "late_classical_entry"
  | "wrong_principal"
  | "interrupted_call"
  | "allowed_outside_terms"
  | "stale_decision"
  | "allowed_after_halt"
  | "allowed_without_approval"
  | "approval_not_shown";

export interface Finding {
  kind: FindingKind;
  node: string;
  /** A finding about a node has no place in the log. */
  session: string | null;
  seq: number | null;
}

export interface MissingRange {
  /** What a node has signed as the cause. */
  reasons?: string[];
  session: string;
  first_seq: number;
  last_seq: number;
}

export interface Coverage {
  /** Set if the pack is of all agents of a root. */
  root: string | null;
  subjects: { did: string; name: string | null }[];
  from: string | null;
  to: string;
  closed_through: string;
}

export interface Basis {
  block: { height: number; time: string };
  committee: { size: number; scheme: "classical" | "hybrid" };
  handovers: number;
  /** The hand-overs that Ed25519 alone signed. */
  classical_handovers: number;
  nodes: { did: string; identity: "software" | "declared" | "emulated" | "attested"; vouchers: number }[];
}

/** What a single proof is about. */
export interface OnlyEntry {
  subject: string;
  session: string;
  seq: number;
  kind: string;
  time: string;
  hash: string;
}

export interface Shown {
  /** Null for an entry of format 1. */
  salt: string | null;
  digest: string;
  /** The part's content in its canonical form, or null if only its digest is disclosed. */
  text: string | null;
}

export interface DisclosedCall {
  session: string;
  seq: number;
  hash: string;
  parts: ByPart<Shown>;
}

/** Who vouches for the history that the file proves. */
export interface Vouching {
  by: "witnesses" | "operator" | "committee";
  /** The policy's names of the cosigners that vouch. */
  witnesses: string[];
  no_later_than: string;
  /** The same in plain words. */
  text: string;
}

/** A failed report has only its summary, its reason and `fork` to tell: nothing else of such a pack is to be believed. */
export interface Report {
  verdict: "verified" | "failed" | "incomplete";
  summary: string;
  /** Why the verdict is failed, in plain words. Null for any other verdict. */
  reason: string | null;
  /** Null if the verdict is failed. */
  vouching: Vouching | null;
  /** Whether the pack and a checkpoint show two histories. */
  fork: boolean;
  /** The proven entries in the period. */
  entries: number;
  /** How many entries of the subjects the chain has fixed before the period, and after it. */
  earlier_entries: number;
  later_entries: number;
  missing: MissingRange[];
  /** In what the pack covers less than was asked for. */
  unmet: string[];
  /** Whether the period goes on after `covers.closed_through`. */
  rest_of_period_missing: boolean;
  /** The sessions, and the subjects whose payments, could not be compared with a checkpoint. */
  uncompared: string[];
  findings: Finding[];
  /** The calls of all disclosures, in order. */
  disclosed: DisclosedCall[];
  /** Null for a single proof, which has `only_entry` instead. */
  covers: Coverage | null;
  only_entry: OnlyEntry | null;
  rests_on: Basis | null;
  /** How many items each list has beyond its first 1,000. */
  unlisted: { missing: number; uncompared: number; findings: number; subjects: number; nodes: number };
}
