// Uses the SDK's guard against a node. The Terms allow `client/pay*`, and hold `client/payout`.
import assert from "node:assert/strict";
import { CallStopped, RpcError, TenzroClient } from "../../sdk/dist/index.js";

const node = new TenzroClient({ endpoint: process.env.TENZRO_RPC, token: process.env.TENZRO_TOKEN });
const ran = [];

function work({ amount }) {
  ran.push(amount);
  if (amount === 0) throw new RangeError("nothing to pay");
  return { paid: amount };
}

assert.deepEqual(await node.guard("pay", work, { run: "r-1" })({ amount: 1 }), { paid: 1 });
await assert.rejects(node.guard("pay", work)({ amount: 0 }), RangeError);
await assert.rejects(node.guard("wipe", work)({ amount: 2 }), CallStopped);
await assert.rejects(node.guard("payout", work, { wait: false })({ amount: 3 }), (error) => error.reference.length === 64);
await assert.rejects(new TenzroClient({ endpoint: "http://127.0.0.1:0" }).guard("pay", work)({ amount: 4 }), RpcError);
for (const amount of [new Set([5]), new Map(), Infinity]) await assert.rejects(node.guard("pay", work)({ amount }), /"amount" has no JSON/);
assert.throws(() => node.guard("pay", async function* () { yield 1; }), /generator/);
assert.deepEqual(ran, [1, 0]);
