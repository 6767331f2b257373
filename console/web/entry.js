// One entry, and its proof.

/** @import {Child} from "./dom.js" */
/** @import {Call, Entry, Me, Proof, Row, Signed} from "./types.js" */
import { revokeButton } from "./agent-token.js";
import { call, get, withQuery } from "./api.js";
import { copyable } from "./copy.js";
import { outcomeOf, remarkOf, titleOf } from "./describe.js";
import { openDialog } from "./dialog.js";
import { element } from "./dom.js";
import { save } from "./download.js";
import { number, utc, words } from "./format.js";
import { icon } from "./icons.js";
import { poll } from "./poll.js";
import { redraw } from "./redraw.js";
import { mayManage } from "./roles.js";
import { task } from "./task.js";
import { globs, openVersion } from "./terms.js";
import { block, button, code, facts, named, note, notice, paragraph, row, stack, working } from "./widgets.js";

/**
 * @param {Signed & Call} call
 * @param {string | null} approver
 */
const callFacts = (call, approver) => ({
  "Decided under": button(`Version ${call.principal.terms_version} of its Terms`, () => openVersion(call.subject, call.principal.terms_version), { class: "link" }),
  "Granted by": approver && code(approver),
  Run: call.run && element("a", { href: withQuery("#/timeline", { run: call.run }) }, named(call.run)),
  Tokens: call.input_tokens !== undefined && `${number(call.input_tokens)} in, ${number(call.output_tokens ?? 0)} out`,
  "Its reply asked for": call.asks && globs(call.asks.map(({ tool }) => tool), ""),
  "Asked for by": call.asked_by && ["The model's reply in entry ", code(call.asked_by)],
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
 * The file that an auditor verifies offline. The node commits the entry first, if it has to.
 * @param {Entry} entry
 */
function proofOffer({ subject, session, seq, hash }) {
  const { status, run } = task();
  const download = () =>
    run(async (progress) => {
      progress("Gathering the proof…");
      const proof = await call("tenzro_getSingleProof", { agent_did: subject, session, seq });
      save(`proof-${hash.slice(0, 16)}.json`, new Blob([JSON.stringify(proof)]));
    });
  return [row(button([icon("download"), "Download proof"], download), note("An auditor checks it offline, with the anchor from Forensics.")), status];
}

/** @param {Proof | null} proof */
function commitment(proof) {
  if (!proof) return notice("plain", working("Not committed yet. It is signed and on disk, and waits for the node's next commit."));
  const fixed = `Committed in block ${number(proof.height)}, at ${utc(proof.time)}.`;
  const verdict = proof.verified
    ? [paragraph(fixed), note("The node has checked the proof. Anyone can check it again with tenzro_verifyEvidence.")]
    : [paragraph("The proof does not hold. Run a check under Forensics, and tell the operator."), note(proof.reason)];
  const text = element("div", { role: "status" }, verdict);
  return [notice(proof.verified ? "good" : "bad", text), source("As an item for tenzro_verifyEvidence", proof.item)];
}

/**
 * @param {Me} me
 * @param {Row} row
 */
export function openEntry(me, { name, person, approver, entry }) {
  const dialog = openDialog(titleOf(entry), { isWide: true });
  const [problems, standing] = [stack(), stack(notice("plain", working("Asking for its proof…")))];
  const remark = remarkOf(entry);
  const issued = entry.kind === "token_action" && entry.detail.issued?.token_id;
  dialog.show(
    facts({
      Outcome: row(outcomeOf(entry), remark && named(remark)),
      Agent: entry.subject === me.root_did ? named(name) : element("a", { href: `#/agents/${entry.subject}` }, named(name)),
      For: entry.person && [named(person ?? ""), note(code(entry.person.subject), " at ", named(entry.person.issuer))],
      Client: entry.client && named(entry.client),
      Time: utc(entry.time),
      ...("outcome" in entry ? callFacts(entry, approver) : {}),
    }),
    "detail" in entry && facts(Object.fromEntries(detailFacts(entry.detail))),
    entry.self_reported && note("outcome" in entry ? "The node decided this call. Its client ran it, and reported the result." : "This is the agent's own word. The node saw only the report."),
    issued && mayManage(me) && row(revokeButton(me, entry.subject, name, issued)),
    facts({
      "Entry hash": copyable("Entry hash", entry.hash),
      Place: [`Entry ${number(entry.seq)} of sequence `, code(entry.session)],
      "Recorded by": [code(entry.node), ` (${entry.identity} key)`],
    }),
    problems,
    standing,
    proofOffer(entry),
    source("The signed entry", entry),
  );

  const proven = new AbortController();
  poll({ every_ms: 1000, signal: AbortSignal.any([dialog.signal, proven.signal]), problems }, async (signal) => {
    const { proof } = await get(`entries/${entry.session}/${entry.seq}`, signal);
    redraw(standing, commitment(proof));
    if (proof) proven.abort();
  });
}
