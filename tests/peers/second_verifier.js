// Asks the TypeScript SDK: one line of JSON in, and one out. With `pack` or `path` and `options` it verifies a pack or a single proof.
// The options go to `verifyPack` as they are, so `checkpoints` and `disclosures` are lists of JSON texts.
// With `package`, a path, it verifies that. With `items`, `anchor` and `reply` it checks that reply of a node, which may be a dishonest one.
import { openAsBlob } from "node:fs";
import { createInterface } from "node:readline";
import { PackError, ProofError, TenzroClient, verifyPack, verifyPackage } from "../../sdk/dist/index.js";

async function answer({ pack, path, package: signed, options, items, anchor, reply }) {
  if (signed !== undefined) return verifyPackage(await openAsBlob(signed), options);
  if (items === undefined) return verifyPack(pack ?? (await openAsBlob(path)), options);
  globalThis.fetch = async () => globalThis.Response.json({ result: reply });
  return new TenzroClient({ endpoint: "http://127.0.0.1", anchor, maxAgeMs: Infinity }).duty().verifyEvidence(items);
}

for await (const line of createInterface({ input: process.stdin })) {
  try {
    console.log(JSON.stringify(await answer(JSON.parse(line))));
  } catch (error) {
    if (!(error instanceof PackError || error instanceof ProofError)) throw error;
    console.log(JSON.stringify({ verdict: "error", summary: error.message }));
  }
}
