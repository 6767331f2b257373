import { generateKeyPairSync, sign } from "node:crypto";
import { p256 } from "@noble/curves/nist.js";
import { digestOf, hash, textToHex } from "../../dist/verify/encoding/hashes.js";
import { MachineKey, Passkey } from "../../dist/verify/types/keys.js";
import { bytes, filled, hex, typed } from "./values.js";

const secret = bytes(filled("02"));
const point = hex(p256.getPublicKey(secret, false));

export const machineKey = { p256: point };
export const machine = `did:tenzro:machine:${digestOf("machine-key", MachineKey, typed(MachineKey, machineKey))}`;
export const passkey = { rp_id: "example.org", credential_id: "01", key: point };
export const person = `did:tenzro:human:${digestOf("passkey", Passkey, passkey)}`;

export function signAsMachine(statement) {
  return { machine: { key: machineKey, signature: hex(p256.sign(bytes(statement), secret)) } };
}

export function signAsPerson(statement, { client, key, flags = "05", counter = "00000000", site, respell = (text) => text } = {}) {
  const used = { ...passkey, ...key };
  const challenge = Buffer.from(statement, "hex").toString("base64url");
  const client_data_json = textToHex(respell(JSON.stringify({ type: "webauthn.get", challenge, origin: `https://${used.rp_id}`, ...client })));
  const authenticator_data = hash(textToHex(site ?? used.rp_id)) + flags + counter;
  const signature = hex(p256.sign(bytes(authenticator_data + hash(client_data_json)), secret, { format: "der" }));
  return { passkey: { passkey: used, assertion: { authenticator_data, client_data_json, signature } } };
}

/** The same from an authenticator that has only RS256. */
export function signWithRsa(statement, { bits = 2048, digest = "sha256", padding } = {}) {
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: bits });
  const key = "20" + Buffer.from(publicKey.export({ format: "jwk" }).n, "base64url").toString("hex").padStart(512, "0");
  const signed = signAsPerson(statement, { key: { key } });
  const { assertion } = signed.passkey;
  const message = bytes(assertion.authenticator_data + hash(assertion.client_data_json));
  assertion.signature = hex(sign(digest, message, { key: privateKey, padding })).padStart(512, "0");
  return signed;
}
