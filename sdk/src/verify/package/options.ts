import { hexToBytes } from "@noble/hashes/utils.js";
import { PackError } from "../errors.js";
import { refuseUnknown } from "../options.js";
import { type PackInput, Source } from "../reading/source.js";
import { wholeText } from "../reading/text.js";
import { fromBase64 } from "../encoding/base64.js";
import { fingerprintOf } from "./hashes.js";

/** Give `publicKey` or `fingerprint`, from someone you trust and never from the package. */
export interface PackageOptions {
  /** The operator's key: 32 raw bytes, or base64 or hex text. */
  publicKey?: PackInput | null;
  /** The SHA-256 of that key in hex, with or without `sha256:`. */
  fingerprint?: string | null;
  /** The package's hash as it was noted at the export, in the same form. */
  expectHash?: string | null;
}

/** Both are `sha256:` and lower-case hex. */
export interface Pinned {
  fingerprint: string;
  hash: string | null;
}

const longestKeyText = 1024;

function readDigest(name: string, given: unknown): string {
  const digits = typeof given === "string" ? /^(?:sha256:)?([0-9a-f]{64})$/i.exec(given.trim())?.[1] : undefined;
  if (digits === undefined) throw new PackError(`${name} is not 64 hex digits, with or without "sha256:" before them`);
  return `sha256:${digits.toLowerCase()}`;
}

async function readKey(input: PackInput): Promise<Uint8Array> {
  const source = new Source(input);
  if (typeof input !== "string" && source.size === 32) return source.take(32);
  const text = (await wholeText(source, longestKeyText).catch(() => null))?.trim() ?? "";
  const key = /^[0-9a-f]{64}$/i.test(text) ? hexToBytes(text) : fromBase64(text, 32);
  if (key !== null) return key;
  if (/^sha256:/i.test(text)) throw new PackError("the public key is a fingerprint; give it as one");
  throw new PackError("the public key is not 32 bytes, raw or in base64 or hex, as a node serves it at /pubkey");
}

export async function readPinned(options: PackageOptions): Promise<Pinned> {
  refuseUnknown(options, ["publicKey", "fingerprint", "expectHash"]);
  const { publicKey = null, fingerprint = null, expectHash = null } = options;
  if (publicKey === null && fingerprint === null) throw new PackError("a signed package needs the operator's public key or its fingerprint");
  if (publicKey !== null && fingerprint !== null) throw new PackError("give the public key or its fingerprint, not both");
  return {
    fingerprint: publicKey === null ? readDigest("the fingerprint", fingerprint) : fingerprintOf(await readKey(publicKey)),
    hash: expectHash === null ? null : readDigest("the expected hash", expectHash),
  };
}
