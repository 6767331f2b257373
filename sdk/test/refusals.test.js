import assert from "node:assert/strict";
import { test } from "node:test";
import { PackError, verifyPack } from "../dist/index.js";
import { Tally } from "../dist/verify/tally.js";
import { agent, anchor, call, committee, forgePack, node, zeros } from "./forge/pack.js";
import { machine } from "./forge/roots.js";
import { at, filled } from "./forge/values.js";

function verify({ change, asked, checkpoint, ...plan }) {
  const pack = forgePack(plan);
  change?.(pack);
  const checkpoints = checkpoint ? [JSON.stringify({ ...forgePack(checkpoint), ...checkpoint.members })] : [];
  return verifyPack(JSON.stringify(pack), { anchor, ...asked, checkpoints });
}

const changeProof = (change) => ({ change: ({ state }) => (state[0].proof = change(state[0].proof)) });
const changeLine = (changes) => ({ change: ({ log }) => Object.assign(log[0].line, changes) });
const changeEntry = (changes) => ({ change: ({ log }) => Object.assign(log[1].entry, changes) });
const hybrid = { nextCommittee: committee(1, "hybrid") };
const changeLeg = (change) => ({ ...hybrid, change: ({ chain }) => change(chain.certificate.signers[0].signature) });
const later = { header: { height: 11, time: at(101) } };
const revoked = (height) => ({ roots: { [machine]: { passkeys: [], revoked: { height, time: at(50) } } } });
const ageOf = (seconds) => Date.now() - Date.parse(at(seconds));
const other = filled("ee");

function asEdge(pack) {
  const { line, commit, commit_state, position, path } = pack.log[0].line;
  pack.log = [{ edge: { line, commit, commit_state, position, path } }];
}

const refusals = [
  ["names another committee", { header: { committee_number: 1 } }],
  ["height is not above", { header: { height: 0 } }],
  ["height is not above", { nextCommittee: committee(1), handover: { height: 10 } }],
  ["next number", { nextCommittee: committee(2) }],
  ["not the one that the header names", { nextCommittee: committee(1), handover: { next_committee_root: zeros } }],
  ["rising places", { change: ({ chain }) => (chain.certificate.signers[0].member = 1) }],
  ["ML-DSA-65 signature does not hold", changeLeg((signature) => (signature.ml_dsa_65 = other + signature.ml_dsa_65.slice(64)))],
  ["ML-DSA-65 signature does not hold", changeLeg((signature) => (signature.ml_dsa_65 = ""))],
  ["legs of a classical", { change: ({ chain }) => (chain.certificate.signers[0].signature.ml_dsa_65 = "") }],
  ["not hex", { change: ({ chain }) => (chain.certificate.signers[0].signature.ml_dsa_65 = null) }],
  ["two witnesses", { change: ({ state }) => state.push(state[0]) }],
  ["does not start with 0 or 1", changeProof((proof) => `02${proof.slice(2)}`)],
  ["something follows", changeProof((proof) => `${proof}00`)],
  ["over 256 siblings", changeProof((proof) => `${proof.slice(0, 130)}01010000`)],
  ["unknown kind of sibling", changeProof((proof) => `${proof.slice(0, 130)}0100000003`)],
  ["does not lead to the block's state root", changeProof((proof) => `${proof.slice(0, 130)}00000000`)],
  ["not about its key", { change: ({ state }) => (state[0].proof = state[1].proof) }],
  ["no value", { change: ({ state }) => Object.assign(state[0], { value: null, proof: `01${zeros}${zeros}00010000${"00".repeat(256)}` }) }],
  ["another variant", { changeState: (state) => (state[0].value = state[1].value) }],
  ["no agents", {
    scope: { agent_did: undefined, root_did: machine },
    changeState: (state) => state.push({ key: { account: { owner: machine } }, value: { account: { balance: "0", agents: 0 } } }),
  }],
  ['"agent_did" is unknown', { scope: { root_did: machine } }],
  ["not a recorded node", { lists: { nodes: [] }, changeState: (state) => state.splice(-2) }],
  ["not about that commit", changeLine({ commit: 1 })],
  ["not about that commit", { change: ({ log }) => (log[0].line.line.session = { subject: agent, node: machine, generation: 0 }) }],
  ["commit_state: its value is not", { change: ({ log }) => (log[0].line.commit_state.value.commit.height = 8) }],
  ["no such commit", { isUncommitted: true }],
  ["not in its commit", changeLine({ position: 1 })],
  ["not in its commit", changeLine({ path: [zeros] })],
  ["one root for each set bit", changeLine({ frontier: [zeros] })],
  ["does not sign at height 2", { key: { from: 3 } }],
  ["beyond its session's head", { head: { size: 2 } }],
  ["not its session's head", { head: { root: other } }],
  ["not its session's head", { head: { last_time: at(3) } }],
  ["ends its session", { scope: { from: at(50) }, change: asEdge }],
  ["outside the period", { scope: { to: at(-1) } }],
  ["last_time", { line: { last_time: at(3) } }],
  ["its version is not 1 or 2", changeEntry({ version: 3 })],
  ["session id", changeEntry({ session: zeros })],
  ["self_reported", changeEntry({ self_reported: true })],
  ['"detail"', changeEntry({ kind: "grant", detail: { held: zeros } })],
  ["hash is not that of its content", changeEntry({ tool: "write" })],
  ["name the hash before", { entries: [{ previous: other }] }],
  ["name the hash before", { change: ({ log }) => (log[1] = { withheld: other }) }],
  ["goes back", { entries: [{ height: 3 }, { height: 2 }] }],
  ["goes back", { entries: [{}, { time: at(2) }, { time: at(1) }, {}] }],
  ["decided after", { entries: [{ event: call({ decided_height: 3 }) }] }],
  ["decided after", { entries: [{ event: call({ decided_at: at(1) }) }] }],
  ["disowned", { node: { compromise: { since: 9, declared: 10 } } }],
  ["disowned", { key: { compromise: { since: 9, declared: 10 } } }],
  ["no ML-DSA-65 signature", { ...hybrid, asked: { requireHybrid: true } }],
  ["a checkpoint has no log", { checkpoint: { members: { format: "tenzro-checkpoint" } } }],
  ["two histories: the blocks differ", { checkpoint: { header: { parent: other } } }],
  ["two histories: the keys or the revocation", { ...later, checkpoint: revoked(8) }],
  ["two histories: the keys or the revocation", { ...later, ...revoked(9), checkpoint: revoked(8) }],
  ["two histories: the head", { ...later, checkpoint: { head: { size: 4 } } }],
  ["two histories: the head", { ...later, checkpoint: { head: { root: other } } }],
  ["two histories: the line crosses", { ...later, checkpoint: { entries: [{}, {}] } }],
  ["two histories: the line ends at", { ...later, head: { size: 4 }, checkpoint: { head: { root: other } } }],
];

for (const [reason, plan] of refusals) {
  test(`fails: ${reason}`, async () => {
    const { verdict, summary, fork } = await verify(plan);
    assert.equal(verdict, "failed");
    assert.ok(summary.includes(reason), summary);
    assert.equal(fork, reason.startsWith("two histories"));
  });
}

const tooOld = [
  ["it ends at 2026-01-01T00:01:39", { asked: { maxAgeMs: ageOf(200), to: at(0) } }],
  ["it ends at 2026-01-01T00:00:02", { scope: { to: at(2) }, asked: { maxAgeMs: ageOf(3) } }],
];

for (const [reason, plan] of tooOld) {
  test(`is incomplete, since it is too old: ${reason}`, async () => {
    const report = await verify(plan);
    assert.equal(report.verdict, "incomplete");
    assert.ok(report.summary.includes(`too old: ${reason}`), report.summary);
  });
}

test("the forged packs verify where nothing is wrong", async () => {
  const plans = [
    {},
    hybrid,
    { asked: { agent, maxAgeMs: ageOf(0) } },
    { key: { compromise: { since: 10, declared: 10 } } },
    { ...later, checkpoint: { scope: { from: at(2), to: at(1) } } },
    { ...later, checkpoint: { members: { format: "tenzro-checkpoint", log: undefined } } },
    { scope: { to: at(100) }, node: { retirement: { height: 9, forced_by: null } } },
    { scope: { to: at(99.999) }, lists: { nodes: [{ node, since: at(100) }] } },
  ];
  for (const plan of plans) assert.equal((await verify(plan)).verdict, "verified", JSON.stringify(plan));
});

test("a period that reaches beyond the closed-through time is incomplete", async () => {
  for (const scope of [{ to: at(99.001) }, { from: at(99.001) }]) {
    const report = await verify({ scope, change: (pack) => (pack.log = scope.from ? [] : pack.log) });
    assert.deepEqual([report.verdict, report.rest_of_period_missing, report.missing], ["incomplete", true, []]);
  }
});

test("a withheld hash is missing and leaves its neighbours proven, and a dropped entry does not", async () => {
  const withheld = await verify({ change: ({ log }) => (log[2] = { withheld: log[2].entry.hash }) });
  const dropped = await verify({ change: ({ log }) => log.splice(2, 1) });
  assert.deepEqual([withheld.verdict, withheld.entries, dropped.verdict, dropped.entries], ["incomplete", 2, "incomplete", 0]);
  assert.deepEqual(withheld.missing, dropped.missing);
});

test("a list holds 1,000 items and counts the rest, still joining neighbours", () => {
  const tally = new Tally();
  for (let seq = 0; seq < 3 * 1002; seq += 1) if (seq % 3 !== 0) tally.noteMissing(zeros, seq, seq);
  assert.deepEqual([tally.missing.items.length, tally.missing.unlisted], [1000, 2]);
});

test("a wrong or misspelt option is an error", async () => {
  for (const asked of [{ require_hybrid: true }, { agent: "" }, { to: "today" }, { maxAgeMs: NaN }, { anchor: undefined }]) {
    await assert.rejects(verify({ asked }), PackError);
  }
});
