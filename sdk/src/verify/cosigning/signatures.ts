import { bytesToHex, hexToBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { ml_dsa44 } from "@noble/post-quantum/ml-dsa.js";
import { textToHex } from "../encoding/hashes.js";
import { ensure, quoted } from "../errors.js";
import { ed25519Holds } from "../proofs/ed25519.js";
import type { NoteKey } from "./key.js";
import type { SignatureLine, SignedHead } from "./signed-head.js";

const timeBytes = 8;
const latestSeconds = 253_402_300_799;

function bigEndian(value: number, length: number): string {
  return value.toString(16).padStart(2 * length, "0");
}

function withLength(text: string): string {
  return bigEndian(utf8ToBytes(text).length, 1) + textToHex(text);
}

function textIsSigned(signature: Uint8Array, text: string, key: NoteKey): boolean {
  return signature.length === 64 && ed25519Holds(signature, utf8ToBytes(text), hexToBytes(key.publicKey));
}

function subtreeIsSigned(signature: Uint8Array, seconds: number, { origin, size, root }: SignedHead, key: NoteKey): boolean {
  const parts = [textToHex("subtree/v1\n\0"), withLength(key.name), bigEndian(seconds, 8), withLength(origin), bigEndian(0, 8), bigEndian(size, 8), root];
  return signature.length === ml_dsa44.lengths.signature && ml_dsa44.verify(signature, hexToBytes(parts.join("")), hexToBytes(key.publicKey));
}

export function checkLogSignature(head: SignedHead, line: SignatureLine, key: NoteKey): void {
  ensure(textIsSigned(line.signature, head.body, key), `the signature of the log ${quoted(key.name)} does not hold`);
}

/** Returns the end of the second that was signed, in milliseconds. */
export function checkCosignature(head: SignedHead, line: SignatureLine, key: NoteKey): number {
  const seconds = parseInt(bytesToHex(line.signature.subarray(0, timeBytes)), 16);
  const signature = line.signature.subarray(timeBytes);
  ensure(seconds >= 1 && seconds <= latestSeconds, `the cosignature of ${quoted(key.name)} has no valid time`);
  const holds =
    key.type === "ed25519" ? textIsSigned(signature, `cosignature/v1\ntime ${seconds}\n${head.body}`, key) : subtreeIsSigned(signature, seconds, head, key);
  ensure(holds, `the cosignature of ${quoted(key.name)} does not hold`);
  return 1000 * seconds + 999;
}
