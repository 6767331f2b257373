import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { PackError, verifyPack, verifyPackage } from "../dist/index.js";
import { canonical } from "../dist/verify/package/canonical.js";
import { parseJson } from "../dist/verify/reading/json.js";
import { anchor, forgePack } from "./forge/pack.js";
import { fingerprint, forgeChain, forgePackage, forgeRecord, key, stranger } from "./forge/package.js";
import { filled } from "./forge/values.js";

const good = forgePackage();
const text = JSON.stringify(good);
const withSignature = (members) => ({ ...good, signature: { ...good.signature, ...members } });
const withRecord = (members, lines) => forgePackage({ records: [forgeRecord(members, lines)] });
const without = (records, index) => forgePackage({ records: records.toSpliced(index, 1) });
const verify = (file, options = { fingerprint }) => verifyPackage(file.constructor === Object ? JSON.stringify(file) : file, options);

async function assertFails(file, names, options) {
  const { verdict, checks } = await verify(file, options);
  const failed = checks.filter(({ status }) => status === "fail").map(({ name }) => name);
  assert.deepEqual([verdict, failed], [names.length === 0 ? "verified" : "failed", names]);
}
const assertVerifies = (file, options) => assertFails(file, [], options);

test("a good package passes the checks in their order, and says what it rests on", async () => {
  const { checks, summary, ...rest } = await verify(good, { publicKey: key, expectHash: good.signature.package_hash });
  assert.deepEqual(rest, { verdict: "verified", records: 5, package_hash: good.signature.package_hash });
  const passed = ["format", "signer", "signature", "expected-hash", "record-hashes", "chain-links", "merkle-root"].map((name) => [name, "pass"]);
  assert.deepEqual(checks.map(({ name, status }) => [name, status]), [...passed, ["timestamp", "info"]]);
  assert.match(summary, /operator's key, while a pack rests on the chain/);
});

const mixedLinks = forgeChain("aba");
mixedLinks.push(forgeRecord({ sequence_id: "b", prev_chain_hash: mixedLinks[2].chain_hash }));
const spareBits = good.signature.value.replace(/.(?===$)/, (last) => String.fromCharCode(last.charCodeAt(0) + 1));

for (const [name, what, file, options] of [
  ["format", "a wrong count", forgePackage({ record_count: 4 })],
  ["signer", "another key", forgePackage({}, stranger)],
  ["signer", "another key under the pinned fingerprint", withSignature({ ...forgePackage({}, stranger).signature, public_key_fingerprint: fingerprint })],
  ["signer", "a wrong stated fingerprint", withSignature({ public_key_fingerprint: `sha256:${filled("00")}` })],
  ["signature", "a changed purpose", { ...good, purpose: "other" }],
  ["signature", "an added member", text.replace("{", '{"__proto__":1,')],
  ["signature", "a member added to a record", text.replace('"action"', '"signature":1,"action"')],
  ["signature", "another package's signature", withSignature({ value: forgePackage({ purpose: "other" }).signature.value })],
  ["signature", "a wrong stated hash", withSignature({ package_hash: `sha256:${filled("00")}` })],
  ["signature", "another algorithm", withSignature({ algorithm: "ed448" })],
  ["signature", "base64 without padding", withSignature({ value: good.signature.value.slice(0, -2) })],
  ["signature", "base64 with spare bits", withSignature({ value: spareBits })],
  ["expected-hash", "another package", good, { fingerprint, expectHash: filled("00") }],
  ["record-hashes", "a changed record", withRecord({ action: "files/write" }, { action: "files/read" })],
  ["record-hashes", "a line feed in a value", withRecord({ action: "read\ninput_hash:" })],
  ["chain-links", "a gap in a sequence", without(forgeChain("abaab"), 2)],
  ["chain-links", "a gap in one row", without(forgeChain("ababa", { inOneRow: true }), 2)],
  ["chain-links", "swapped records", forgePackage({ records: forgeChain("aa").reverse() })],
  ["chain-links", "a repeated last record", forgePackage({ records: [...good.records, good.records[4]], merkle_root: good.merkle_root })],
  ["chain-links", "a mix of the two ways to link", forgePackage({ records: mixedLinks })],
  ["merkle-root", "a wrong root", forgePackage({ merkle_root: filled("00") })],
  ["chain-intact", "a break that the node found", forgePackage({ chain_intact: false })],
]) {
  test(`${what} fails ${name} alone`, () => assertFails(file, [name], options));
}

test("a key of small order signs nothing, even if it is pinned", async () => {
  const neutral = Buffer.from("01".padEnd(64, "0"), "hex");
  const public_key_fingerprint = `sha256:${createHash("sha256").update(neutral).digest("hex")}`;
  const value = Buffer.concat([neutral, Buffer.alloc(32)]).toString("base64");
  await assertFails(withSignature({ public_key: neutral.toString("base64"), public_key_fingerprint, value }), ["signature"], { publicKey: neutral });
});

for (const [what, file] of Object.entries({
  "a missing member": forgePackage({ purpose: undefined }),
  "a missing member of a record": withRecord({ model_id: undefined }),
  "a repeated member": text.replace("{", '{"purpose":"other",'),
  "a repeated member deep inside": text.replace('"agent_role"', '"agent\\u005frole":"admin","agent_role"'),
  "a wrong type": forgePackage({ chain_intact: "false" }),
  "a context that is no object": withRecord({ context_summary: null }),
  "half a surrogate pair": forgePackage({ note: "\ud800" }),
  "a number that no double holds": JSON.stringify(forgePackage({ note: null })).replace('"note":null', '"note":1e999'),
  "30 February": withRecord({ created_at: "2026-02-30T00:00:00.000000Z" }),
  "a time with no offset": withRecord({ created_at: "2026-01-01T00:00:00" }),
  "an unknown member of the signature": withSignature({ signer: "a regulator" }),
  "an unknown member of the timestamp": { ...good, timestamp_proof: { type: "rfc3161", token: "AA==", time: "2020" } },
})) {
  test(`${what} fails format, and nothing else is checked`, async () => {
    const { verdict, checks } = await verify(file);
    assert.deepEqual([verdict, checks.map(({ name }) => name)], ["failed", ["format"]]);
  });
}

const pretty = JSON.stringify(good, null, 2);
for (const [what, file] of Object.entries({
  "a file with indents, CRLF and a byte order mark": Buffer.from(`\ufeff${pretty.replaceAll("\n", "\r\n")}\r\n`),
  "a file in UTF-16": new Blob([Buffer.from(`\ufeff${pretty}`, "utf16le")]),
  "another order of members": JSON.stringify(good, (_, each) => (each?.constructor === Object ? Object.fromEntries(Object.entries(each).reverse()) : each)),
  "other escapes": text.replaceAll("é", "\\u00E9").replaceAll("files/", "files\\/"),
  "a package of no records": forgePackage({ records: [] }),
  "a sequence that began earlier": without(forgeChain("aaa"), 0),
  "a package chained in one row": forgePackage({ records: forgeChain("abab", { inOneRow: true }) }),
  "a signed unknown member": forgePackage({ note: [1.5, {}] }),
  "null for empty, and no confidence": withRecord({ prev_chain_hash: null, model_id: null, confidence: undefined }),
  "no algorithm and no timestamp": { ...withSignature({ algorithm: undefined }), timestamp_proof: undefined },
  "the algorithm in another case": withSignature({ algorithm: "Ed25519" }),
})) {
  test(`${what} verifies`, () => assertVerifies(file));
}

test("a timestamp token is never said to hold", async () => {
  const { status, detail } = (await verify({ ...good, timestamp_proof: { type: "rfc3161", token: "AA==" } })).checks.at(-1);
  assert.equal(status, "info");
  assert.match(detail, /not checked here; tenzro-verify checks/);
});

test("a confidence has the decimals that C gives it", async () => {
  const lines = [[0.005, "0.01"], [0.015, "0.01"], [0.125, "0.12"], [0.375, "0.38"], [0.625, "0.62"], [0.875, "0.88"], [1, "1.00"], [-0.001, "-0.00"]];
  for (const [confidence, line] of lines) await assertVerifies(withRecord({ confidence }, { confidence: line }));
});

test("a time is hashed in UTC, to the microsecond", async () => {
  for (const [created_at, line] of [
    ["2026-01-01T00:30:00+01:00", "2025-12-31T23:30:00.000000Z"],
    ["2026-01-01t00:00:00.1234569z", "2026-01-01T00:00:00.123456Z"],
    ["2016-12-31T23:59:60.5Z", "2016-12-31T23:59:60.500000Z"],
  ]) {
    await assertVerifies(withRecord({ created_at }, { created_at: line }));
  }
});

test("the canonical form sorts by UTF-16, and keeps the digits of a large integer", () => {
  const given = '{"\\ufb33":[1.0,-0,1E21,0.00000010],"😀":-9007199254740993,"9":"\\u001F\\u2028","10":null}';
  assert.equal(canonical(parseJson(given)), '{"10":null,"9":"\\u001f\u2028","😀":-9007199254740993,"\ufb33":[1,0,1e+21,1e-7]}');
});

test("a key is pinned in any of its forms", async () => {
  const texts = [`${key.toString("base64")}\n`, `\ufeff${key.toString("hex").toUpperCase()}\r\n`];
  for (const publicKey of [key, new Blob([key]), ...texts, ...texts.map((each) => Buffer.from(each))]) await assertVerifies(good, { publicKey });
  for (const each of [fingerprint.toUpperCase(), fingerprint.slice(7)]) await assertVerifies(good, { fingerprint: each });
});

test("a report does not offer a stranger's fingerprint for pinning", async () => {
  const forged = forgePackage({}, stranger);
  assert.ok(!JSON.stringify(await verify(forged)).includes(forged.signature.public_key_fingerprint.slice(7)));
});

test("no pinned key, or a wrong option, is an error", async () => {
  for (const options of [
    undefined,
    {},
    { fingerprint: "" },
    { fingerprint: fingerprint.slice(0, -2) },
    { publicKey: key.subarray(1) },
    { publicKey: text },
    { publicKey: key, fingerprint },
    { fingerprint, expectHash: "" },
    { fingerprint, expectedHash: filled("00") },
  ]) {
    await assert.rejects(verifyPackage(text, options), PackError);
  }
});

test("a file that is no package of version 2 is an error", async () => {
  const versions = [1, 3, "2", 2.5, undefined].map((version) => forgePackage({ version }));
  for (const file of ["", "null", `[${text}]`, text + text, text.padEnd(64 * 1024 * 1024), forgePackage({ package_id: undefined }), ...versions]) {
    await assert.rejects(verify(file), PackError);
  }
});

test("a pack and a package that are mixed up are named", async () => {
  await assert.rejects(verify(forgePack({})), /is a pack, which needs the chain's anchor/);
  await assert.rejects(verifyPack(text, { anchor }), /is a signed package, which needs the operator's public key/);
});
