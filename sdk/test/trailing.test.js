import assert from "node:assert/strict";
import { test } from "node:test";
import { verifyPack } from "../dist/index.js";
import { hashText } from "../dist/verify/encoding/hashes.js";
import { cosigner, forgeCosigned } from "./forge/cosigning.js";
import { anchor, call, forgePack } from "./forge/pack.js";

const policy = "permit(principal, action, resource); // é\n";
const pack = forgeCosigned({ entries: [{ event: call({ policy: hashText(policy) }) }, {}], heads: [{ by: [cosigner("a", 4)] }] });
const [line, first, second, cosigned] = pack.log;
const lost = { event: { admin_action: { lost: { session: first.entry.session, first: 1, count: 1 } } } };
const gap = { gap: forgePack({ entries: [lost] }).log[1].entry };

const logs = [
  ["a policy and a head", [line, first, second, { policy }, cosigned], "verified", ""],
  ["a head and a policy", [line, first, second, cosigned, { policy }], "verified", ""],
  ["a gap among them", [line, first, { policy }, gap, cosigned], "incomplete", ""],
  ["a policy in place of the last entry", [line, first, { policy }], "incomplete", ""],
  ["a gap where nothing is missing", [line, first, second, { policy }, gap], "failed", "nothing is missing"],
  ["a policy that no call names", [line, first, second, { policy: `${policy} ` }], "failed", "no call of the pack"],
  ["the policy of a withheld call", [line, { withheld: first.entry.hash }, second, { policy }], "failed", "no call of the pack"],
  ["a policy twice", [line, first, second, { policy }, cosigned, { policy }], "failed", "twice"],
  ["an entry after a policy", [line, first, { policy }, second], "failed", "out of order"],
  ["a line after a head", [cosigned, line, first, second], "failed", "out of order"],
  ["a withheld hash after a gap", [line, first, gap, { withheld: second.entry.hash }], "failed", "out of order"],
];

for (const [name, log, expected, words] of logs) {
  test(`a log with ${name} is ${expected}`, async () => {
    const { verdict, summary } = await verifyPack(JSON.stringify({ ...pack, log }), { anchor });
    assert.equal(verdict, expected, summary);
    assert.ok(summary.includes(words), summary);
  });
}

test("the history has no place in a pack's state", async () => {
  const { summary } = await verifyPack(JSON.stringify({ ...pack, state: [...pack.state, cosigned.cosigned.history] }), { anchor });
  assert.match(summary, /history\(\) does not belong/);
});
