import type { Value } from "../encoding/codec.js";
import { list, oneOf, optional, struct } from "../encoding/composites.js";
import { digest, u32, u64 } from "../encoding/scalars.js";
import { time } from "../encoding/time.js";
import { PublicKey, Scheme, Signature } from "./keys.js";

export interface Anchor {
  chain_id: number;
  genesis_hash: string;
  genesis_committee_root: string;
}
export const Anchor = struct({ chain_id: u32, genesis_hash: digest, genesis_committee_root: digest });

/** An anchor as its file has it. */
export interface AnchorFile extends Anchor {
  /** Ignored. */
  log_key?: string;
  /** The text of a witness policy. */
  witness_policy?: string;
}

export const Committee = struct({ number: u32, scheme: Scheme, members: list(struct({ key: PublicKey, power: u32 })) });
export type Committee = Value<typeof Committee>;

export const Header = struct({
  protocol_version: u32,
  height: u64,
  time,
  parent: digest,
  transactions_root: digest,
  state_root: digest,
  committee_number: u32,
  next_committee_root: digest,
});
export type Header = Value<typeof Header>;

export const Vote = struct({ kind: oneOf("prevote", "precommit"), height: u64, round: u32, block: optional(digest) });

const Certificate = struct({ round: u32, signers: list(struct({ member: u32, signature: Signature })) });
export type Certificate = Value<typeof Certificate>;

export const ChainProof = struct({
  genesis_committee: Committee,
  handovers: list(struct({ header: Header, certificate: Certificate, next_committee: Committee })),
  header: Header,
  certificate: Certificate,
});
export type ChainProof = Value<typeof ChainProof>;
