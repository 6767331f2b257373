import assert from "node:assert/strict";
import { test } from "node:test";
import { compact } from "../dist/verify/encoding/codec.js";
import { bare, list, oneOf, optional, struct, variants } from "../dist/verify/encoding/composites.js";
import { amount, bool, bytes, did, digest, double, string, u32, u64 } from "../dist/verify/encoding/scalars.js";
import { time } from "../dist/verify/encoding/time.js";
import { Failure } from "../dist/verify/errors.js";
import { parseJson } from "../dist/verify/reading/json.js";
import { StateKey, StateValue } from "../dist/verify/types/state.js";
import { typed } from "./forge/values.js";

const ab = "ab".repeat(32);
const types = {
  u32: [u32, { 258: "02010000" }, ["1.0", "1e0", "-0", "-1", '"1"', "4294967296"]],
  u64: [u64, { 9007199254740991: "ffffffffffff1f00" }, ["9007199254740992"]],
  amount: [amount, { '"01"': "01".padEnd(32, "0") }, ["1", '""', '"+1"', `"${2n ** 128n}"`]],
  double: [double, { "-0.0": "0000000000000000", "1e0": "000000000000f03f" }, ["1.1", "-0.1", '"1"']],
  bool: [bool, { true: "01" }, ["1", "null"]],
  bytes: [bytes, { '"0xAb"': "04ab", '""': "00" }, ['"a"', '"zz"', "[]"]],
  digest: [digest, { [`"${ab}"`]: ab }, ['"ab"']],
  string: [string, { '"\\u00e9\\\\"': "0cc3a95c", '"\\""': "0422" }, ['"\\ud800"', "1"]],
  did: [did, { [`"did:tenzro:human:${ab.toUpperCase()}"`]: `03${ab}` }, [`"did:tenzro:other:${ab}"`, `"did:tenzro:agent:${ab}\\n"`]],
  time: [
    time,
    { '"1970-01-01T01:00:00.001000+01:00"': "0100000000000000" },
    ["2026-02-30T00:00:00Z", "2026-01-01T24:00:00Z", "2026-01-01T00:00:00.0001Z", "2026-01-01T00:00:00", "1969-12-31T23:59:59Z"].map((text) => `"${text}"`),
  ],
  list: [list(bool), { "[true, false]": "080100" }, ["{}", "[".repeat(100_000) + "]".repeat(100_000)]],
  struct: [
    struct({ a: optional(bool), b: bool }),
    { '{"b": true, "\\u0061": null}': "0001" },
    ['{"b": true}', '{"a": null, "b": true, "constructor": 1}', '{"a": null, "b": true, "\\u0062": true}', "[null, true]"],
  ],
  oneOf: [oneOf("a", "b"), { '"b"': "01" }, ['"c"', '{"a": null}']],
  variants: [
    variants({ a: bare, b: optional(bool) }),
    { '"a"': "00", '{"b": null}': "0100" },
    ['{"a": null}', '"b"', "{}", '{"b": null, "a": null}', '{"toString": 1}'],
  ],
};

for (const [name, [codec, encodings, refused]] of Object.entries(types)) {
  test(`${name} is read strictly`, () => {
    for (const [text, scale] of Object.entries(encodings)) assert.equal(codec.write(codec.read(parseJson(text))), scale);
    for (const text of refused) assert.throws(() => codec.read(parseJson(text)), Failure, text.slice(0, 80));
  });
}

test("lengths are compact", () => {
  assert.deepEqual([63, 64, 16383, 16384].map(compact), ["fc", "0101", "fdff", "02000100"]);
});

test("a root with keys is the byte 130, the root and its keys, and its keys are never empty", () => {
  const [root, point] = [{ passkeys: [], revoked: null }, "04".repeat(65)];
  const written = (more) => StateValue.write(typed(StateValue, { root: { ...root, ...more } }));
  assert.equal(written(), "120000");
  assert.equal(written({ keys: [{ key: { p256: point }, added: 5 }] }), `128200000400${point}050000000000000000`);
  for (const keys of [[], null]) assert.throws(() => written({ keys }));
  assert.equal(StateKey.write(typed(StateKey, { history: {} })), "22");
});
