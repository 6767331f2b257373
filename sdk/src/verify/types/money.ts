import { bare, list, optional, struct, variants } from "../encoding/composites.js";
import { amount, bytes, did, digest, fixedBytes, string, u32, u64 } from "../encoding/scalars.js";
import { time } from "../encoding/time.js";
import { Level } from "./keys.js";

export const Moment = struct({ height: u64, time });

export const Payment = struct({
  payment_id: digest,
  payer: did,
  payee: did,
  amount,
  reference: string,
  evidence: optional(digest),
  previous: digest,
  height: u64,
  time,
});

export const Offer = struct({
  number: u64,
  amount,
  reference: string,
  description: string,
  payee: variants({ named: did, taker: struct({ hold_ms: u64 }), prover: bare }),
  condition: variants({
    tool_call: struct({
      agent: optional(did),
      nodes: list(did),
      upstream: optional(string),
      tool: string,
      arguments_digest: optional(digest),
      result_digest: optional(digest),
    }),
    reading: struct({ device: optional(did), identity: Level, from: time, to: time, payload_digest: optional(digest) }),
    finality_proof: struct({ image_id: digest, journal_digest: digest }),
  }),
  expires_at: time,
});

export const Escrow = struct({
  escrow_id: digest,
  payer: did,
  offer: Offer,
  opened: Moment,
  claim_by: time,
  taken: optional(struct({ worker: did, held_until: time, count: u32 })),
  status: variants({ open: bare, released: struct({ payee: did, evidence: digest, at: Moment }), refunded: struct({ at: Moment }) }),
});

export const Device = struct({
  key: struct({ classical: variants({ p256: fixedBytes(65), ed25519: fixedBytes(32) }), ml_dsa_65: bytes }),
  owner: did,
  identity: Level,
  registered: Moment,
  revoked: optional(Moment),
});

const [G1, G2] = [fixedBytes(64), fixedBytes(128)];
const Points = list(G1);

export const FinalityProgram = struct({
  image_id: digest,
  control_root: digest,
  bn254_control_id_be: digest,
  verifying_key: struct({
    alpha_g1: G1,
    beta_g2: G2,
    gamma_g2: G2,
    delta_g2: G2,
    // An array of a fixed size has no length before it.
    ic: { read: Points.read, write: (points: string[]) => points.join("") },
  }),
});
