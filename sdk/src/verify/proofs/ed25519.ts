import { ed25519 } from "@noble/curves/ed25519.js";
import { bytesToNumberLE, equalBytes } from "@noble/curves/utils.js";
import { sha512 } from "@noble/hashes/sha2.js";
import { concatBytes } from "@noble/hashes/utils.js";

const { Point } = ed25519;
const groupOrder = Point.Fn.ORDER;

function decodePoint(bytes: Uint8Array) {
  try {
    return Point.fromBytes(bytes);
  } catch {
    return null;
  }
}

/** The library's own verification multiplies by the cofactor, and so accepts signatures that the format refuses. */
export function ed25519Holds(signature: Uint8Array, message: Uint8Array, publicKey: Uint8Array): boolean {
  const commitment = signature.subarray(0, 32);
  const response = bytesToNumberLE(signature.subarray(32));
  const key = decodePoint(publicKey);
  if (response >= groupOrder || key === null || key.isSmallOrder()) return false;
  const challenge = bytesToNumberLE(sha512(concatBytes(commitment, publicKey, message))) % groupOrder;
  const expected = Point.BASE.multiplyUnsafe(response).subtract(key.multiplyUnsafe(challenge));
  return !expected.isSmallOrder() && equalBytes(expected.toBytes(), commitment);
}
