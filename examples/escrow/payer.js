import { argumentsDigest } from "tenzro-sdk";
import { chain, key, refused, tz } from "./party.js";

async function post() {
  const wanted = { path: "report.txt", content: "All 14 invoices are reconciled.\n" };
  const { escrow_id } = await tz.escrow().open(key, {
    amount: 50_000n,
    reference: "order 7",
    description: JSON.stringify(wanted),
    payee: { taker: { hold_ms: 600_000 } },
    condition: { tool_call: { nodes: [chain.node], upstream: "files", tool: "write_file", arguments_digest: argumentsDigest(wanted) } },
    expires_at: new Date(Date.now() + 3_600_000).toISOString(),
  });
  console.log(`POSTED   ${escrow_id}`);
}

/** @param {string} payment_id An escrow's payment has the escrow's id. */
async function check(payment_id) {
  const [item] = (await tz.duty().verifyEvidence([{ settlement: { payment_id } }], { strict: true })).items;
  if (item.kind !== "settlement" || !item.facts) throw new Error("this is no payment");
  console.log(`PAID     ${item.facts.amount} to ${item.facts.payee} for ${item.facts.reference}, proven from the anchor`);
  await refused("the payer's look at the agent's records", tz.records().list(item.facts.payee));
}

await (process.argv[2] ? check(process.argv[2]) : post());
