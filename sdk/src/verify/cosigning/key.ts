import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import { fromBase64 } from "../encoding/base64.js";
import { hash, textToHex } from "../encoding/hashes.js";
import { ensure } from "../errors.js";

export type KeyType = "log" | "ed25519" | "ml_dsa_44";

/** The key of a log or a cosigner. `id` and `publicKey` are in hex. */
export interface NoteKey {
  name: string;
  id: string;
  type: KeyType;
  publicKey: string;
}

const types = new Map<number | undefined, { type: KeyType; keyBytes: number }>([
  [0x01, { type: "log", keyBytes: 32 }],
  [0x04, { type: "ed25519", keyBytes: 32 }],
  [0x06, { type: "ml_dsa_44", keyBytes: 1312 }],
]);

export function isKeyName(name: string): boolean {
  return /^[^\p{White_Space}\p{Cc}+]+$/u.test(name) && utf8ToBytes(name).length <= 255;
}

export function readKey(text: string): NoteKey {
  const [, name = "", id = "", encoded = ""] = /^([^+]*)\+([0-9a-fA-F]{8})\+(.*)$/.exec(text) ?? [];
  const bytes = fromBase64(encoded);
  ensure(isKeyName(name) && bytes !== null, "the key is not NAME+ID+KEY");
  const known = types.get(bytes[0]);
  ensure(known !== undefined, "the key's type is not 0x01, 0x04 or 0x06");
  ensure(bytes.length === 1 + known.keyBytes, "the key does not have the length of its type");
  ensure(hash(textToHex(`${name}\n`), bytesToHex(bytes)).startsWith(id.toLowerCase()), "the key's ID does not fit its name and its bytes");
  return { name, id: id.toLowerCase(), type: known.type, publicKey: bytesToHex(bytes.subarray(1)) };
}
