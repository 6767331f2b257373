import assert from "node:assert/strict";
import { test } from "node:test";
import { hashText } from "../dist/verify/encoding/hashes.js";
import { Ledger } from "../dist/verify/ledger/ledger.js";
import { verifyObserved } from "../dist/verify/verify-pack.js";
import { callCells, callsIntroduction } from "../dist/verify/wording/calls.js";
import { anchor, forgePack } from "./forge/pack.js";
import { machine, signAsMachine } from "./forge/roots.js";
import { forgeStory } from "./forge/story.js";
import { at, filled } from "./forge/values.js";

/** The text of each row, by its `seq`. */
async function rowsOf(pack, ledger = new Ledger()) {
  const { verdict, summary } = await verifyObserved(JSON.stringify(pack), { anchor }, ledger);
  assert.notEqual(verdict, "failed", summary);
  return Object.fromEntries(ledger.calls.map((call) => [call.seq, callCells(call, ledger).flat().map(({ text }) => text).join("|")]));
}

test("each call's row says who allowed it and what asked for it", async () => {
  const rows = await rowsOf(forgeStory());
  assert.deepEqual(Object.keys(rows).join(), "0,1,2,3,6,7,8,9");
  assert.match(rows[0], /"clerk"\|"files\/model:small"\|allowed\|Terms version 1\|no policy\|run "r7"\|model "small-1"\|tokens: 30 in, 0 out$/);
  assert.match(rows[1], /ended: ok.*policy \w{12}\|for "ada.*asked for by the model reply in entry 0 of \w+\|that reply names the tool "files__read"$/);
  assert.match(rows[2], /text is not in the pack\|for a person whom the pack hides.*arguments differ/);
  for (const seq of [3, 6]) assert.ok(rows[seq].includes(`approval granted by ${machine} at ${at(4)}|no recorded model reply`), rows[seq]);
  assert.match(rows[7], /does not show to be valid/);
  assert.match(rows[8], /result reported by the client.*which is not in this pack/);
  assert.match(rows[9], /refused \(policy\): "no"/);
  assert.doesNotMatch(Object.values(rows).join(), /not proven/);
});

test("nobody is named for an approval whose signature does not hold", async () => {
  const rows = await rowsOf(forgeStory({ signer: () => signAsMachine(filled("01")), terms: { needs_approval: ["delete"] } }));
  assert.doesNotMatch(Object.values(rows).join(), /granted by/);
  assert.match(rows[6], /finding: allowed_without_approval/);
});

test("an approval is not called valid if a hidden entry may have spent it", async () => {
  const rows = await rowsOf(forgeStory({ scope: { from: at(7) }, outlines: [6] }));
  assert.match(rows[7], /does not show to be valid/);
});

test("the calls of a line with a missing entry are not proven", async () => {
  const pack = forgePack();
  assert.deepEqual(Object.values(await rowsOf({ ...pack, log: pack.log.slice(0, -1) })).map((row) => row.includes("not proven")), [true, true]);
});

test("only calls of the period are listed, and none is marked in a pack without model calls", async () => {
  const rows = await rowsOf(forgePack({ scope: { from: at(1), to: at(1) } }));
  assert.deepEqual(Object.keys(rows), ["1"]);
  assert.doesNotMatch(rows[1], /model reply/);
});

test("a list that is cut says so", async () => {
  const ledger = new Ledger(2);
  assert.deepEqual(Object.keys(await rowsOf(forgePack(), ledger)), ["0", "1"]);
  assert.match(callsIntroduction(ledger).map(({ text }) => text).join(), /has 3 calls.*is cut.*first 2 calls/);
});

test("a policy's parts are joined only if they give its digest", async () => {
  const partsOf = (policy, ...texts) => texts.map((text, part) => ({ event: { admin_action: { policy_text: { policy, part, parts: 2, text } } } }));
  const ledger = new Ledger();
  await rowsOf(forgePack({ entries: [...partsOf(hashText("ab"), "a", "b"), ...partsOf(hashText("cd"), "c", "x")] }), ledger);
  assert.deepEqual([...ledger.policies.byDigest], [[hashText("ab"), "ab"]]);
});
