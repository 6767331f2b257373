import assert from "node:assert/strict";
import { test } from "node:test";
import { PackError, verifyPack, verifyPackage } from "../dist/index.js";
import { forgeDisclosure, secretCall } from "./forge/disclosure.js";
import { agent, anchor, call, committee, forgePack, node, zeros } from "./forge/pack.js";
import { fingerprint } from "./forge/package.js";
import { machine } from "./forge/roots.js";
import { forgeProof } from "./forge/single-proof.js";
import { at, filled, sign } from "./forge/values.js";

const other = filled("ee");
const text = JSON.stringify(forgeProof());

function verify({ change, asked, ...plan }) {
  const proof = forgeProof(plan);
  change?.(proof);
  return verifyPack(JSON.stringify(proof), { anchor, ...asked });
}

const changeEntry = (members) => ({ change: ({ audit }) => Object.assign(audit.entry, members) });
const changeInclusion = (members) => ({ change: ({ audit }) => Object.assign(audit.inclusion, members) });
const laterEra = (era) => ({ changeState: (state) => state[1].value.eras.later.push({ from: 5, time: at(-86_400), decision: null, scheme: "classical", levels: ["software"], ...era }) });
const hybridCommittee = { nextCommittee: committee(1, "hybrid") };

test("a single proof of either format verifies, and is about one entry only", async () => {
  for (const plan of [{ seq: 0 }, { seq: 1, asked: { agent } }, { seq: 2, version: 1 }, { seq: 1, entries: [{}, secretCall], key: { compromise: { since: 10, declared: 10 } } }]) {
    const report = await verify({ ...plan, terms: { allow: [] } });
    assert.deepEqual([report.verdict, report.entries, report.earlier_entries, report.later_entries, report.findings], ["verified", 1, plan.seq, 0, []]);
    assert.deepEqual([report.only_entry.subject, report.only_entry.seq], [agent, plan.seq]);
    assert.match(report.summary, /one entry only/);
  }
});

test("a single proof may be in UTF-16, or compressed", async () => {
  const header = Buffer.from("28b52ffd0038000000", "hex");
  header.writeUIntLE(text.length * 8 + 1, 6, 3);
  for (const file of [Buffer.from(`\ufeff${text}`, "utf16le"), new Blob([header, text])]) assert.equal((await verifyPack(file, { anchor })).verdict, "verified");
});

test("a hybrid entry in a hybrid block answers a demand for hybrid", async () => {
  const change = ({ audit }) => (audit.entry.signature = sign(audit.entry.hash, "hybrid"));
  const report = await verify({ ...hybridCommittee, ...laterEra({ from: 1, scheme: "hybrid" }), change, asked: { requireHybrid: true } });
  assert.equal(report.verdict, "verified", report.summary);
});

const refusals = [
  ['"log" is unknown', { change: (proof) => (proof.log = null) }],
  ['"inclusion" is missing', { change: ({ audit }) => delete audit.inclusion }],
  ["inclusion: it is not an object", { change: ({ audit }) => (audit.inclusion = null) }],
  ["chain: the first committee", { asked: { anchor: { ...anchor, genesis_committee_root: other } } }],
  ["chain: the block", { asked: { anchor: { ...anchor, chain_id: 8 } } }],
  ["two witnesses", { change: ({ state }) => state.push(state[0]) }],
  ["not the one in its proof", { change: ({ state }) => (state[1].value.node.commits = 2) }],
  ...[0, 1, 2, 3].map((index) => ["has no witness", { change: ({ state }) => state.splice(index, 1) }]),
  ["does not belong to the entry", { witnesses: ["node", "session_key", "eras", "head"] }],
  ["node is not registered", { changeState: (state) => (state.at(-2).value = null) }],
  ["no such commit", { isUncommitted: true }],
  ["hash is not that of its content", changeEntry({ tool: "write" })],
  ["opening of its part", changeEntry({ arguments_digest: other })],
  ["signature does not hold", changeEntry({ signature: sign(other) })],
  ["identity is not its node's", { node: { identity: "declared" } }],
  ["no such session key", { node: { session_keys: 0 } }],
  ["not certified for the entry's height", { key: { until: 1 } }],
  ["decided after", { entries: [{}, { event: call({ decided_height: 3 }) }] }],
  ["root of its commit", changeInclusion({ position: 1 })],
  ["root of its commit", changeInclusion({ line_path: [zeros] })],
  ["session is not its line's", { line: { session: { subject: agent, node, generation: 1 } } }],
  ["outside its line", { line: { first: 2, count: 1 } }],
  ["outside its line's times", { line: { first_time: at(1.5) } }],
  ["last_time", { seq: 2, line: { last_time: at(3) } }],
  ["not below its commit's", { entries: [{}, { height: 9 }] }],
  ["its line's root", changeInclusion({ entry_path: [zeros, zeros] })],
  ["disowned", { node: { compromise: { since: 9, declared: 10 } } }],
  ["disowned", { key: { compromise: { since: 9, declared: 10 } } }],
  ["could not record then", laterEra({ levels: ["attested"] })],
  ["over a day after the switch", laterEra({ scheme: "hybrid" })],
  ["not of the agent", { asked: { agent: node } }],
  ["committee is not hybrid", { asked: { requireHybrid: true } }],
  ["no ML-DSA-65 signature", { ...hybridCommittee, asked: { requireHybrid: true } }],
];

for (const [reason, plan] of refusals) {
  test(`a single proof fails: ${reason}`, async () => {
    const { verdict, summary } = await verify(plan);
    assert.equal(verdict, "failed");
    assert.ok(summary.includes(reason), summary);
  });
}

test("a single proof is incomplete for what one entry cannot answer", async () => {
  for (const asked of [{ root: machine }, { from: at(1) }, { to: at(1) }, { maxAgeMs: 2 ** 50 }, { checkpoints: [JSON.stringify(forgePack())] }]) {
    const { verdict, entries, unmet } = await verify({ asked });
    assert.deepEqual([verdict, entries, unmet.length], ["incomplete", 1, 1]);
  }
});

test("a single proof bears out a disclosure of its entry, and of no other", async () => {
  const entries = [secretCall, secretCall];
  const [before, own] = [0, 1].map((seq) => forgeDisclosure(forgeProof({ entries, seq }).audit.entry));
  const disclose = (file) => verify({ entries, asked: { disclosures: [JSON.stringify(file)] } });
  assert.deepEqual((await disclose(own)).disclosed, own.calls);
  assert.match((await disclose(before)).summary, /^disclosure 1: .*not among the proven entries/);
});

test("there is no verdict on another version, a bare item, or a single proof in another role", async () => {
  const bare = JSON.stringify({ audit: forgeProof().audit });
  for (const [verifying, reason] of [
    [() => verify({ change: (proof) => (proof.version = 1) }), "version is not 2"],
    [() => verifyPack(text + " ".repeat(64 << 20), { anchor }), "over 64 MiB"],
    [() => verifyPack(bare, { anchor }), "run `tenzro agent audit proof DID SEQ --out FILE`"],
    [() => verifyPackage(bare, { fingerprint }), "run `tenzro agent audit proof DID SEQ --out FILE`"],
    [() => verifyPackage(text, { fingerprint }), "is a single proof"],
    [() => verifyPack(JSON.stringify(forgePack()), { anchor, checkpoints: [text] }), "checkpoint 1: the file's format"],
  ]) {
    await assert.rejects(verifying, (error) => error instanceof PackError && error.message.includes(reason));
  }
});
