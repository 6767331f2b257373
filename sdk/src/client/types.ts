// What goes to a node and comes back. Digests are hex, times RFC 3339, and amounts decimal strings.
import type { ByPart } from "../verify/types/parts.js";

export type IdentityLevel = "software" | "declared" | "emulated" | "attested";
export type Completion = "ok" | "error" | "cancelled" | "interrupted" | "unfinished";
export type Surface = "mcp" | "mcp_compact" | "a2a" | "llm" | "client";
export type Keeping = "encrypted" | "too_large";

export interface Outcome {
  status: "allowed" | "refused" | "held";
  reason?: string;
  rule?: string;
}

export interface CallFacts {
  upstream: string;
  tool: string;
  surface: Surface;
  outcome: Outcome;
  completion: Completion | null;
  /** Each digest is null where its part is hidden or absent. */
  arguments_digest: string | null;
  result_digest: string | null;
  inputs_digest: string | null;
  decided_height: number;
}

/** What an entry of format 2 may have beside its event. The first three are there only if they are opened. */
export interface EntryContext {
  envelope_digest?: string;
  person?: { issuer: string; subject: string };
  client?: string;
  token?: string;
  kept?: { arguments: Keeping; result: Keeping | null };
  pool?: string;
  run?: string;
  asked_by?: string;
  model_id?: string;
  input_tokens?: number;
  output_tokens?: number;
  finish_reason?: string;
  asks?: { tool: string; arguments: string }[];
}

/** A part of an entry of format 2 is opened if it has a salt, and its digest is left out if it has none. */
export interface Entry extends Partial<CallFacts>, EntryContext {
  version: 1 | 2;
  commitments?: ByPart<string>;
  salts?: ByPart<string>;
  arguments_digest?: string;
  notice_digest?: string;
  kind: string;
  subject: string;
  node: string;
  session: string;
  seq: number;
  time: string;
  hash: string;
  [member: string]: unknown;
}

export interface AuditItem {
  audit: { entry: Entry; inclusion?: unknown };
}

export type Item =
  | AuditItem
  | { terms: { agent_did: string } }
  | { settlement: { payment_id: string } }
  | { sensor_data: { device_did: string; payload_digest: string; measured_at_ms: number; signature: string } }
  | { finality_proof: { journal: string; seal: string } }
  | { document: { kind: "mandate" | "receipt" | "evidence_pack" | "delivery"; digest: string } };

export interface Facts {
  audit: Partial<CallFacts> & {
    agent_did: string;
    kind: string;
    node: string;
    identity: IdentityLevel;
    session: string;
    seq: number;
    time: string;
    committed_height: number;
    self_reported: boolean;
    /** Each hash is null where its part is hidden. */
    report?: { action: string; input_hash: string | null; output_hash: string | null; model_id: string | null; confidence: number | null };
  };
  terms: { agent_did: string; root_did: string; version: number; status: "in_force" | "expired" | "quarantined" | "revoked"; expires_at: string | null };
  settlement: Moment & { payment_id: string; payer: string; payee: string; amount: string; reference: string; evidence: string | null; previous: string };
  sensor_data: { device_did: string; owner: string; identity: IdentityLevel; payload_digest: string; measured_at_ms: number };
  finality_proof: { image_id: string; journal_digest: string };
  document: never;
}

export type ItemAnswer = {
  [Kind in keyof Facts]: { kind: Kind; digest: string | null; verified_on_chain: boolean; reason?: string; facts?: Facts[Kind] };
}[keyof Facts];

export interface Answer {
  height: number;
  block_time: string;
  items: ItemAnswer[];
  /** True if this was worked out from the anchor, and false if it is the node's word. */
  proven: boolean;
}

export interface Moment {
  height: number;
  time: string;
}

/** What is left out may be anything, but the agent or the device is the named payee if there is one. */
export type Condition =
  | { tool_call: { nodes: string[]; tool: string; agent?: string | null; upstream?: string | null; arguments_digest?: string | null; result_digest?: string | null } }
  | { reading: { from: string; to: string; device?: string | null; identity?: IdentityLevel; payload_digest?: string | null } }
  | { finality_proof: { image_id: string; journal_digest: string } };

export interface Money {
  amount: string | bigint;
  reference?: string;
  /** The chain takes each once, so that trying again cannot pay twice. By default a random one. */
  number?: number;
}

export interface Offer extends Money {
  /** A named payee, the taker of a task, or for a duty whoever the evidence names. */
  payee: { named: string } | { taker: { hold_ms: number } } | "prover";
  condition: Condition;
  expires_at: string;
  description?: string;
}

export interface Escrow {
  escrow_id: string;
  payer: string;
  offer: Required<Offer> & { amount: string };
  opened: Moment;
  claim_by: string;
  taken: { worker: string; held_until: string; count: number } | null;
  status: "open" | { released: { payee: string; evidence: string; at: Moment } } | { refunded: { at: Moment } };
}
