import { formatTime } from "../encoding/time.js";
import type { Ledger } from "../ledger/ledger.js";
import type { ListedCall, Place } from "../ledger/listed-call.js";
import { counted } from "./sections.js";

/** One line of a cell. A pack's own text stands in quotes, so that it cannot pose as the report's. */
export interface Note {
  text: string;
  isWarning?: boolean;
}

export const callColumns = ["Time (UTC)", "Agent", "Tool", "Outcome", "Decided under", "Details"];

const plain = (text: string): Note => ({ text });
const warning = (text: string): Note => ({ text, isWarning: true });
const literal = (text: string): string => JSON.stringify(text);

export function short(digest: string): string {
  return digest.slice(0, 12);
}

function placeOf({ session, seq }: Place): string {
  return `entry ${seq} of ${short(session)}`;
}

function* outcomeNotes({ call: { outcome, completion, surface, inputs_digest }, line, findings }: ListedCall): Generator<Note> {
  yield plain("reason" in outcome ? `refused (${outcome.reason}): ${literal(outcome.rule)}` : outcome.status);
  if (completion !== null) yield plain(`ended: ${completion}`);
  if (surface === "client") yield plain(outcome.status === "allowed" || completion !== null ? "result reported by the client" : "a tool that the client runs");
  if (surface === "client" && inputs_digest !== null) yield warning("the client ran it with other arguments than were allowed");
  if (!line.isProven) yield warning("not proven: only its node's word");
  for (const kind of findings) yield warning(`finding: ${kind}`);
}

function* ruleNotes({ termsVersion, call: { policy } }: ListedCall, { policies }: Ledger): Generator<Note> {
  yield plain(`Terms version ${termsVersion}`);
  if (policy === null) yield plain("no policy");
  else yield plain(`policy ${short(policy)}${policies.byDigest.get(policy) === null ? ", whose text is not in the pack" : ""}`);
}

function* approvalNotes({ call, ruled }: ListedCall): Generator<Note> {
  if (ruled !== null) yield plain(`approval ${ruled.granted ? "granted" : "denied"} by ${ruled.approver} at ${formatTime(ruled.time)}`);
  else if (call.outcome.status === "held") yield plain("no signed ruling in this pack");
  else if (call.approval !== null && call.outcome.status === "allowed") yield warning("names an approval that this pack does not show to be valid");
}

function* contextNotes({ person, context: { run, model_id, input_tokens, output_tokens } }: ListedCall): Generator<Note> {
  if (person !== null) yield plain(person === "hidden" ? "for a person whom the pack hides" : `for ${literal(person.subject)} of ${literal(person.issuer)}`);
  if (run !== undefined) yield plain(`run ${literal(run)}`);
  if (model_id !== undefined) yield plain(`model ${literal(model_id)}`);
  if ((input_tokens ?? output_tokens) !== undefined) yield plain(`tokens: ${input_tokens ?? "unknown"} in, ${output_tokens ?? "unknown"} out`);
}

function* causeNotes({ call, context: { asked_by } }: ListedCall, { replies, hasModelCalls, unlistedCalls }: Ledger): Generator<Note> {
  const reply = replies.get(asked_by ?? "");
  if (asked_by === undefined) {
    if (hasModelCalls && call.surface !== "llm") yield warning("no recorded model reply asked for it");
  } else if (reply === undefined) {
    yield plain(`names the model reply ${short(asked_by)}, which is not in this ${unlistedCalls === 0 ? "pack" : "list"}`);
  } else {
    yield plain(`asked for by the model reply in ${placeOf(reply)}${reply.line.isProven ? "" : ", which is not proven"}`);
    const asked = reply.asks.find((ask) => ask.arguments === call.arguments_digest);
    if (asked === undefined) yield warning("its arguments differ from those in that reply");
    else if (asked.tool !== call.tool) yield plain(`that reply names the tool ${literal(asked.tool)}`);
  }
}

/** One cell for each of `callColumns`. */
export function callCells(listed: ListedCall, ledger: Ledger): Note[][] {
  const { time, agent, call } = listed;
  return [
    [plain(formatTime(time)), plain(placeOf(listed))],
    [plain(agent.name === null ? agent.did : literal(agent.name))],
    [plain(literal(`${call.upstream}/${call.tool}`))],
    [...outcomeNotes(listed)],
    [...ruleNotes(listed, ledger)],
    [...approvalNotes(listed), ...contextNotes(listed), ...causeNotes(listed, ledger)],
  ];
}

export function callsIntroduction({ calls, unlistedCalls, otherEntries, mostCalls }: Ledger): Note[] {
  const total = counted(calls.length + unlistedCalls, "call");
  const others = otherEntries === 0 ? "" : ` Its other entries (${otherEntries}), such as approvals and the agent's own reports, have no row.`;
  const cut = `This list is cut: it has only the pack's first ${mostCalls} calls. The verdict and the findings cover all. Ask for packs of shorter periods.`;
  return [plain(`The pack has ${total} in its period, oldest first.${others}`), ...(unlistedCalls === 0 ? [] : [warning(cut)])];
}
