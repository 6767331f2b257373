import { createHash } from "node:crypto";
import { ed25519 } from "@noble/curves/ed25519.js";
import { blake3 } from "@noble/hashes/blake3.js";
import { bytes, filled, hex } from "./values.js";

const sha256 = (data) => createHash("sha256").update(data).digest();
const hashText = (text) => hex(blake3(Buffer.from(text)));
const base64 = (data) => Buffer.from(data).toString("base64");

const operator = bytes(filled("02"));
export const stranger = bytes(filled("03"));
export const key = Buffer.from(ed25519.getPublicKey(operator));
export const fingerprint = `sha256:${hex(sha256(key))}`;

/** Enough of RFC 8785 for names that are not integers. */
export function sorted(value) {
  const sort = (object) => Object.fromEntries(Object.entries(object).sort(([one], [other]) => (one < other ? -1 : 1)));
  return JSON.stringify(value, (_, each) => (each?.constructor === Object ? sort(each) : each));
}

/** `lines` gives the text of those lines that differ from their members. */
export function forgeRecord(members = {}, lines = {}) {
  const record = {
    prev_chain_hash: "",
    tenant_id: "root",
    sequence_id: "a",
    agent_id: "clerk",
    action: "files/read",
    input_hash: filled("aa"),
    output_hash: "",
    confidence: null,
    policy_snapshot: "",
    model_id: "",
    context_summary: { tool_name: "réad\n\u2028😀", agent_role: "clerk" },
    created_at: "2026-01-01T00:00:00.000000Z",
    ...members,
  };
  const values = {
    prev: record.prev_chain_hash,
    tenant: record.tenant_id,
    sequence: record.sequence_id,
    agent: record.agent_id,
    action: record.action,
    input_hash: record.input_hash,
    output_hash: record.output_hash,
    confidence: "",
    policy_snapshot: record.policy_snapshot,
    model_id: record.model_id,
    context: sorted(record.context_summary),
    created_at: record.created_at,
    ...lines,
  };
  const text = Object.entries(values).map(([label, value]) => `${label}:${value ?? ""}\n`);
  return { ...record, chain_hash: hashText(text.join("")) };
}

/** One record for each letter, which is its sequence. */
export function forgeChain(sequences, { inOneRow = false } = {}) {
  const records = [];
  for (const sequence_id of sequences) {
    const before = records.findLast((record) => inOneRow || record.sequence_id === sequence_id);
    records.push(forgeRecord({ sequence_id, prev_chain_hash: before?.chain_hash ?? "" }));
  }
  return records;
}

function rootOf(level) {
  if (level.length <= 1) return level[0] ?? "";
  return rootOf(level.flatMap((left, index) => (index % 2 ? [] : [hashText(`\x01${left}\n${level[index + 1] ?? left}\n`)])));
}

export function signatureOver(text, secret = operator) {
  const publicKey = ed25519.getPublicKey(secret);
  return {
    algorithm: "ed25519",
    package_hash: `sha256:${hex(sha256(text))}`,
    public_key: base64(publicKey),
    public_key_fingerprint: `sha256:${hex(sha256(publicKey))}`,
    value: base64(ed25519.sign(sha256(text), secret)),
  };
}

export function forgePackage({ records = forgeChain("abaab"), ...members } = {}, secret) {
  const merkle_root = rootOf(records.map(({ chain_hash }) => hashText(`\x00${chain_hash}`)));
  const package_id = `epkg_${"0f".repeat(16)}`;
  const body = { version: 2, package_id, purpose: "audit", record_count: records.length, chain_intact: true, records, merkle_root, ...members };
  return { ...body, signature: signatureOver(sorted(body), secret), timestamp_proof: null };
}
