import { sha256 } from "@noble/hashes/sha2.js";
import { utf8ToBytes } from "@noble/hashes/utils.js";
import type { Reader } from "../encoding/codec.js";
import { asObject, list, member, oneOf, optional, struct } from "../encoding/composites.js";
import { bool, did, digest, string, u32, u64 } from "../encoding/scalars.js";
import { time } from "../encoding/time.js";
import { ensure, PackError, within } from "../errors.js";
import { bareItem, checkpointFormat, packFormat, proofFormat } from "../reading/file.js";
import { type JsonObject, parseWellFormed } from "../reading/json.js";
import { notJson } from "../reading/json-stream.js";
import { type PackInput, Source } from "../reading/source.js";
import { wholeText } from "../reading/text.js";
import { canonical } from "./canonical.js";
import { type PackageRecord, readRecord } from "./record.js";

const largestFile = 64 * 1024 * 1024;

const Signature = struct({ algorithm: string, package_hash: string, public_key: string, public_key_fingerprint: string, value: string });
// Nothing signs this member, so an unknown one inside it could say anything.
const TimestampProof = optional(struct({ type: oneOf("rfc3161"), token: string }));

const Scope = optional(struct({ tenant_id: did, from: time, to: time, sequence_id: optional(digest) }));

const signature = {
  read: (json) => Signature.read(new Map([["algorithm", "ed25519"], ...asObject(json)])),
} satisfies Reader<unknown>;

const records: Reader<PackageRecord[]> = {
  read(json) {
    ensure(Array.isArray(json), "it is not a list");
    return json.map((each, index) => within(`record ${index + 1}`, () => readRecord(each)));
  },
};

function parseObject(text: string): Record<string, unknown> {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw notJson();
  }
  if (typeof value !== "object" || value === null || Array.isArray(value)) throw notJson();
  return value as Record<string, unknown>;
}

/** Finds everything that is an error, and gives the well-formed text. */
export async function readPackageText(input: PackInput): Promise<string> {
  const text = await wholeText(new Source(input), largestFile);
  if (text === null) throw new PackError("the file is over 64 MiB, so it is not a signed package");
  const { package_id, format, version, audit } = parseObject(text);
  if (package_id === undefined) {
    if (format === packFormat) throw new PackError("the file is a pack, which needs the chain's anchor and no key");
    if (format === proofFormat) throw new PackError("the file is a single proof, which needs the chain's anchor and no key");
    if (format === undefined && audit !== undefined) throw new PackError(bareItem);
    throw new PackError(`the file is ${format === checkpointFormat ? "a checkpoint, " : ""}not a signed package`);
  }
  if (version !== 2) throw new PackError("the package's version is not 2, so it may need a newer verifier");
  return text;
}

function hashOf(members: JsonObject): Uint8Array {
  const signed = [...members].filter(([name]) => name !== "signature" && name !== "timestamp_proof");
  return sha256(utf8ToBytes(canonical(new Map(signed))));
}

export type Package = ReturnType<typeof parsePackage>;

/** What this refuses fails `format`. */
export function parsePackage(text: string) {
  const members = asObject(parseWellFormed(text));
  return {
    version: member(members, "version", u32),
    id: member(members, "package_id", string),
    purpose: member(members, "purpose", string),
    scope: members.has("scope") ? member(members, "scope", Scope) : null,
    gaps: members.has("gaps") ? member(members, "gaps", list(string)) : [],
    recordCount: member(members, "record_count", u64),
    isChainIntact: member(members, "chain_intact", bool),
    records: member(members, "records", records),
    merkleRoot: member(members, "merkle_root", string),
    signature: member(members, "signature", signature),
    hasTimestamp: members.has("timestamp_proof") && member(members, "timestamp_proof", TimestampProof) !== null,
    hash: hashOf(members),
  };
}
