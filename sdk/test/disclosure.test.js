import assert from "node:assert/strict";
import { test } from "node:test";
import { PackError, verifyPack } from "../dist/index.js";
import { hashText } from "../dist/verify/encoding/hashes.js";
import { forgeDisclosure, secretCall, texts } from "./forge/disclosure.js";
import { saltOf } from "./forge/hiding.js";
import { anchor, forgePack, report } from "./forge/pack.js";
import { at, filled } from "./forge/values.js";

const other = filled("ee");
const plan = { version: 2, entries: [secretCall, secretCall, { ...secretCall, version: 1 }] };
const [first, second, formatOne] = forgePack(plan).log.slice(1).map(({ entry }) => entry);
const text = JSON.stringify(forgeDisclosure(second));

const verifyFiles = (disclosures, pack = forgePack(plan)) => verifyPack(JSON.stringify(pack), { anchor, disclosures });

function verify({ entry = second, change, changePack, ...changes }) {
  const [pack, disclosure] = [forgePack({ ...plan, ...changes }), forgeDisclosure(entry)];
  change?.(disclosure.calls[0], disclosure);
  changePack?.(pack);
  return verifyFiles([JSON.stringify(disclosure)], pack);
}

test("the report has the calls of all disclosures in order, in any form of file", async () => {
  const files = [forgeDisclosure(formatOne, first), forgeDisclosure(second), forgeDisclosure(first)];
  files[2].calls[0].parts.notice.text = null;
  const [plain, blob, wide] = files.map((file) => JSON.stringify(file));
  const result = await verifyFiles([plain, new Blob([blob]), Buffer.from(`\ufeff${wide}`, "utf16le")]);
  assert.equal(result.verdict, "verified", result.summary);
  assert.deepEqual(result.disclosed, files.flatMap(({ calls }) => calls));
});

test("an incomplete pack still bears out a disclosure of a proven entry", async () => {
  const result = await verify({ changePack: ({ log }) => (log[1] = { withheld: first.hash }) });
  assert.deepEqual([result.verdict, result.disclosed.length], ["incomplete", 1]);
});

test("the parts of a report and of a context can be disclosed", async () => {
  const pack = forgePack({ version: 2, entries: [{ event: { violation: { model: report } }, context: { client: "editor" }, hidden: ["result", "client"] }] });
  const disclosure = forgeDisclosure(pack.log[1].entry);
  disclosure.calls[0].parts = {
    result: { salt: saltOf("result"), digest: report.output_hash, text: null },
    client: { salt: saltOf("client"), digest: hashText('"editor"'), text: '"editor"' },
  };
  assert.deepEqual((await verifyFiles([JSON.stringify(disclosure)], pack)).disclosed, disclosure.calls);
});

const shown = (members, entry) => ({ entry, change: ({ parts }) => Object.assign(parts.arguments, members) });

const refusals = [
  ["has no calls", { change: (_, file) => (file.calls = []) }],
  ["no part is disclosed", { change: (call) => (call.parts = {}) }],
  ["is there twice", { change: (call, file) => file.calls.push(call) }],
  ['"log" is unknown', { change: (_, file) => (file.log = {}) }],
  ['"token" is unknown', { change: ({ parts }) => (parts.token = parts.arguments) }],
  ['"text" is missing', shown({ text: undefined })],
  ["not a string of Unicode", shown({ text: "\ud800" })],
  ["not among the proven entries", { change: (call) => (call.seq = 3) }],
  ["not among the proven entries", { change: (call) => (call.session = other) }],
  ["not among the proven entries", { scope: { from: at(2) } }],
  ["not among the proven entries", { scope: { to: at(0) }, outlines: [1] }],
  ["not among the proven entries", { changePack: ({ log }) => (log[2] = { withheld: second.hash }) }],
  ["not among the proven entries", { changePack: ({ log }) => log.pop() }],
  ["another hash", { change: (call) => (call.hash = first.hash) }],
  ["no such part", { change: ({ parts }) => (parts.result = parts.arguments) }],
  ["no such part", { entry: formatOne, change: ({ parts }) => (parts.person = parts.arguments) }],
  ["do not give the entry's commitment", shown({ salt: saltOf("notice") })],
  ["do not give the entry's commitment", shown({ digest: hashText("{}"), text: "{}" })],
  ["do not give the entry's commitment", shown({ salt: null, digest: second.commitments.arguments, text: null })],
  ["format 1 has none", shown({ salt: saltOf("arguments") }, formatOne)],
  ["digest is not the entry's", shown({ digest: hashText("{}"), text: "{}" }, formatOne)],
  ["text does not have its digest", shown({ text: `${texts.arguments} ` })],
  ["text does not have its digest", shown({ text: "" }, formatOne)],
];

for (const [reason, changes] of refusals) {
  test(`a disclosure fails: ${reason}`, async () => {
    const { verdict, summary, disclosed } = await verify(changes);
    assert.deepEqual([verdict, disclosed], ["failed", []]);
    assert.ok(summary.startsWith("disclosure 1: ") && summary.includes(reason), summary);
  });
}

test("a repeated member fails, also in a later disclosure", async () => {
  for (const start of ['{"version":2,', '{"calls":[],']) {
    assert.match((await verifyFiles([text, text.replace("{", start)])).summary, /^disclosure 2: .* is repeated/);
  }
});

const errors = [
  ["not one JSON object", ["", "[]", text.slice(0, -1)]],
  ["format is not tenzro-disclosure", ["{}", JSON.stringify(forgePack())]],
  ["version is not 2", ["1", "3", "2.0"].map((version) => text.replace('"version":2', `"version":${version}`))],
  ["is compressed", [Buffer.from("28b52ffd00381100007b7d", "hex")]],
  ["over 64 MiB", [Buffer.alloc((64 << 20) + 1, " ")]],
];

for (const [reason, files] of errors) {
  test(`a disclosure is an error: ${reason}`, async () => {
    for (const file of files) {
      await assert.rejects(verifyFiles([text, file]), (error) => error instanceof PackError && error.message.startsWith("disclosure 2: ") && error.message.includes(reason));
    }
  });
}

test("a disclosure in place of a pack is named", async () => {
  await assert.rejects(verifyPack(text, { anchor }), /is a disclosure; give it beside its pack/);
});
