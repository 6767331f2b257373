import type { Codec, Value } from "../encoding/codec.js";
import { asObject, bare, list, member, oneOf, optional, struct, variants } from "../encoding/composites.js";
import { bool, did, digest, double, string, u32, u64 } from "../encoding/scalars.js";
import { time } from "../encoding/time.js";
import { RootSignature } from "./keys.js";

const Status = oneOf("allowed", "refused", "held");
const Reason = oneOf("terms", "unknown_tool", "pin", "policy", "approval", "halt");
const Refusal = struct({ status: Status, reason: Reason, rule: string });
const OtherOutcome = struct({ status: Status });

const Outcome: Codec<Value<typeof Refusal> | Value<typeof OtherOutcome>> = {
  read: (json) => (member(asObject(json), "status", Status) === "refused" ? Refusal : OtherOutcome).read(json),
  write: (value) => ("reason" in value ? Refusal.write(value) : OtherOutcome.write(value)),
};

const CallStart = struct({
  decided_at: time,
  decided_height: u64,
  upstream: string,
  tool: string,
  surface: oneOf("mcp", "mcp_compact", "a2a", "llm", "client"),
  arguments_digest: digest,
  principal: struct({ root_did: did, terms_version: u32, approval_digest: digest }),
  approval: optional(string),
  policy: optional(digest),
  outcome: Outcome,
  completion: optional(oneOf("ok", "error", "cancelled", "interrupted", "unfinished")),
  result_digest: optional(digest),
});

export type Call = Value<typeof CallStart> & { inputs_digest: string | null; notice_digest?: string };

/** In SCALE, one byte has a bit for each of the last two digests. In JSON, a notice that is absent is left out. */
const Call: Codec<Call> = {
  read(json) {
    const members = asObject(json);
    const start = new Map([...members].filter(([name]) => name !== "inputs_digest" && name !== "notice_digest"));
    const notice = members.has("notice_digest") && { notice_digest: member(members, "notice_digest", digest) };
    return { ...CallStart.read(start), inputs_digest: member(members, "inputs_digest", optional(digest)), ...notice };
  },
  write(call) {
    const present = (call.inputs_digest === null ? 0 : 1) + (call.notice_digest === undefined ? 0 : 2);
    return `${CallStart.write(call)}0${present}${call.inputs_digest ?? ""}${call.notice_digest ?? ""}`;
  },
};

export const Ruling = struct({ held: digest, approver: did, granted: bool, expires_at: time });

const Approval = struct({ ruling: Ruling, signature: RootSignature });
export type Approval = Value<typeof Approval>;

const SelfReport = struct({
  action: string,
  input_hash: digest,
  output_hash: digest,
  model_id: optional(string),
  confidence: optional(double),
});

const Violation = variants({
  pin: struct({ upstream: string, tool: string, pinned: digest, found: optional(digest) }),
  model: SelfReport,
});

const Token = variants({
  issued: struct({
    token_id: digest,
    is_client_secret: bool,
    basis: variants({ root: bare, agent_key: bare, client_secret: digest, person: bare, identity_assertion: bare, workload: bare }),
    is_bound: bool,
    expires_at: time,
  }),
  revoked: struct({ token_id: digest, by: did }),
  revoked_all: struct({ by: did }),
});

const Admin = variants({
  policy_in_force: struct({ policy: optional(digest) }),
  proposed: struct({ proposal: u32 }),
  voted: struct({ proposal: u32, approve: bool }),
  key_rotated: struct({ key: u32 }),
  key_revoked: struct({ key: u32 }),
  stopped: struct({ by: did }),
  resumed: struct({ by: did }),
  exported: struct({ subject: did, by: optional(did), purpose: optional(string) }),
  package_exported: struct({ package_id: string, package_hash: digest, records: u64, by: optional(digest), purpose: string }),
  api_key_created: struct({ key_id: digest, name: string, by: did }),
  api_key_revoked: struct({ key_id: digest, by: did }),
  package_key_rotated: struct({ fingerprint: digest }),
  restored: struct({ height: u64 }),
  lost: struct({ session: digest, first: u64, count: u64 }),
  pruned: struct({ session: digest, entries: u64, last_hash: digest, frontier: list(digest), archive: digest, by: did }),
  legal_hold: struct({ subject: did, reason: optional(string), by: did }),
  unrecorded: struct({ calls: u64 }),
  upstream_in_force: struct({ name: string, upstream: optional(struct({ transport: string, target: string, digest })) }),
  policy_text: struct({ policy: digest, part: u32, parts: u32, text: string }),
  erased: struct({ subject: did, entries: u64, by: did }),
  person_stopped: struct({ by: did }),
  person_resumed: struct({ by: did }),
});

export const Event = variants({
  tool_call: Call,
  approval: Approval,
  grant: struct({ held: digest }),
  violation: Violation,
  token_action: Token,
  admin_action: Admin,
  model_call: SelfReport,
  decision: SelfReport,
  telemetry: SelfReport,
});
export type Event = Value<typeof Event>;

export const reportKinds = ["model_call", "decision", "telemetry"];

/** Null unless the event is only the agent's word. */
export function selfReportOf({ kind, content }: Event): Value<typeof SelfReport> | null {
  if (kind === "violation") return content.kind === "model" ? content.content : null;
  return kind === "model_call" || kind === "decision" || kind === "telemetry" ? content : null;
}

/** Whether only the agent says how it came out. */
export function isSelfReported(event: Event): boolean {
  return selfReportOf(event) !== null || (event.kind === "tool_call" && event.content.surface === "client");
}
