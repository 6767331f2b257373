import assert from "node:assert/strict";
import { test } from "node:test";
import { Item } from "../dist/client/codecs.js";
import { MachineKey, TenzroClient } from "../dist/index.js";
import { saltOf } from "./forge/hiding.js";
import { agent, anchor, call, forgePack, node, report } from "./forge/pack.js";
import { machine } from "./forge/roots.js";
import { forgeProof } from "./forge/single-proof.js";
import { at, filled, typed } from "./forge/values.js";

const digests = { arguments_digest: filled("a7"), result_digest: filled("b7"), inputs_digest: filled("c7") };
const escrow_id = filled("e5");
const signer = await MachineKey.generate();
const proofOf = (plan) => forgeProof({ seq: 0, entries: [{ event: call(digests), ...plan }] });

/** A client whose node is the function, which takes a request's body and gives its result. */
function clientOf(context, answer) {
  context.mock.method(globalThis, "fetch", async (_, { body }) => Response.json({ result: answer(JSON.parse(body)) }));
  return new TenzroClient({ endpoint: "http://node.invalid", anchor, maxAgeMs: Infinity });
}

async function answerFor(context, { chain, state, audit }) {
  const client = clientOf(context, () => ({ proof: { chain, state, items: [{ audit }] } }));
  return (await client.duty().verifyEvidence([{ audit }])).items[0];
}

const factsOfCalls = [
  ["opened", {}, { ...digests, kind: "tool_call", surface: "mcp" }],
  ["of format 1", { version: 1 }, { ...digests, surface: "mcp" }],
  ["hidden", { hidden: ["arguments", "inputs"] }, { ...digests, arguments_digest: null, inputs_digest: null }],
  ["absent", { event: call({ surface: "llm" }) }, { result_digest: null, inputs_digest: null, kind: "model_call", surface: "llm", self_reported: false }],
];

for (const [name, plan, expected] of factsOfCalls) {
  test(`the facts of a call whose parts are ${name}`, async (context) => {
    const proof = proofOf(plan);
    const { verified_on_chain, digest, facts } = await answerFor(context, proof);
    assert.deepEqual([verified_on_chain, digest, facts], [true, proof.audit.entry.hash, { ...facts, ...expected }]);
  });
}

test("the facts of a report have its opened hashes", async (context) => {
  const { facts } = await answerFor(context, proofOf({ event: { model_call: report }, hidden: ["result"] }));
  assert.deepEqual([facts.self_reported, facts.report], [true, { ...report, output_hash: null }]);
});

test("an entry with a false opening is not verified, and has no facts", async (context) => {
  const proof = proofOf();
  proof.audit.entry.result_digest = filled("ee");
  const { verified_on_chain, reason, facts } = await answerFor(context, proof);
  assert.deepEqual([verified_on_chain, facts], [false, undefined]);
  assert.match(reason, /opening of its part "result"/);
});

function escrowState(named, status) {
  const condition = { tool_call: { agent, nodes: [node], upstream: null, tool: "read", arguments_digest: null, result_digest: null, ...named } };
  const offer = { number: 1, amount: "5", reference: "", description: "", payee: "prover", condition, expires_at: at(900) };
  const escrow = { escrow_id, payer: machine, offer, opened: { height: 1, time: at(0) }, claim_by: at(999), taken: null, status };
  const { chain, state } = forgePack({ changeState: (records) => records.push({ key: { escrow: { escrow_id } }, value: { escrow } }) });
  return { chain, state };
}

/** Claims an escrow whose condition names these digests, and adds each transaction to `sent`. */
function claim(context, named, audit, sent) {
  const released = { released: { payee: agent, evidence: audit.entry.hash, at: { height: 9, time: at(9) } } };
  const client = clientOf(context, ({ method, params }) =>
    method === "tenzro_submitTransaction" ? { height: sent.push(params.transaction) } : escrowState(named, sent.length > 0 ? released : "open"),
  );
  return client.escrow().claim(signer, escrow_id, { audit });
}

const { arguments_digest, result_digest } = digests;
const claims = [
  ["no digest", {}, {}, "0e", ""],
  ["the arguments", { arguments_digest }, {}, "14", `01${saltOf("arguments")}00`],
  ["the result", { result_digest }, { hidden: ["arguments"] }, "14", `0001${saltOf("result")}`],
  ["both digests", { arguments_digest, result_digest }, {}, "14", `01${saltOf("arguments")}01${saltOf("result")}`],
  ["a digest of format 1", { arguments_digest }, { version: 1 }, "0e", ""],
];

for (const [name, named, plan, byte, salts] of claims) {
  test(`a claim for a condition that names ${name} has only the salts that it needs`, async (context) => {
    const [{ audit }, sent] = [proofOf(plan), []];
    const { audit: bare } = proofOf({ ...plan, hidden: ["arguments", "result", "inputs"] });
    await claim(context, named, audit, sent);
    const [senderAndTime, authorization] = [33 + 8, 3 + 65 + 64];
    assert.equal(sent[0].slice(2 * senderAndTime, -2 * authorization), byte + escrow_id + Item.write(typed(Item, { audit: bare })) + salts);
    if (audit.entry.version === 2) for (const digest of Object.values(digests)) assert.ok(!sent[0].includes(digest));
  });
}

test("a claim is not sent if the evidence lacks an opening that the condition needs", async (context) => {
  const sent = [];
  for (const plan of [{ hidden: ["result"] }, { event: call() }]) {
    await assert.rejects(claim(context, { result_digest }, proofOf(plan).audit, sent), { name: "TypeError", message: /no opening of its result/ });
  }
  assert.deepEqual(sent, []);
});

test("a pack is exported with digests only if they are asked for", async (context) => {
  const records = clientOf(context, (body) => body).records();
  const asked = async (options) => (await (await records.exportPack({ agent_did: agent, ...options })).json()).result.digests;
  assert.deepEqual([await asked(), await asked({ digests: true })], [undefined, true]);
});

for (const [name, reply] of [["commits", { result: 12 }], ["refuses", { error: { code: -32601, message: "no such method" } }]]) {
  test(`waiting for a proof asks once for a commit, and gets the proof if the node ${name}`, async (context) => {
    const [asked, notFound] = [[], { error: { code: -32004, message: "not committed" } }];
    const replies = [notFound, reply, notFound, { result: "proof" }];
    context.mock.method(globalThis, "fetch", async (_, { body }) => Response.json(replies[asked.push(JSON.parse(body)) - 1]));
    assert.equal(await new TenzroClient({ endpoint: "http://node.invalid" }).records().waitForProof(agent, { seq: 0 }), "proof");
    assert.deepEqual(asked.map(({ method }) => method), ["tenzro_getAuditProof", "tenzro_prepareExport", "tenzro_getAuditProof", "tenzro_getAuditProof"]);
    assert.deepEqual(asked[1].params, { subject: agent });
  });
}

test("a client takes an anchor file's object, and no other member", () => {
  const withAnchor = (more) => new TenzroClient({ endpoint: "http://node.invalid", anchor: { ...anchor, ...more } });
  withAnchor({ log_key: "any", witness_policy: "quorum none\n" });
  assert.throws(() => withAnchor({ other: 1 }), TypeError);
});

test("a key file that names a root signs for that root", async () => {
  const file = JSON.parse(await signer.toFile());
  const rotated = await MachineKey.fromFile(JSON.stringify({ ...file, did: machine }));
  assert.deepEqual([file.did, rotated.did, rotated.publicKey], [undefined, machine, signer.publicKey]);
  assert.equal((await MachineKey.fromFile(await rotated.toFile())).did, machine);
  await assert.rejects(MachineKey.fromFile(JSON.stringify({ ...file, did: "root" })), TypeError);
});
