import assert from "node:assert/strict";
import { test } from "node:test";
import { verifyPack } from "../dist/index.js";
import { isConsistent } from "../dist/verify/proofs/tree.js";
import { blocks, consistencyPath, cosigner, forgeCosigned, origin, policyOf, rootOf, signingAt } from "./forge/cosigning.js";
import { anchor, committee, forgePack } from "./forge/pack.js";
import { forgeProof } from "./forge/single-proof.js";
import { at, filled, publicKey } from "./forge/values.js";

const [a, b, c, d] = [cosigner("a", 4), cosigner("bé", 6), cosigner("c", 4), cosigner("d", 4)];
const log = cosigner(origin, 1);
const both = policyOf([a, b], "group both all a bé", "quorum both");
const withLog = (key) => `log ${key.key} https://log.example\n${both}`;
const verify = (file, witnessPolicy) => verifyPack(JSON.stringify(file), { anchor, witnessPolicy });
const oneHead = (head, plan) => ({ heads: [{ by: [log, a, b], ...head }], ...plan });
const respelt = (from, to) => oneHead({ respell: (text) => text.replace(from, to) });
const seconds = (count) => new Date(count * 1000 + 999).toISOString();
const flip = (index) => (bytes) => bytes.map((byte, place) => (place === index ? byte ^ 1 : byte));
const second = { ancestors: blocks("second", 10) };
const first = blocks("first", 10);

const refusedAlways = [
  ["a block of a second history under a head of the first", oneHead({ log: () => blocks("first", 14) }, second), "not the start of the log"],
  ["a second history's tip in the first's place", oneHead({ log: (leaves) => [...first, ...leaves.slice(10)] }, second), "not the start of the log"],
  ["a second history's tip appended to the first's log", oneHead({ log: (leaves) => [...blocks("first", 11), leaves[10]] }, second), "not the start of the log"],
  ["another block on the same ancestors", oneHead({ log: () => blocks("first", 11) }), "not the start of the log"],
  ["a head from before the block", oneHead({ log: () => first }), "not the start of the log"],
  ["a path between equal trees", oneHead({ later: 0, change: ({ path }) => path.push(filled("01")) }), "not the start of the log"],
  ["a path that is cut", oneHead({ change: ({ path }) => path.pop() }), "not the start of the log"],
  ["a head of another origin", oneHead({ from: `tenzro/${filled("0d")}` }), "origin"],
  ["an origin in upper case", oneHead({ from: `tenzro/${anchor.genesis_hash.toUpperCase()}` }), "origin"],
  ["peaks that the state does not have", oneHead({ change: ({ history }) => history.value.history.peaks.reverse() }), "not the one in its proof"],
  ["a state without a history", oneHead({}, { value: null }), "has none"],
  ["a history that starts at the block", oneHead({}, { ancestors: [] }), "not below the block"],
  ["too few peaks", oneHead({}, { value: { peaks: [rootOf(first)] } }), "one peak for each"],
  ["a size with a leading zero", respelt("\n14\n", "\n014\n"), "size"],
  ["a root without padding", respelt("=\n\n", "\n\n"), "root"],
  ["a fourth line in the body", respelt("\n\n", "\nmore\n\n"), "no empty line"],
  ["a carriage return", respelt(/\n$/, "\r\n"), "control character"],
  ["a last line without an end", respelt(/\n$/, ""), "no end"],
  ["a hyphen for the dash", respelt("—", "-"), "not well-formed"],
  ["no signature line", oneHead({ by: [] }), "1 to 64"],
  ["65 signature lines", oneHead({ by: Array(65).fill(c) }), "1 to 64"],
  ["a head over 128 KiB", respelt(/$/, `— x ${"A".repeat(128 * 1024)}\n`), "128 KiB"],
  ["33 heads", { heads: Array(33).fill({ by: [a] }) }, "over 32"],
];

const refusedByPolicy = [
  ["a missing cosigner", oneHead({ by: [a, a, c] }), "quorum"],
  ["another key of the same name", oneHead({ by: [cosigner("a", 4, "other"), b] }), "quorum"],
  ["a false Ed25519 cosignature", oneHead({ by: [signingAt(a, 5, flip(20)), b] }), "does not hold"],
  ["a false ML-DSA cosignature", oneHead({ by: [a, signingAt(b, 5, flip(20))] }), "does not hold"],
  ["another time under Ed25519", oneHead({ by: [signingAt(a, 5, flip(7)), b] }), "does not hold"],
  ["another time under ML-DSA", oneHead({ by: [a, signingAt(b, 5, flip(7))] }), "does not hold"],
  ["a byte after a cosignature", oneHead({ by: [signingAt(a, 5, (bytes) => [...bytes, 0]), b] }), "does not hold"],
  ["a false line beside a true one", oneHead({ by: [a, b, signingAt(a, 5, flip(20))] }), "does not hold"],
  ["a false line under no quorum", oneHead({ by: [signingAt(a, 5, flip(20))] }), "does not hold", policyOf([a], "quorum none")],
  ["the time 0", oneHead({ by: [signingAt(a, 0), b] }), "no valid time"],
  ["a time after the year 9999", oneHead({ by: [a, signingAt(b, 253_402_300_800)] }), "no valid time"],
  ["a head that the log did not sign", { heads: [{ by: [log, a] }, { by: [b] }] }, "head 2: no log key", withLog(log)],
  ["a false signature of the log", oneHead({ by: [signingAt(log, 0, flip(3)), a, b] }), "does not hold", withLog(log)],
  ["a log key of another name", oneHead({ by: [cosigner("x", 1), a, b] }), "no log key", withLog(cosigner("x", 1))],
];

function assertRefused({ verdict, summary, vouching }, words) {
  assert.deepEqual([verdict, vouching], ["failed", null]);
  assert.ok(summary.startsWith("witnesses: ") && summary.includes(words), summary);
}

for (const [noun, isProof] of [["a pack", false], ["a single proof", true]]) {
  test(`${noun} verifies with cosignatures of both types`, async () => {
    for (const plan of [oneHead(), oneHead({ later: 0 }), oneHead({}, { ancestors: blocks("late", 3) })]) {
      const { verdict, summary, vouching } = await verify(forgeCosigned({ ...plan, isProof }), withLog(log));
      assert.equal(verdict, "verified", summary);
      assert.deepEqual({ ...vouching, text: "" }, { by: "witnesses", witnesses: ["a", "bé"], no_later_than: seconds(1000), text: "" });
    }
  });

  test(`${noun} without a cosigned head fails a policy`, async () => assertRefused(await verify(isProof ? forgeProof() : forgePack(), both), "quorum"));

  for (const [name, plan, words] of refusedAlways) {
    test(`${noun} fails with ${name}, with or without a policy`, async () => {
      const file = forgeCosigned({ ...plan, isProof });
      for (const policy of [null, both]) assertRefused(await verify(file, policy), words);
    });
  }

  for (const [name, plan, words, policy = both] of refusedByPolicy) {
    test(`${noun} fails a policy with ${name}`, async () => {
      const file = forgeCosigned({ ...plan, isProof });
      assertRefused(await verify(file, policy), words);
      assert.equal((await verify(file)).vouching.by, "operator");
    });
  }
}

test("another witness cannot stand for the history, and a single proof has no empty list of heads", async () => {
  const proof = forgeCosigned({ ...oneHead(), isProof: true });
  proof.cosigned[0].history = proof.state[0];
  assertRefused(await verify(proof), "another key");
  assert.match((await verify({ ...proof, cosigned: [] })).summary, /"cosigned" is empty/);
});

test("a nested group vouches since the Kth earliest of its members, over all heads", async () => {
  const policy = policyOf([d, c, b, a], "group inner 2 a bé c", "group outer all inner d", "quorum outer");
  const vouchingOf = async (...heads) => (await verify(forgeCosigned({ heads: heads.map((by, later) => ({ by, later })) }), policy)).vouching;
  const { witnesses, no_later_than } = await vouchingOf([signingAt(a, 900), signingAt(c, 100), signingAt(d, 5)], [signingAt(a, 20), signingAt(b, 3000)]);
  assert.deepEqual([witnesses, no_later_than], [["d", "c", "bé", "a"], seconds(100)]);
  assert.deepEqual([await vouchingOf([a, b, c]), await vouchingOf([a, d], [a, d])], [null, null]);
});

test("without a quorum, the operator or the committee vouches as of the block", async () => {
  for (const [powers, by] of [[[1], "operator"], [[5, 2], "operator"], [[2, 1], "committee"], [[1, 1, 1, 1], "committee"]]) {
    const nextCommittee = { ...committee(1), members: powers.map((power) => ({ key: publicKey, power })) };
    const { vouching } = await verify(forgeCosigned(oneHead({}, { nextCommittee })), policyOf([a], "quorum none"));
    assert.deepEqual([vouching.by, vouching.witnesses, vouching.no_later_than], [by, [], at(100)]);
    assert.match(vouching.text, by === "operator" ? /operator alone/ : new RegExp(`committee of ${powers.length} validators`));
  }
});

test("a policy may have CRLF, a byte order mark, UTF-16, tabs, comments and upper case", async () => {
  const text = `\ufeff# ours\r\n\r\n \tWITNESS\ta  ${a.key} https://a.example\r\nwitness c ${c.key}\r\nGroup g ANY a c\r\nQUORUM g`;
  for (const policy of [text, Buffer.from(text), new Blob([text]), Buffer.from(text, "utf16le"), Buffer.from(text, "utf16le").swap16()]) {
    assert.deepEqual((await verify(forgeCosigned(oneHead()), policy)).vouching.witnesses, ["a"]);
  }
});

const wrongPolicies = [
  ["", /no quorum/],
  ["quorum none\nquorum none", /second quorum/],
  ["quorum none # why", /not quorum NAME/],
  ["witnesses\nquorum none", /does not begin/],
  [`quorum a\nwitness a ${a.key}`, /no earlier line/],
  [`witness none ${a.key}\nquorum none`, /cannot be defined/],
  [`witness a ${a.key} url more\nquorum a`, /not witness NAME/],
  [`witness a ${log.key}\nquorum a`, /0x04 or 0x06/],
  [`log ${a.key}\nquorum none`, /0x01/],
  [`witness a x${a.key}\nquorum a`, /ID does not fit/],
  [`witness a ${a.key}AAAA\nquorum a`, /length/],
  [`log ${log.key}\nlog ${cosigner("x", 1, origin).key}\nquorum none`, /same public key/],
  [policyOf([a, cosigner("twin", 4, "a")], "quorum a"), /same public key/],
  [policyOf([a], "group a 1 a", "quorum a"), /defined twice/],
  [policyOf([a], "group g 1 g", "quorum g"), /no earlier line/],
  [policyOf([a], "group g 2 a a", "quorum g"), /member twice/],
  [policyOf([a], "group g 1 a", "group h 1 a", "quorum g"), /member twice/],
  ...["0 a", "2 a", "+1 a", "all", "any"].map((rest) => [policyOf([a], `group g ${rest}`, "quorum g"), /threshold/]),
  [policyOf([a], "group g0 1 a", ...Array.from({ length: 255 }, (_, index) => `group g${index + 1} 1 g${index}`), "quorum a"), /over 256/],
  [`#${" ".repeat(2 ** 20)}\nquorum none`, /over 1 MiB/],
];

test("a wrong policy is an error, and gives no verdict", async () => {
  const pack = forgePack();
  for (const [policy, message] of wrongPolicies) await assert.rejects(verify(pack, policy), { name: "PackError", message });
});

test("an anchor's own policy is applied, and neither a second one nor a misspelt one is taken", async () => {
  const withAnchor = (more, witnessPolicy) => verifyPack(JSON.stringify(forgePack()), { anchor: { ...anchor, ...more }, witnessPolicy });
  assert.equal((await withAnchor({ log_key: log.key })).verdict, "verified");
  assertRefused(await withAnchor({ witness_policy: both }), "quorum");
  for (const given of [[{ witness_policy: both }, "quorum none"], [{ witnessPolicy: both }], [{ witness_policy: "" }], [{ witness_policy: null }]]) {
    await assert.rejects(withAnchor(...given), { name: "PackError" });
  }
});

test("a consistency proof holds for every pair of sizes, and with no hash changed, added or dropped", () => {
  const other = filled("ee");
  for (let size = 1; size <= 18; size++) {
    const leaves = blocks("any", size);
    for (let start = 1; start <= size; start++) {
      const [earlier, later, path] = [{ size: start, root: rootOf(leaves.slice(0, start)) }, { size, root: rootOf(leaves) }, consistencyPath(start, leaves)];
      assert.ok(isConsistent(earlier, later, path));
      assert.ok(!isConsistent({ ...earlier, root: other }, later, path) && !isConsistent(earlier, { ...later, root: other }, path));
      const wrong = [[...path, other], ...path.flatMap((_, index) => [path.with(index, other), path.toSpliced(index, 1)])];
      for (const each of wrong) assert.ok(!isConsistent(earlier, later, each));
    }
  }
});
