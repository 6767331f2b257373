import assert from "node:assert/strict";
import { test } from "node:test";
import { verifyPack } from "../dist/index.js";
import { blocks, cosigner, forgeCosigned, policyOf } from "./forge/cosigning.js";
import { anchor, forgePack, node } from "./forge/pack.js";
import { forgeProof } from "./forge/single-proof.js";
import { at, filled } from "./forge/values.js";

const text = (plan) => JSON.stringify(forgePack(plan));
const [pack, other, witness] = [text(), filled("ee"), cosigner("a", 4)];
const withAnchor = (changes) => ({ anchor: { ...anchor, ...changes } });

const failures = [
  [pack.replace('"tool":"read"', '"tool":"write"'), {}, "This pack was changed", "record 1 of the log"],
  [JSON.stringify(forgeProof()).replace('"tool":"read"', '"tool":"write"'), {}, "This proof was changed", "audit"],
  [pack, withAnchor({ chain_id: 8 }), "The chain id differs; check the anchor", "anchor"],
  [pack, withAnchor({ genesis_hash: other }), "The genesis hash differs; check the anchor", "anchor"],
  [pack, withAnchor({ genesis_committee_root: other }), "The genesis committee root differs", "anchor"],
  [JSON.stringify(forgeProof()), withAnchor({ genesis_hash: other }), "did not sign this proof's block; check the anchor", "chain"],
  [pack, { agent: node }, "another agent", "not what was asked for"],
  [pack, { requireHybrid: true }, "post-quantum", "not what was asked for"],
  [text({ key: { compromise: { since: 1, declared: 2 } } }), {}, "declared compromised", "record 1 of the log"],
  [pack, { checkpoints: [pack.replace(anchor.genesis_hash, other)] }, "A checkpoint that you gave was changed", "checkpoint 1"],
  [pack, { checkpoints: [text({ header: { height: 11, time: at(101) } })] }, "older than a checkpoint", "checkpoint 1"],
  [pack, { checkpoints: [text({ entries: [{}] })] }, "two different histories", "checkpoint 1"],
  [pack, { disclosures: ['{"format":"tenzro-disclosure","version":2,"calls":[]}'] }, "A disclosure was changed", "disclosure 1"],
  [pack, { witnessPolicy: policyOf([witness], "quorum a") }, "Too few of the witnesses", "witnesses"],
  [JSON.stringify(forgeCosigned({ heads: [{ by: [witness], log: () => blocks("other", 12) }] })), {}, "second history", "witnesses"],
];

for (const [file, options, words, check] of failures) {
  test(`a failure at "${check}" says: ${words}`, async () => {
    const { reason, summary } = await verifyPack(file, { anchor, ...options });
    assert.ok(reason.includes(words) && summary.startsWith(`${check}: `), `${reason} ${summary}`);
  });
}

test("a report that has not failed has no reason", async () => {
  for (const options of [{}, { maxAgeMs: 0 }]) assert.equal((await verifyPack(pack, { anchor, ...options })).reason, null);
});
