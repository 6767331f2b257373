// One entry, and its proof.

/** @import {Child} from "./dom.js" */
/** @import {Call, Entry, Proof, Row} from "./types.js" */
import { get } from "./api.js";
import { copyable } from "./copy.js";
import { outcomeOf, remarkOf, titleOf } from "./describe.js";
import { openDialog } from "./dialog.js";
import { element } from "./dom.js";
import { save } from "./download.js";
import { number, utc, words } from "./format.js";
import { icon } from "./icons.js";
import { poll } from "./poll.js";
import { redraw } from "./redraw.js";
import { block, button, code, facts, named, note, notice, paragraph, row, stack, working } from "./widgets.js";

/** @param {Call} call */
const callFacts = (call) => ({
  "Decided under": `Version ${call.principal.terms_version} of its Terms`,
  "Approval presented": call.approval && code(call.approval),
  "Digest of arguments": call.arguments_digest ? code(call.arguments_digest) : "Erased",
  "Digest of result": call.result_digest === undefined ? "Erased" : call.result_digest && code(call.result_digest),
  "Digest of policy": call.policy && code(call.policy),
});

/**
 * Flattens any detail, so that a kind of entry that this page does not know still shows.
 * @param {object} detail
 * @returns {[string, Child][]}
 */
function detailFacts(detail) {
  return Object.entries(detail).flatMap(([name, value]) => {
    if (value === null || name === "signature") return [];
    if (typeof value === "object" && !Array.isArray(value)) return detailFacts(value);
    return [[words(name), code(String(value))]];
  });
}

/**
 * @param {string} label
 * @param {object} value
 */
const source = (label, value) => element("details", {}, element("summary", {}, label), block(label, JSON.stringify(value, null, 2)));

/**
 * @param {Entry} entry
 * @param {Proof | null} proof
 */
function commitment(entry, proof) {
  if (!proof) return notice("plain", working("Not committed yet. It is signed and on disk, and waits for the node's next commit."));
  const file = () => new Blob([JSON.stringify(proof.item, null, 2)]);
  const download = button([icon("download"), "Download proof"], () => save(`proof-${entry.hash.slice(0, 16)}.json`, file()));
  const fixed = `Committed in block ${number(proof.height)}, at ${utc(proof.time)}.`;
  const verdict = proof.verified
    ? [paragraph(fixed), note("The node has checked the proof. Anyone can check it again with tenzro_verifyEvidence.")]
    : [paragraph("The proof does not hold. Run a check under Forensics, and tell the operator."), note(proof.reason)];
  const text = element("div", { role: "status" }, verdict);
  return [notice(proof.verified ? "good" : "bad", row(text, download)), source("The proof", proof.item)];
}

/** @param {Row} row */
export function openEntry({ name, person, entry }) {
  const dialog = openDialog(titleOf(entry), { isWide: true });
  const [problems, standing] = [stack(), stack(notice("plain", working("Asking for its proof…")))];
  const remark = remarkOf(entry);
  dialog.show(
    facts({
      Outcome: row(outcomeOf(entry), remark && named(remark)),
      Agent: named(name),
      For: entry.person && [named(person ?? ""), note(code(entry.person.subject), " at ", named(entry.person.issuer))],
      Client: entry.client && named(entry.client),
      Time: utc(entry.time),
      ...(entry.kind === "tool_call" ? callFacts(entry) : {}),
    }),
    entry.kind !== "tool_call" && facts(Object.fromEntries(detailFacts(entry.detail))),
    entry.self_reported && note("This is the agent's own word. The node saw only the report."),
    facts({
      "Entry hash": copyable("Entry hash", entry.hash),
      Place: [`Entry ${number(entry.seq)} of sequence `, code(entry.session)],
      "Recorded by": [code(entry.node), ` (${entry.identity} key)`],
    }),
    problems,
    standing,
    source("The signed entry", entry),
  );

  const proven = new AbortController();
  poll({ every_ms: 1000, signal: AbortSignal.any([dialog.signal, proven.signal]), problems }, async (signal) => {
    const { proof } = await get(`entries/${entry.session}/${entry.seq}`, signal);
    redraw(standing, commitment(entry, proof));
    if (proof) proven.abort();
  });
}
