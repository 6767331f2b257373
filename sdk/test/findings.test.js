import assert from "node:assert/strict";
import { test } from "node:test";
import { verifyPack } from "../dist/index.js";
import { globMatches } from "../dist/verify/findings/glob.js";
import { Ruling } from "../dist/verify/types/event.js";
import { anchor, call, forgePack, node, signed } from "./forge/pack.js";
import { machine, machineKey, passkey, person, signAsMachine, signAsPerson } from "./forge/roots.js";
import { at, filled } from "./forge/values.js";

const day = 86_400;
const oneCall = (changes, terms) => ({ terms, entries: [{ event: call(changes) }] });
const listed = (added, dropped) => ({ [person]: { passkeys: [{ passkey, added, dropped }], revoked: null } });

function approved({ ruling, signer = signAsMachine, seconds = 3, uses = [{}], heldAs, usedAs, between = [], ...plan } = {}) {
  const approval = ([held]) => {
    const content = { held: held.hash, approver: machine, granted: true, expires_at: at(2 * day), ...ruling };
    return { event: { approval: { ruling: content, signature: signer(signed("ruling", Ruling, content)) } } };
  };
  const use = (changes) => ([held]) => ({ time: at(seconds), event: call({ decided_at: at(seconds), approval: held.hash, ...changes }), ...usedAs });
  const entries = [{ event: call({ outcome: { status: "held" } }), ...heldAs }, approval, ([held]) => ({ event: { grant: { held: held.hash } } })];
  return { ...plan, terms: { needs_approval: ["READ"], ...plan.terms }, entries: [...entries, ...between, ...uses.map(use)] };
}

const byPerson = (plan) => approved({ terms: { approvers: [person] }, ruling: { approver: person }, signer: signAsPerson, ...plan });
const otherKey = { p256: `04${filled("01")}${filled("02")}` };
const rotated = (root, ...keys) => ({ [root]: { passkeys: [], revoked: null, keys: keys.map(([key, added]) => ({ key, added })) } });
const byRotated = (...keys) => approved({ terms: { approvers: [node] }, ruling: { approver: node }, roots: rotated(node, ...keys) });
const unapproved = ["allowed_without_approval"];
const notShown = ["approval_not_shown"];
const zeroSalt = { salts: { arguments: "00".repeat(16) } };
const idle = { event: { grant: { held: filled("01") } } };
const afterOutlines = (outlines, plan) => approved({ version: 2, scope: { from: at(4) }, seconds: 4, between: [idle], outlines, ...plan });
const outside = ["allowed_outside_terms"];

const expectations = [
  ["an interrupted call", oneCall({ completion: "interrupted" }), ["interrupted_call"]],
  ["a call before any Terms", oneCall({ decided_height: 0 }), ["wrong_principal"]],
  ["a node outside the Terms", oneCall({}, { nodes: [] }), outside],
  ["a held call that completed", oneCall({ outcome: { status: "held" }, completion: "ok" }, { allow: [] }), outside],
  ["a built-in tool", oneCall({ upstream: "tenzro" }, { allow: [], needs_approval: ["*"] }), []],
  ["another upstream's tool", oneCall({}, { allow: ["mail/read"] }), outside],
  ["a result of an allowed message", oneCall({ tool: "a2a:result" }, { allow: ["a2a:message"], needs_approval: ["*"] }), []],
  ["a message under a skill", oneCall({ tool: "a2a:message" }, { allow: [], skills: ["files/sort"] }), []],
  ["a message under no skill", oneCall({ tool: "a2a:message" }, { skills: ["mail/sort"] }), outside],
  ["a revoked root", { ...oneCall(), roots: { [machine]: { passkeys: [], revoked: { height: 2, time: at(0) } } } }, ["allowed_after_halt"]],
  ["an approval", approved(), []],
  ["an approval used twice", approved({ uses: [{}, {}] }), unapproved],
  ["an approval for other arguments", approved({ uses: [{ arguments_digest: filled("01") }, {}] }), unapproved],
  ["a denial", approved({ ruling: { granted: false } }), unapproved],
  ["an expired approval", approved({ ruling: { expires_at: at(3) } }), unapproved],
  ["an approval a day old", approved({ seconds: day }), ["late_commitment", ...unapproved]],
  ["a signature over something else", approved({ signer: () => signAsMachine(filled("01")) }), unapproved],
  ["the root where there are approvers", approved({ terms: { approvers: [person] } }), unapproved],
  ["a first key that was replaced", approved({ roots: rotated(machine, [otherKey, 1]) }), unapproved],
  ["a first key that is replaced in this block", approved({ roots: rotated(machine, [otherKey, 2]) }), []],
  ["a root's new key", byRotated([otherKey, 0], [machineKey, 2]), []],
  ["a root's key that is added later", byRotated([machineKey, 3]), unapproved],
  ["a root's second key that was replaced", byRotated([machineKey, 0], [otherKey, 1]), unapproved],
  ["a first passkey", byPerson(), []],
  ["a passkey that gives another DID", byPerson({ signer: (text) => signAsPerson(text, { key: { credential_id: "02" } }) }), unapproved],
  ["a machine key for a person", byPerson({ signer: signAsMachine }), unapproved],
  ["a passkey dropped in this block", byPerson({ roots: listed(0, 2) }), []],
  ["a passkey dropped before", byPerson({ roots: listed(0, 1) }), unapproved],
  ["a passkey added later", byPerson({ roots: listed(3, null) }), unapproved],
  ["a revoked approver", byPerson({ roots: { [person]: { passkeys: [], revoked: { height: 1, time: at(0) } } } }), unapproved],
  ["an approval whose arguments are hidden", approved({ version: 2, heldAs: { hidden: ["arguments"] } }), []],
  ["an approval under another salt", approved({ version: 2, usedAs: zeroSalt }), unapproved],
  ["an approval of format 1 with a salt of zeros", approved({ usedAs: { version: 2, ...zeroSalt } }), []],
  ["an approval of format 1 with another salt", approved({ usedAs: { version: 2 } }), unapproved],
  ["an approval of format 1 for other arguments", approved({ usedAs: { version: 2, ...zeroSalt }, uses: [{ arguments_digest: filled("01") }] }), unapproved],
  ["an approval of format 2 for a call of format 1", approved({ heldAs: { version: 2, ...zeroSalt } }), unapproved],
  ["an approval before the period", afterOutlines([]), []],
  ["an approval before an outline", afterOutlines([3]), notShown],
  ["an approval within outlines", afterOutlines([0, 1, 2, 3]), notShown],
  ["a call under a day after the latest outline", afterOutlines([0, 3], { seconds: day + 2 }), notShown],
  ["a call a day after the latest outline", afterOutlines([0, 3], { seconds: day + 3 }), unapproved],
  ["a call after an outline that names no approval", afterOutlines([3], { uses: [{ approval: null }] }), unapproved],
  ["a model call outside the Terms", { ...oneCall({ surface: "llm" }, { nodes: [] }), version: 2 }, outside],
];

for (const [name, plan, kinds] of expectations) {
  test(`${name} gives ${kinds.join() || "no finding"}`, async () => {
    const report = await verifyPack(JSON.stringify(forgePack(plan)), { anchor });
    assert.equal(report.verdict, "verified", report.summary);
    assert.deepEqual(report.findings.map(({ kind }) => kind), kinds);
  });
}

test("globs match whole texts, by characters", () => {
  for (const [glob, text] of [["*", ""], ["a*c", "acbc"], ["?", "😀"], ["a*", "a*b"]]) assert.ok(globMatches(glob, text), glob);
  for (const [glob, text] of [["?", ""], ["a", "ab"], [".", "a"], ["a*c", "acb"]]) assert.ok(!globMatches(glob, text), glob);
});
