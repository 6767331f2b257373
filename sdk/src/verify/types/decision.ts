import { bare, list, optional, struct, variants } from "../encoding/composites.js";
import { bool, bytes, did, fixedBytes, u32, u64 } from "../encoding/scalars.js";
import { time } from "../encoding/time.js";
import { Level, MachineKey } from "./keys.js";

const Tpm = struct({
  certificates: list(bytes),
  attestation_key: bytes,
  identity_key: bytes,
  certification: bytes,
  signature: fixedBytes(64),
});

const Enrolment = struct({
  key: MachineKey,
  claim: variants({ software: bare, declared: bare, tpm: Tpm }),
  signature: fixedBytes(64),
});

const Change = variants(
  {
    require_hybrid: struct({}),
    recording_levels: list(Level),
    enrol: Enrolment,
    retire_node: struct({ node: did, compromised_since: optional(u64) }),
    quarantine: struct({ agent: did, quarantined: bool }),
  },
  { require_hybrid: 1, recording_levels: 3, enrol: 7, retire_node: 8, quarantine: 9 },
);

export const Decision = struct({
  proposal: struct({ number: u32, change: Change, at: optional(u64) }),
  proposer: did,
  expires_at: time,
  ballots: list(struct({ validator: did, approve: bool, height: u64 })),
  status: variants({ open: bare, applied: u64, rejected: u64, lapsed: u64, void: u64 }),
});
