import type { Codec, Value } from "../verify/encoding/codec.js";
import { asObject, oneOf, optional, struct, variants } from "../verify/encoding/composites.js";
import { amount, bool, bytes, did, digest, string, u32, u64 } from "../verify/encoding/scalars.js";
import { time } from "../verify/encoding/time.js";
import { FlatEntry } from "../verify/types/flat-entry.js";
import { Offer } from "../verify/types/money.js";
import { Salt } from "../verify/types/parts.js";
import { Inclusion } from "../verify/types/single-proof.js";

const AuditFields = struct({ entry: FlatEntry, inclusion: optional(Inclusion) });
export type Audit = Value<typeof AuditFields>;
const Audit: Codec<Audit> = { read: (json) => AuditFields.read(new Map([["inclusion", null], ...asObject(json)])), write: AuditFields.write };

const measured = { device_did: did, payload_digest: digest, measured_at_ms: u64 };
export const Measured = struct(measured);
const Reading = struct({ ...measured, signature: bytes });
export type Reading = Value<typeof Reading>;

export const Item = variants({
  audit: Audit,
  terms: struct({ agent_did: did }),
  settlement: struct({ payment_id: digest }),
  sensor_data: Reading,
  finality_proof: struct({ journal: bytes, seal: bytes }),
  document: struct({ kind: oneOf("mandate", "receipt", "evidence_pack", "delivery"), digest }),
});
export type Item = Value<typeof Item>;

export const Pay = struct({ number: u64, to: did, amount, reference: string });

const Action = variants(
  {
    pay: Pay,
    open_escrow: Offer,
    take_task: struct({ escrow_id: digest, worker: did, count: u32 }),
    release_escrow: struct({ escrow_id: digest, evidence: Item }),
    refund_escrow: struct({ escrow_id: digest }),
    release_with_salts: struct({ escrow_id: digest, evidence: Item, arguments_salt: optional(Salt), result_salt: optional(Salt) }),
  },
  { pay: 5, open_escrow: 12, take_task: 13, release_escrow: 14, refund_escrow: 15, release_with_salts: 20 },
);

export const Body = struct({ sender: did, valid_until: time, action: Action });
export const Numbered = struct({ payer: did, number: u64 });
export const TokenRequest = struct({ agent_did: did, node: did, client_secret: bool, expires_in: u64, time, nonce: digest });
