import { chain, key, refused, tz } from "./party.js";

const agent_did = process.argv[2];
const token = await tz.signIn(key, { agent_did, node: chain.node });

/**
 * Calls a tool through the node, and waits until the chain has fixed the entry.
 * @param {string} name
 * @param {object} args
 */
async function evidenceOfCall(name, args) {
  const response = await fetch(`${chain.endpoint}/mcp`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json", accept: "application/json" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } }),
  });
  const { result } = await response.json();
  return tz.records().waitForProof(agent_did, result._meta["tenzro/entry"]);
}

for await (const { escrow_id, offer } of tz.escrow().list()) {
  if (offer.payee === "prover" || !("taker" in offer.payee)) continue;
  const task = await tz.escrow().take(key, escrow_id, agent_did);
  if (!("tool_call" in task.offer.condition)) continue;
  const { tool, arguments_digest } = task.offer.condition.tool_call;

  const unrelated = await evidenceOfCall("list_directory", { path: "." });
  const forged = { audit: { ...unrelated.audit, entry: { ...unrelated.audit.entry, tool, arguments_digest: arguments_digest ?? "" } } };
  await refused("a forged entry", tz.escrow().claim(key, escrow_id, forged));
  await refused("a true entry of another call", tz.escrow().claim(key, escrow_id, unrelated));

  await tz.escrow().claim(key, escrow_id, await evidenceOfCall(tool, JSON.parse(task.offer.description)));
  console.log(`EARNED   the worker's balance is ${await tz.payments().balance(key.did)}`);
}
