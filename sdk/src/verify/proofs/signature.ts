import { hexToBytes } from "@noble/hashes/utils.js";
import { ml_dsa65 } from "@noble/post-quantum/ml-dsa.js";
import { ensure } from "../errors.js";
import type { PublicKey, Scheme, Signature } from "../types/keys.js";
import { ed25519Holds } from "./ed25519.js";

export function mlDsaHolds(signature: Uint8Array, message: Uint8Array, key: Uint8Array): boolean {
  const { lengths } = ml_dsa65;
  return signature.length === lengths.signature && key.length === lengths.publicKey && ml_dsa65.verify(signature, message, key);
}

export function checkSignature(signature: Signature, statement: string, key: PublicKey, scheme: Scheme): void {
  const message = hexToBytes(statement);
  ensure((signature.ml_dsa_65 !== null) === (scheme === "hybrid"), `the signature does not have the legs of a ${scheme} one`);
  ensure(ed25519Holds(hexToBytes(signature.ed25519), message, hexToBytes(key.ed25519)), "the Ed25519 signature does not hold");
  if (signature.ml_dsa_65 === null) return;
  ensure(mlDsaHolds(hexToBytes(signature.ml_dsa_65), message, hexToBytes(key.ml_dsa_65)), "the ML-DSA-65 signature does not hold");
}
