import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { verifyPack } from "../dist/index.js";
import { Context } from "../dist/verify/types/context.js";
import { Entry } from "../dist/verify/types/entry.js";
import { Event } from "../dist/verify/types/event.js";
import { FlatEntry } from "../dist/verify/types/flat-entry.js";
import { Terms } from "../dist/verify/types/state.js";
import { saltOf } from "./forge/hiding.js";
import { agent, anchor, call, forgePack, node, report, zeros } from "./forge/pack.js";
import { at, filled, hex, typed } from "./forge/values.js";

const other = filled("ee");
const context = {
  token: filled("11"),
  envelope_digest: filled("12"),
  person: { issuer: "https://id.example", subject: 'é"\n' },
  client: "editor",
  kept: { arguments: "encrypted", result: null },
  pool: "east",
  run: "7",
  asked_by: filled("13"),
  model_id: "small",
  input_tokens: 3,
  output_tokens: 4,
  finish_reason: "stop",
  asks: [{ tool: "read", arguments: filled("14") }],
};
const whole = { event: call({ result_digest: filled("01"), inputs_digest: filled("02"), notice_digest: filled("03") }), context };
const allParts = ["arguments", "result", "inputs", "notice", "envelope", "person", "client"];
const grant = { event: { grant: { held: zeros } } };
const moreTerms = { keep_payloads: ["*"], payload_recipients: ["age1"], users: ["*@example.org"], workloads: [{ issuer: "i", subject: "s" }], tokens_per_day: 0 };

function verify({ change, ...plan }) {
  const pack = forgePack({ version: 2, ...plan });
  change?.(pack);
  return verifyPack(JSON.stringify(pack), { anchor });
}

const sound = {
  "every part opened": [whole],
  "every part hidden": [{ ...whole, hidden: allParts }],
  "some parts hidden": [{ ...whole, hidden: ["result", "person"] }],
  "no part": [grant],
  "a person beside another event": [{ ...grant, context: { person: context.person } }],
  "both formats": [{ version: 1 }, {}, { version: 1 }],
  "the new surfaces": [{ event: call({ surface: "llm" }) }, { event: call({ surface: "client" }) }],
  "reports": [{ event: { model_call: report }, context }, { event: { telemetry: report }, hidden: ["result"] }, { event: { violation: { model: report } }, hidden: allParts }],
  "an erasure": [{ event: { admin_action: { erased: { subject: agent, entries: 2, by: node } } } }],
};

for (const [name, entries] of Object.entries(sound)) {
  test(`a pack verifies with ${name}`, async () => {
    const result = await verify({ entries });
    assert.deepEqual([result.verdict, result.entries, result.findings, result.disclosed], ["verified", entries.length, [], []], result.summary);
  });
}

const edit = (plan, change) => ({ entries: [plan], change: ({ log }) => change(log[1].entry) });
const set = (plan, members) => edit(plan, (entry) => Object.assign(entry, members));
const changeTerms = (members) => ({ terms: moreTerms, change: ({ state }) => Object.assign(state[2].value.terms.terms, members) });
const outlined = (change) => ({ scope: { from: at(2) }, outlines: [0, 1], change: ({ log }) => change(log) });

const refusals = [
  ...["arguments", "result", "inputs", "notice", "envelope"].map((part) => [`opening of its part "${part}"`, set(whole, { [`${part}_digest`]: other })]),
  ['opening of its part "person"', set(whole, { person: { ...context.person, subject: "other" } })],
  ['opening of its part "client"', set(whole, { client: "other" })],
  ['opening of its part "result"', edit(whole, ({ salts }) => (salts.result = salts.inputs))],
  ['opening of its part "arguments"', edit({ event: { decision: report } }, ({ detail }) => (detail.input_hash = other))],
  ['opening of its part "result"', edit({ event: { violation: { model: report } } }, ({ detail }) => (detail.model.output_hash = other))],
  ["hash is not that of its content", edit({ hidden: allParts }, ({ commitments }) => (commitments.arguments = other))],
  ["hash is not that of its content", set(whole, { pool: "west" })],
  ["hash is not that of its content", set(whole, { run: undefined })],
  ["hash is not that of its content", set(grant, { version: 1 })],
  ['"arguments_digest" has no salt', set({ hidden: allParts }, { arguments_digest: zeros })],
  ['"result_digest" has no salt', set({ ...whole, hidden: ["result"] }, { result_digest: null })],
  ['"arguments_digest" is missing', set({}, { arguments_digest: undefined })],
  ['"arguments_digest" is missing', set({ hidden: allParts }, { commitments: undefined })],
  ['"arguments_digest" has no commitment', set({}, { commitments: undefined, salts: undefined })],
  ['"client" has no commitment', set({}, { client: "editor" })],
  ['"result_digest" is missing', set({}, { result_digest: undefined })],
  ['"output_hash" is missing', edit({ event: { decision: report }, hidden: allParts }, ({ commitments }) => delete commitments.result)],
  ["notice_digest: it is not hex", set({}, { notice_digest: null })],
  ["person: it is not hex", set({}, { person: null })],
  ['"envelope_digest" is unknown', set({}, { envelope_digest: null })],
  ['"envelope" is unknown', edit({ ...whole, hidden: allParts }, (entry) => (entry.envelope = entry.commitments.envelope))],
  ['"name" is unknown', set(whole, { person: { ...context.person, name: "Ann" } })],
  ["has a salt and no commitment", edit({}, ({ salts }) => (salts.result = salts.arguments))],
  ["not 16 bytes", edit({}, ({ salts }) => (salts.arguments = zeros))],
  ['"commitments" is empty', set(grant, { commitments: {} })],
  ['"salts" is empty', set({ hidden: allParts }, { salts: {} })],
  ['"token" is unknown', edit({}, ({ commitments }) => (commitments.token = other))],
  ['no part "arguments"', set(grant, { commitments: { arguments: other } })],
  ['no part "inputs"', edit({ event: { decision: report } }, ({ commitments }) => (commitments.inputs = other))],
  ['"asks" is empty', set({}, { asks: [] })],
  ["pool: it is not a string", set({}, { pool: null })],
  ['"pool" is unknown', set({ version: 1 }, { pool: "east" })],
  ['"commitments" is unknown', set({ version: 1 }, { commitments: { arguments: other } })],
  ["kind does not fit its surface", set({}, { kind: "model_call" })],
  ["kind does not fit its surface", set({ event: call({ surface: "llm" }) }, { kind: "tool_call" })],
  ["self_reported", set({ event: call({ surface: "llm" }) }, { self_reported: true })],
  ["not the one in its proof", changeTerms({ tokens_per_day: 1 })],
  ["not the one in its proof", changeTerms({ users: undefined })],
  ['"users" is empty', changeTerms({ users: [] })],
  ["tokens_per_day: it is not a whole number", changeTerms({ tokens_per_day: null })],
  ["lies in the period", { outlines: [1] }],
  ["lies in the period", { scope: { from: at(1) }, outlines: [0, 1] }],
  ["lies in the period", { scope: { to: at(1) }, outlines: [1, 2] }],
  ["before any line", outlined((log) => log.unshift(log[1]))],
  ["repeated or out of order", outlined((log) => log.splice(1, 0, log[1]))],
  ["name the hash before", outlined((log) => (log[2].outline.body = other))],
  ["name the hash before", outlined((log) => (log[1].outline.previous = other))],
  ["first_time", outlined((log) => (log[1].outline.time = at(0.5)))],
  ["outside its line", outlined((log) => (log[2].outline.seq = 3))],
  ["not below its commit's", outlined((log) => (log[2].outline.height = 9))],
  ["goes back", outlined((log) => (log[2].outline.height = 1))],
  ['"session" is unknown', outlined((log) => (log[1].outline.session = log[3].entry.session))],
  ["do not give the root", { scope: { to: at(1) }, outlines: [2], change: ({ log }) => (log[3].outline.body = other) }],
];

for (const [reason, plan] of refusals) {
  test(`format 2 fails: ${reason}`, async () => {
    const { verdict, summary } = await verify(plan);
    assert.equal(verdict, "failed");
    assert.ok(summary.includes(reason), summary);
  });
}

test("outlines complete a line, and count as earlier and later entries", async () => {
  const result = await verify({ entries: [{}, {}, {}, {}], scope: { from: at(2), to: at(2) }, outlines: [0, 1, 3] });
  assert.deepEqual([result.verdict, result.entries, result.earlier_entries, result.later_entries], ["verified", 1, 2, 1]);
});

test("Terms with more members have a mark before them and those members after them", async () => {
  const terms = forgePack().state[2].value.terms.terms;
  const scale = (more) => Terms.write(typed(Terms, { ...terms, ...more }));
  assert.equal(scale({ users: ["a"], tokens_per_day: 1 }), `82${scale()}1400` + "040461" + "0100000000000000");
  assert.equal((await verify({ terms: moreTerms })).verdict, "verified");
});

test("the hash and the SCALE of an entry are the bytes that the format gives", () => {
  const sha256 = (...parts) => createHash("sha256").update(parts.join(""), "hex").digest("hex");
  const tag = (name) => hex([4 * `tenzro/${name}/1`.length]) + hex(`tenzro/${name}/1`);
  const { entry } = forgePack({ version: 2, entries: [{ ...grant, time: "1970-01-01T00:00:00.001Z", context: { client: "é", run: "a" } }] }).log[1];
  const commitment = sha256(tag("commitment"), saltOf("client"), sha256(hex('"é"')));
  const [body, contextBytes] = [`00000000` + `0000` + `02${zeros}`, `4800${commitment}0461`];
  const place = `00${filled("0a")}01${filled("0b")}00000000` + `0000000000000000${zeros}` + "0100000000000000" + "0200000000000000";
  const hash = sha256(tag("entry-outline"), "07000000", anchor.genesis_hash, place, sha256(tag("entry-body"), body, contextBytes));
  const read = typed(FlatEntry, entry);
  assert.deepEqual([entry.hash, Entry.write(read)], [hash, place + body]);
  assert.equal(FlatEntry.write(read), `82${place}${body}${contextBytes}${hash}${entry.signature.ed25519}00`);
});

test("the new variants and fields have the places that the format gives", () => {
  const erased = { admin_action: { erased: { subject: agent, entries: 2, by: node } } };
  assert.equal(Event.write(typed(Event, erased)), `051300${filled("0a")}020000000000000001${filled("0b")}`);
  assert.equal(Context.write(typed(Context, {})), "0000");
  assert.equal(Context.write(typed(Context, { asks: context.asks, kept: { arguments: "too_large", result: "encrypted" } })), `10100101000410${hex("read")}${filled("14")}`);
});
