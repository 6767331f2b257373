import assert from "node:assert/strict";
import { test } from "node:test";
import { PackError, verifyPack } from "../dist/index.js";
import { JsonStream } from "../dist/verify/reading/json-stream.js";
import { anchor, forgePack } from "./forge/pack.js";

const pack = forgePack({ terms: { name: 'é😀 \\"]}' } });
const text = JSON.stringify(pack);
const withMembers = (members) => JSON.stringify({ ...pack, ...members });
const hex = (digits) => Buffer.from(digits, "hex");

function block(content, { isLast = true, type = 0, size = content.length } = {}) {
  const header = Buffer.alloc(3);
  header.writeUIntLE(size * 8 + type * 2 + Number(isLast), 0, 3);
  return Buffer.concat([header, Buffer.from(content)]);
}

const frame = (blocks, header = "0038") => Buffer.concat([hex(`28b52ffd${header}`), ...blocks]);
const whole = frame([block(Buffer.from(text))]);
const spaces = block(" ", { isLast: false, type: 1, size: 100_000 });

const spellings = {
  "members in reverse": JSON.stringify(Object.fromEntries(Object.entries(pack).reverse())),
  "white space": ` ${JSON.stringify(pack, null, "\t").replaceAll("\n", "\r\n")}\n`,
  "UTF-8 with a mark": Buffer.from(`\ufeff${text}`),
  "UTF-16, little-endian": Buffer.from(`\ufeff${text}`, "utf16le"),
  "UTF-16, big-endian": Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
  "a Blob of several chunks": new Blob([" ".repeat(256 * 1024 - 9000), text]),
  "several Zstandard frames": new Blob([frame([block("{")]), hex("502a4d180100000000"), frame([spaces, block(Buffer.from(text.slice(1)), { isLast: false }), block("")])]),
};

for (const [name, input] of Object.entries(spellings)) {
  test(`verifies with ${name}`, async () => assert.equal((await verifyPack(input, { anchor })).verdict, "verified"));
}

const errors = [
  ["not one JSON object", ["", "[]", `${text}{}`, text.slice(0, -1), `${text.slice(0, -1)},}`, `${text.slice(0, -2)},]}`, `\ufeff\ufeff${text}`, "{1:1}"]],
  ["not one JSON object", [withMembers({ anchor: null }).replace('"seq":2', '"seq":02')]],
  ["format is not", ["{}", withMembers({ format: "tenzro-checkpoint" }), text.replace("{", '{"format":"other",')]],
  ["version is not 1 or 2", [withMembers({ version: 3 }), withMembers({ version: undefined }), text.replace('"version":1', '"version":1.0')]],
  ["log is not a list", [withMembers({ log: {} }), withMembers({ log: undefined })]],
  ["over 256 KiB", [withMembers({ log: ["x".repeat(256 * 1024)] }), withMembers({ log: ["x".repeat(1024 * 1024)] })]],
  ["over 64 MiB", [`{"a":"${" ".repeat(65 << 20)}"}`]],
  ["over 100 times its size", [frame([block('{"a":"', { isLast: false }), ...Array(700).fill(spaces), block('"}')])]],
  ["too many members", [`{${'"a":1,'.repeat(1001)}"a":1}`]],
  ["not Unicode", [text.replace("é", "\ud800")]],
  ["not text", [Buffer.concat([Buffer.from(text), hex("c3")])]],
  ["cut short", [whole.subarray(0, -1)]],
  ["other data follows", [Buffer.concat([whole, hex("00000000")])]],
  ["dictionary", [frame([block("{}")], "013801")]],
  ["window", [frame([block("{}")], "0090")]],
  ["too large", [frame([block(Buffer.from(text))], "0000")]],
  ["malformed", [frame([block("{}", { type: 3 })])]],
  ["another size", [frame([block("{}")], "2003")]],
];

for (const [reason, inputs] of errors) {
  test(`is an error: ${reason}`, async () => {
    for (const input of inputs) {
      await assert.rejects(verifyPack(input, { anchor }), (error) => error instanceof PackError && error.message.includes(reason));
    }
  });
}

test("a repeated or unknown member fails, at any depth", async () => {
  for (const input of [
    text.replace("{", '{"log":[],'),
    text.replace("{", '{"version":1,'),
    text.replace("{", '{"__proto__":1,'),
    text.replace('"from":null', '"from":null,"from":null'),
    text.replace('"seq":2', '"s\\u0065q":1,"seq":2'),
  ]) {
    const { verdict, summary } = await verifyPack(input, { anchor });
    assert.equal(verdict, "failed");
    assert.match(summary, /repeated|unknown/);
  }
});

test("a checkpoint that is no checkpoint is an error", async () => {
  await assert.rejects(verifyPack(text, { anchor, checkpoints: ["{}"] }), /checkpoint 1/);
});

test("values are found wherever the chunks end", async () => {
  const values = ['{"a\\\\":["\\"}",{}]}', '"\\\\\\""', "-1.5e3", "null"];
  async function* characters() {
    for (const character of `${values.join(" , ")} ,`) yield* [character, ""];
  }
  const stream = new JsonStream(characters());
  for (const value of values) {
    assert.equal(await stream.value(100, "too long"), value);
    await stream.expect(",");
  }
});
