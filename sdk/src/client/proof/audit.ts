import { checkLoneEntry } from "../../verify/checks/lone-entry.js";
import { kindName, shownDigest, type SignedEntry } from "../../verify/types/entry.js";
import { type Call, selfReportOf } from "../../verify/types/event.js";
import type { Audit } from "../codecs.js";
import type { ProvenState } from "./state.js";

function callFacts(entry: SignedEntry, { decided_height, upstream, tool, surface, outcome, completion }: Call): object {
  const [arguments_digest, result_digest, inputs_digest] = (["arguments", "result", "inputs"] as const).map((part) => shownDigest(entry, part));
  return { decided_height, upstream, tool, surface, outcome, completion, arguments_digest, result_digest, inputs_digest };
}

function particulars(entry: SignedEntry): object {
  if (entry.event.kind === "tool_call") return { self_reported: entry.event.content.surface === "client", ...callFacts(entry, entry.event.content) };
  const report = selfReportOf(entry.event);
  if (report === null) return { self_reported: false };
  return { self_reported: true, report: { ...report, input_hash: shownDigest(entry, "arguments"), output_hash: shownDigest(entry, "result") } };
}

export function auditFacts(state: ProvenState, { entry, inclusion }: Audit): object {
  const { commit } = checkLoneEntry(state.anchor, state, entry, inclusion);
  const { session, identity, seq, time } = entry;
  return { agent_did: session.subject, kind: kindName(entry), node: session.node, identity, session: entry.sessionId, seq, time, committed_height: commit.height, ...particulars(entry) };
}
