import { blake3 } from "@noble/hashes/blake3.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";

/** A SHA-256 digest as a package writes it. */
export function labelled(digest: Uint8Array): string {
  return `sha256:${bytesToHex(digest)}`;
}

export function fingerprintOf(publicKey: Uint8Array): string {
  return labelled(sha256(publicKey));
}

function textHash(text: string): string {
  return bytesToHex(blake3(utf8ToBytes(text)));
}

export function chainHash(lines: Record<string, string>): string {
  const texts = Object.entries(lines).map(([label, value]) => `${label}:${value}\n`);
  return textHash(texts.join(""));
}

export function merkleRoot(chainHashes: string[]): string {
  let level = chainHashes.map((each) => textHash(`\x00${each}`));
  while (level.length > 1) {
    const parents: string[] = [];
    for (let left = 0; left < level.length; left += 2) parents.push(textHash(`\x01${level[left]}\n${level[left + 1] ?? level[left]}\n`));
    level = parents;
  }
  return level[0] ?? "";
}
