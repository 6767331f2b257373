import { ed25519 } from "@noble/curves/ed25519.js";
import { ml_dsa65 } from "@noble/post-quantum/ml-dsa.js";
import { parseJson } from "../../dist/verify/reading/json.js";

export const hex = (bytes) => Buffer.from(bytes).toString("hex");
export const bytes = (text) => Uint8Array.from(Buffer.from(text, "hex"));
export const filled = (byte) => byte.repeat(32);
export const typed = (codec, value) => codec.read(parseJson(JSON.stringify(value)));
export const at = (seconds) => new Date(Date.UTC(2026, 0, 1) + seconds * 1000).toISOString();

const secret = bytes(filled("01"));
const postQuantum = ml_dsa65.keygen(secret);

export const publicKey = { ed25519: hex(ed25519.getPublicKey(secret)), ml_dsa_65: hex(postQuantum.publicKey) };

export function sign(message, scheme) {
  const classical = { ed25519: hex(ed25519.sign(bytes(message), secret)) };
  return scheme === "hybrid" ? { ...classical, ml_dsa_65: hex(ml_dsa65.sign(bytes(message), postQuantum.secretKey)) } : classical;
}
