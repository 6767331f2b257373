import assert from "node:assert/strict";
import { constants } from "node:crypto";
import { test } from "node:test";
import { ed25519, ED25519_TORSION_SUBGROUP } from "@noble/curves/ed25519.js";
import { p256 } from "@noble/curves/nist.js";
import { bytesToNumberLE, numberToBytesLE } from "@noble/curves/utils.js";
import { sha512 } from "@noble/hashes/sha2.js";
import { ed25519Holds } from "../dist/verify/proofs/ed25519.js";
import { rootSignatureHolds } from "../dist/verify/proofs/root-signature.js";
import { RootSignature } from "../dist/verify/types/keys.js";
import { signAsMachine, signAsPerson, signWithRsa } from "./forge/roots.js";
import { bytes, filled, typed } from "./forge/values.js";

const { BASE, ZERO, Fn } = ed25519.Point;
const torsion = ED25519_TORSION_SUBGROUP.map((text) => ed25519.Point.fromHex(text)).find((point) => !point.double().double().is0());

function craft({ secret = 5n, nonce = 7n, keyTorsion = ZERO, nonceTorsion = ZERO, extra = 0n, message = Uint8Array.of(1) }) {
  const key = BASE.multiplyUnsafe(secret).add(keyTorsion).toBytes();
  const commitment = BASE.multiplyUnsafe(nonce).add(nonceTorsion).toBytes();
  const challenge = Fn.create(bytesToNumberLE(sha512(Buffer.concat([commitment, key, message]))));
  const signature = Buffer.concat([commitment, numberToBytesLE(Fn.create(nonce + challenge * secret) + extra, 32)]);
  return { challenge, holds: ed25519Holds(signature, message, key), holdsWithCofactor: ed25519.verify(signature, message, key, { zip215: true }) };
}

test("Ed25519 takes an honest signature, and not with the group order added to S", () => {
  assert.ok(craft({}).holds);
  assert.ok(!craft({ extra: Fn.ORDER }).holds);
});

for (const [name, plan] of Object.entries({
  "a key of small order": { secret: 0n },
  "an R of small order": { nonce: 0n },
  "an R that holds only with the cofactor": { nonceTorsion: torsion },
})) {
  test(`Ed25519 refuses ${name}`, () => {
    const { holds, holdsWithCofactor } = craft(plan);
    assert.deepEqual([holds, holdsWithCofactor], [false, true]);
  });
}

test("Ed25519 takes a key of mixed order exactly where the equation holds without the cofactor", () => {
  const results = Array.from({ length: 32 }, (_, byte) => craft({ keyTorsion: torsion, message: Uint8Array.of(byte) }));
  for (const { holds, challenge } of results) assert.equal(holds, challenge % 8n === 0n);
  assert.ok(results.some(({ holds }) => holds));
});

test("Ed25519 refuses a key that is no point", () => {
  assert.ok(!ed25519Holds(new Uint8Array(64), new Uint8Array(), numberToBytesLE(2n, 32)));
});

const statement = filled("fb");
const holds = (signature) => rootSignatureHolds(typed(RootSignature, signature), statement);

test("a machine's signature holds with either sign of s", () => {
  const signature = signAsMachine(statement);
  assert.ok(holds(signature));
  const { r, s } = p256.Signature.fromBytes(bytes(signature.machine.signature));
  signature.machine.signature = new p256.Signature(r, p256.Point.Fn.ORDER - s).toHex();
  assert.ok(holds(signature));
});

test("a passkey's assertion holds from its own site", () => {
  for (const plan of [
    {},
    { client: { origin: "https://example.org:8443", crossOrigin: false, other: 1 } },
    { key: { rp_id: "localhost" }, client: { origin: "http://localhost:80" } },
  ]) {
    assert.ok(holds(signAsPerson(statement, plan)), JSON.stringify(plan));
  }
});

test("a passkey's assertion does not hold with any rule broken", () => {
  for (const plan of [
    { client: { type: "webauthn.create" } },
    { client: { challenge: Buffer.from(statement, "hex").toString("base64") } },
    { client: { crossOrigin: true } },
    { client: { origin: "http://example.org" } },
    { client: { origin: "http://localhost" } },
    { client: { origin: "https://example.org.example.com" } },
    { client: { padding: "x".repeat(1024) } },
    { respell: (text) => text.replace("{", '{"type":"other",') },
    { flags: "01" },
    { flags: "04" },
    { counter: "000000" },
    { counter: "00".repeat(992) },
    { site: "example.com" },
    { key: { rp_id: "Example.org" } },
    { key: { credential_id: "" } },
    { key: { credential_id: "00".repeat(1025) } },
    { key: { key: "04".repeat(65) } },
  ]) {
    assert.ok(!holds(signAsPerson(statement, plan)), JSON.stringify(plan));
  }
  const signature = signAsPerson(statement);
  signature.passkey.assertion.signature += "00";
  assert.ok(!holds(signature));
});

test("an RSA passkey's assertion holds only as RS256, under a whole modulus", () => {
  const good = signWithRsa(statement);
  assert.ok(holds(good));
  for (const plan of [{ digest: "sha384" }, { padding: constants.RSA_PKCS1_PSS_PADDING }, { bits: 1024 }]) {
    assert.ok(!holds(signWithRsa(statement, plan)), JSON.stringify(plan));
  }
  const changed = (change) => ({ passkey: { ...good.passkey, assertion: { ...good.passkey.assertion, ...change } } });
  assert.ok(!holds(changed({ signature: "00" + good.passkey.assertion.signature })));
  assert.ok(!holds(changed({ authenticator_data: good.passkey.assertion.authenticator_data + "00" })));
});
