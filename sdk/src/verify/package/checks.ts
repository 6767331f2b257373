import { ensure, Failure, quoted } from "../errors.js";
import { ed25519Holds } from "../proofs/ed25519.js";
import { counted } from "../wording/sections.js";
import { fromBase64 } from "../encoding/base64.js";
import type { Package } from "./file.js";
import { chainHash, fingerprintOf, labelled, merkleRoot } from "./hashes.js";
import type { Pinned } from "./options.js";
import type { PackageRecord } from "./record.js";
import type { PackageCheck } from "./report.js";

function checkFormat({ id, recordCount, records }: Package): string {
  ensure(recordCount === records.length, `it states ${counted(recordCount, "record")}, and holds ${records.length}`);
  return `package ${quoted(id)} of version 2, with ${counted(recordCount, "record")}`;
}

function publicKeyOf({ signature }: Package): Uint8Array {
  const key = fromBase64(signature.public_key, 32);
  ensure(key !== null, "the package's key is not 32 bytes in padded base64");
  return key;
}

function checkSigner(file: Package, pinned: Pinned): string {
  const fingerprint = fingerprintOf(publicKeyOf(file));
  ensure(pinned.fingerprint !== labelled(file.hash), "you gave the package's hash in place of the key's fingerprint");
  // Cut short, so that nobody gets a forgery to pass by pinning what this message shows.
  ensure(fingerprint === pinned.fingerprint, `it names another key (${fingerprint.slice(0, 23)}…) than the one that you gave`);
  ensure(fingerprint === file.signature.public_key_fingerprint, "the fingerprint that it states is not that of its key");
  return `it names the key that you gave, ${fingerprint}`;
}

function checkSignature(file: Package): string {
  const { algorithm, package_hash, value } = file.signature;
  ensure(/^ed25519$/i.test(algorithm), `the algorithm ${quoted(algorithm)} is not Ed25519`);
  ensure(package_hash === labelled(file.hash), "the package does not give the hash that it states, so it was changed");
  const signature = fromBase64(value, 64);
  ensure(signature !== null, "the signature is not 64 bytes in padded base64");
  ensure(ed25519Holds(signature, file.hash, publicKeyOf(file)), "the signature does not hold under the key that the package names");
  return `the key that it names signed its hash, ${package_hash}`;
}

function checkExpectedHash({ hash }: Package, pinned: Pinned): string {
  ensure(pinned.hash !== pinned.fingerprint, "you gave the key's fingerprint in place of the package's hash");
  ensure(labelled(hash) === pinned.hash, "its hash is not the one that you expected");
  return "its hash is the one that you expected";
}

function checkRecordHashes({ records }: Package): string {
  for (const [index, record] of records.entries()) {
    for (const [label, value] of Object.entries(record.lines)) ensure(!value.includes("\n"), `record ${index + 1} has a line feed in its ${label}`);
    ensure(chainHash(record.lines) === record.chainHash, `record ${index + 1} does not give its chain hash`);
  }
  return "each record gives its chain hash";
}

/** The index of the first record that does not name the one before it in its row. */
function firstBreak(records: PackageRecord[], rowOf: (record: PackageRecord) => string): number | null {
  const latest = new Map<string, string>();
  for (const [index, record] of records.entries()) {
    const before = latest.get(rowOf(record));
    if (before !== undefined && before !== record.lines.prev) return index;
    latest.set(rowOf(record), record.chainHash);
  }
  return null;
}

function checkChainLinks({ records }: Package): string {
  const inSequences = firstBreak(records, ({ lines }) => lines.sequence);
  if (inSequences === null) return "no record is missing between the first and the last of a sequence";
  const inOneRow = firstBreak(records, () => "");
  if (inOneRow === null) return "no record is missing between the first and the last";
  throw new Failure(`record ${Math.max(inSequences, inOneRow) + 1} does not name the one before it`);
}

function checkMerkleRoot(file: Package): string {
  ensure(merkleRoot(file.records.map((record) => record.chainHash)) === file.merkleRoot, "the chain hashes do not give the stated root");
  return "the chain hashes give the stated root";
}

export function runChecks(file: Package, pinned: Pinned): PackageCheck[] {
  function run(name: PackageCheck["name"], check: (file: Package, pinned: Pinned) => string): PackageCheck {
    try {
      return { name, status: "pass", detail: check(file, pinned) };
    } catch (error) {
      if (error instanceof Failure) return { name, status: "fail", detail: error.message };
      throw error;
    }
  }

  const broken = "at the export the node found these records, or those beside them, changed or missing";
  const token = file.hasTimestamp ? "it has a token, which is not checked here" : "it has no token";
  return [
    run("format", checkFormat),
    run("signer", checkSigner),
    run("signature", checkSignature),
    ...(pinned.hash === null ? [] : [run("expected-hash", checkExpectedHash)]),
    run("record-hashes", checkRecordHashes),
    run("chain-links", checkChainLinks),
    run("merkle-root", checkMerkleRoot),
    ...(file.isChainIntact ? [] : [{ name: "chain-intact", status: "fail", detail: broken } as const]),
    { name: "timestamp", status: "info", detail: `${token}; tenzro-verify checks timestamp tokens` },
  ];
}
