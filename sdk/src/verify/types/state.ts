import type { Codec, Value } from "../encoding/codec.js";
import { asObject, extended, type Fields, list, optional, sparse, split, struct, variants } from "../encoding/composites.js";
import { amount, bool, bytes, did, digest, string, u32, u64 } from "../encoding/scalars.js";
import { time } from "../encoding/time.js";
import { Decision } from "./decision.js";
import { Level, MachineKey, Passkey, PublicKey, Scheme } from "./keys.js";
import { Device, Escrow, FinalityProgram, Moment, Payment } from "./money.js";

export const Session = struct({ subject: did, node: did, generation: u32 });
export type Session = Value<typeof Session>;

export type Moment = Value<typeof Moment>;

const Compromise = struct({ since: u64, declared: u64 });
const Era = struct({ from: u64, time, decision: optional(u32), scheme: Scheme, levels: list(Level) });

const FirstTerms = struct({
  root_did: did,
  name: string,
  version: u32,
  allow: list(string),
  skills: list(string),
  pins: list(struct({ upstream: string, tool: string, digest })),
  nodes: list(did),
  models: list(string),
  expires_at: optional(time),
  calls_per_hour: optional(u32),
  spending: optional(struct({ per_payment: amount, per_day: amount })),
  needs_approval: list(string),
  approvers: list(did),
  keys: list(MachineKey),
});

const moreTermsFields = {
  keep_payloads: list(string),
  payload_recipients: list(string),
  users: list(string),
  workloads: list(struct({ issuer: string, subject: string })),
  tokens_per_day: u64,
};
const MoreTerms = sparse(moreTermsFields);
const moreTermsNames = Object.keys(moreTermsFields);

export type Terms = Value<typeof FirstTerms> & Value<typeof MoreTerms>;
export const Terms: Codec<Terms> = {
  read(json) {
    const [more, first] = split(asObject(json), moreTermsNames);
    return { ...FirstTerms.read(first), ...MoreTerms.read(more) };
  },
  write(terms) {
    const first = FirstTerms.write(terms);
    return moreTermsNames.some((name) => name in terms) ? extended(first, MoreTerms.write(terms)) : first;
  },
};

export const TermsRecord = struct({ terms: Terms, approval_digest: digest, height: u64, time });

const FirstRoot = struct({ passkeys: list(struct({ passkey: Passkey, added: u64, dropped: optional(u64) })), revoked: optional(Moment) });
const RootKeys = list(struct({ key: MachineKey, added: u64 }));

const KeyEndings = list(Moment);

/** Only a root that has replaced its key file has `keys`. It has `key_endings` then too, and once it has dropped a passkey. */
type Root = Value<typeof FirstRoot> & { keys?: Value<typeof RootKeys>; key_endings?: Value<typeof KeyEndings> };
const Root: Codec<Root> = {
  read(json) {
    const [more, first] = split(asObject(json), ["keys", "key_endings"]);
    return { ...FirstRoot.read(first), ...sparse({ keys: RootKeys, key_endings: KeyEndings }).read(more) };
  },
  write(root) {
    const { keys = [], key_endings = [] } = root;
    if (keys.length + key_endings.length === 0) return FirstRoot.write(root);
    return extended(FirstRoot.write(root), RootKeys.write(keys) + KeyEndings.write(key_endings));
  },
};

const Node = struct({
  key: MachineKey,
  identity: Level,
  session_keys: u32,
  commits: u64,
  closed_through: time,
  enrolled_by: optional(u32),
  vouched_by: list(did),
  retirement: optional(struct({ height: u64, forced_by: optional(u32) })),
  compromise: optional(Compromise),
  decisions: list(u32),
});

const places = {
  account: 2,
  lists: 4,
  terms: 5,
  subject_session: 6,
  head: 7,
  node: 8,
  session_key: 9,
  commit: 10,
  root_agent: 11,
  eras: 13,
  proposal: 17,
  root: 18,
  halt: 19,
  subject_payment: 20,
  pool: 32,
  history: 34,
  // The rest are for the client. In a pack nothing reads them, so they fail it.
  finality_program: 15,
  payment: 21,
  device: 22,
  escrow: 23,
};

const keys = {
  account: struct({ owner: did }),
  lists: struct({ subject: did }),
  terms: struct({ agent: did, version: u32 }),
  subject_session: struct({ subject: did, index: u32 }),
  head: struct({ session: digest }),
  node: struct({ node: did }),
  session_key: struct({ node: did, number: u32 }),
  commit: struct({ node: did, number: u64 }),
  root_agent: struct({ root: did, index: u32 }),
  eras: struct({}),
  proposal: struct({ number: u32 }),
  root: struct({ root: did }),
  halt: struct({ agent: did, index: u32 }),
  subject_payment: struct({ subject: did, index: u64 }),
  pool: struct({ pool: did }),
  history: struct({}),
  finality_program: struct({}),
  payment: struct({ payment_id: digest }),
  device: struct({ device: did }),
  escrow: struct({ escrow_id: digest }),
};

const values = {
  account: struct({ balance: amount, agents: u32 }),
  lists: struct({ terms_versions: u32, halts: u32, sessions: u32, payments: u64, nodes: list(struct({ node: did, since: time })) }),
  terms: TermsRecord,
  subject_session: Session,
  head: struct({ size: u64, root: digest, last_time: time }),
  node: Node,
  session_key: struct({ key: PublicKey, from: u64, until: u64, certified_at: time, compromise: optional(Compromise) }),
  commit: struct({ lines: u64, root: digest, height: u64, time }),
  root_agent: did,
  eras: struct({ genesis: Era, later: list(Era) }),
  proposal: Decision,
  root: Root,
  halt: struct({
    at: Moment,
    decision: optional(u32),
    after: struct({ quarantined_by_root: bool, quarantined_by_governance: bool, revoked: bool }),
  }),
  subject_payment: Payment,
  pool: struct({ keeper: did, members: list(struct({ node: did, since: time })) }),
  history: struct({ first: u64, peaks: list(digest) }),
  finality_program: optional(FinalityProgram),
  payment: struct({ payer: did, index: u64 }),
  device: Device,
  escrow: Escrow,
};

export type Keys = Fields<typeof keys>;
export type Values = Fields<typeof values>;

export const StateKey = variants(keys, places);
export type StateKey = Value<typeof StateKey>;

export const StateValue = variants(values, places);

export const Witness = struct({ key: StateKey, value: optional(StateValue), proof: bytes });
export type Witness = Value<typeof Witness>;
