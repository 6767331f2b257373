import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, hexToBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import type { Anchor } from "../types/chain.js";
import type { Codec } from "./codec.js";
import { string, u32 } from "./scalars.js";

export function textToHex(text: string): string {
  return bytesToHex(utf8ToBytes(text));
}

/** SHA-256 of the parts joined, all in hex. */
export function hash(...parts: string[]): string {
  return bytesToHex(sha256(hexToBytes(parts.join(""))));
}

/** SHA-256 of the text's UTF-8. */
export function hashText(text: string): string {
  return bytesToHex(sha256(utf8ToBytes(text)));
}

function tag(name: string): string {
  return string.write(`tenzro/${name}/1`);
}

export function digestOf<T>(name: string, codec: Codec<T>, value: NoInfer<T>): string {
  return hash(tag(name), codec.write(value));
}

export function statement<T>(anchor: Anchor, name: string, codec: Codec<T>, value: NoInfer<T>): string {
  return hash(tag(name), u32.write(anchor.chain_id), anchor.genesis_hash, codec.write(value));
}
