// A user of the installed SDK. Arguments: the node's URL. The directory has the node's data directory and `given.json`.
/* global TextEncoder */
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { argumentsDigest, MachineKey, ProofError, resultDigest, TenzroClient, verifyPack } from "tenzro-sdk";

const [endpoint] = process.argv.slice(2);
const { anchor, node, agent_did, reading, calls } = JSON.parse(readFileSync("given.json", "utf8"));
const keyOf = (prefix) => MachineKey.fromFile(readFileSync(`data/keys/${readdirSync("data/keys").find((name) => name.startsWith(prefix))}`, "utf8"));
const [root, agentKey, stranger] = [await keyOf("root"), await keyOf("agent"), await MachineKey.generate()];
const [tz, agent] = [new TenzroClient({ endpoint, anchor }), agentKey.asAgent(agent_did)];

const paid = await tz.payments().pay(agent, { to: stranger.did, amount: 70n, reference: "Größe ✓" });
await assert.rejects(tz.payments().pay(agent, { to: stranger.did, amount: 70n, number: paid.number }), /used this number/);
await assert.rejects(tz.payments().pay(agent, { to: stranger.did, amount: "101" }), { code: -32003 });
await assert.rejects(tz.payments().pay(agent, { to: stranger.did, amount: "-1" }), TypeError);
assert.equal(await tz.payments().balance(stranger.did), 70n);
const [settlement] = (await tz.duty().verifyEvidence([{ settlement: { payment_id: paid.payment_id } }])).items;
assert.deepEqual([settlement.facts.payer, settlement.facts.reference], [agent_did, "Größe ✓"]);
await assert.rejects(tz.duty().verifyEvidence([{ terms: { agent_did } }, { terms: { agent_did: stranger.did } }], { strict: true }), /items\[1\]/);

const expires_at = new Date(Date.now() + 60_000).toISOString();
const duty = { amount: 900n, payee: "prover", condition: { reading: { from: "2020-01-01T00:00:00Z", to: expires_at } }, expires_at };
const { escrow_id } = await tz.escrow().open(root, duty);
await assert.rejects(tz.escrow().open(root, { ...duty, condition: { reading: { ...duty.condition.reading, device: undefined } } }), TypeError);
const listed = (await tz.escrow().list().next()).value;
assert.deepEqual(await tz.escrow().get(escrow_id), listed);
await assert.rejects(tz.escrow().refund(root, escrow_id), /can still be claimed/);
assert.equal((await tz.escrow().claim(agent, escrow_id, reading)).status.released.payee, reading.sensor_data.device_did);
assert.equal(await tz.escrow().get("00".repeat(32)), null);
const named = await tz.escrow().open(root, { ...duty, payee: { named: agent_did }, condition: { tool_call: { nodes: [node], tool: "echo" } } });
assert.equal((await tz.escrow().get(named.escrow_id)).offer.condition.tool_call.agent, agent_did);
await assert.rejects(tz.payments().balance(agent_did), TypeError);

const realFetch = globalThis.fetch;
globalThis.fetch = async (url, request) => (request.body.includes("submitTransaction") ? globalThis.Response.json({ result: { height: 1 } }) : realFetch(url, request));
await assert.rejects(tz.payments().pay(root, { to: stranger.did, amount: 1n }), (error) => error.cause instanceof ProofError && Number.isInteger(error.number));
await assert.rejects(tz.payments().pay(agent, { to: stranger.did, amount: 1n, number: paid.number }), /does not show/);
await assert.rejects(tz.escrow().open(root, duty), /does not show/);
await assert.rejects(tz.escrow().open(root, { ...duty, amount: 1n, number: listed.offer.number }), /does not show/);
for (const step of ["take", "refund"]) await assert.rejects(tz.escrow()[step](root, escrow_id), ProofError);
await assert.rejects(tz.escrow().claim(root, "00".repeat(32), reading), ProofError);
globalThis.fetch = realFetch;

await assert.rejects(tz.records().list(agent_did), { code: -32001 });
await assert.rejects(tz.records().exportPack({ agent_did }), { code: -32001 });
await assert.rejects(tz.signIn(agentKey, { agent_did, node: stranger.did }), { name: "RpcError" });
await tz.signIn(agentKey, { agent_did, node });
const entries = (await tz.records().list(agent_did)).entries.filter(({ kind }) => kind === "tool_call");
assert.deepEqual(
  entries.map((entry) => [entry.arguments_digest, entry.result_digest]),
  calls.map(({ args, result }) => [argumentsDigest({ ...args, id: 9223372036854775807n }), resultDigest(result)]),
);
assert.equal((await tz.duty().verifyEvidence([await tz.records().waitForProof(agent_did, entries[0])], { strict: true })).proven, true);
await assert.rejects(tz.records().waitForProof(agent_did, { seq: 99 }, { timeoutMs: 50 }), { code: -32004 });
assert.equal((await verifyPack(await (await tz.records().exportPack({ agent_did })).blob(), { anchor, agent: agent_did })).verdict, "verified");

const ask = (options) => new TenzroClient({ endpoint, ...options }).duty().verifyEvidence([{ terms: { agent_did } }]);
await assert.rejects(ask({ anchor, maxAgeMs: 0 }), (error) => error instanceof ProofError && /too long ago/.test(error.message));
await assert.rejects(ask({ anchor: { ...anchor, genesis_hash: "00".repeat(32) } }), ProofError);
for (const slip of [{ ancor: anchor }, { anchor: undefined }, { maxAgeMs: 1 }]) assert.throws(() => ask(slip), TypeError);
assert.equal((await ask({})).proven, false);

const vectors = `${process.env.TENZRO_VECTORS}/jcs`;
for (const name of existsSync(vectors) ? readdirSync(`${vectors}/input`) : []) {
  const expected = await globalThis.crypto.subtle.digest("SHA-256", new TextEncoder().encode(readFileSync(`${vectors}/output/${name}`, "utf8")));
  assert.equal(argumentsDigest(JSON.parse(readFileSync(`${vectors}/input/${name}`, "utf8"))), globalThis.Buffer.from(expected).toString("hex"), name);
}
