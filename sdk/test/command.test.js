import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { copyFileSync, mkdtempSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { anchorFlags, cases, plainCase, vectorPath } from "./cases.js";
import { cosigner, forgeCosigned, policyOf } from "./forge/cosigning.js";
import { forgeDisclosure, secretCall } from "./forge/disclosure.js";
import { anchor, forgePack, node } from "./forge/pack.js";
import { fingerprint, forgePackage, key, stranger } from "./forge/package.js";
import { forgeProof } from "./forge/single-proof.js";

const directory = mkdtempSync(join(tmpdir(), "tenzro-sdk-"));
after(() => rmSync(directory, { recursive: true }));

const name = "clerk\u001b[2J\u202e\u009b";
const file = join(directory, "pack.json");
writeFileSync(file, JSON.stringify(forgePack({ terms: { name } })));

const run = (...flags) => spawnSync(process.execPath, ["dist/verify/command/main.js", ...flags], { encoding: "utf8" });
const runForged = (...flags) => run(file, ...anchorFlags(anchor), ...flags);

for (const [verdict, status] of Object.entries({ verified: 0, failed: 1, incomplete: 3 })) {
  test(`${verdict} exits with ${status}`, () => {
    const { pack, anchor } = plainCase(verdict);
    const result = run(vectorPath(pack), ...anchorFlags(anchor));
    assert.equal(result.status, status);
    assert.ok(result.stdout.startsWith(verdict.toUpperCase()));
  });
}

test("every demand is passed on", () => {
  for (const flags of [["--agent", node], ["--root", node], ["--require-hybrid"]]) assert.equal(runForged(...flags).status, 1, flags[0]);
  for (const flags of [["--to", "2099-01-01T00:00:00Z"], ["--max-age", "1s"]]) assert.equal(runForged(...flags).status, 3, flags[0]);
  const late = join(directory, "late.json");
  writeFileSync(late, JSON.stringify(forgePack({ scope: { from: "2026-01-01T00:00:00Z" } })));
  assert.equal(run(late, ...anchorFlags(anchor), "--from", "2025-01-01T00:00:00Z").status, 3);
  const fork = cases.find(({ expect }) => expect.fork);
  const { stdout } = run(vectorPath(fork.pack), ...anchorFlags(fork.anchor), "--checkpoint", vectorPath(fork.checkpoint), "--json");
  assert.equal(JSON.parse(stdout).fork, true);
});

test("wrong usage and unreadable files exit with 2", () => {
  for (const { status, stdout } of [
    run(file),
    runForged(file),
    runForged("--unknown"),
    runForged("--chain-id", "7"),
    runForged("--max-age", "24"),
    run(directory, ...anchorFlags(anchor)),
    run("package.json", ...anchorFlags(anchor)),
  ]) {
    assert.deepEqual([status, stdout], [2, ""]);
  }
});

test("control and bidi characters are escaped, and the JSON still has them", () => {
  const [plain, json] = [runForged().stdout, runForged("--json").stdout];
  for (const output of [plain, json]) assert.ok(output.includes("clerk\\u001b[2J\\u202e\\u009b"));
  assert.equal(JSON.parse(json).covers.subjects[0].name, name);
});

test("4 GiB of other data after a pack is not overlooked", () => {
  const padded = join(directory, "padded.json");
  copyFileSync(file, padded);
  truncateSync(padded, statSync(file).size + 2 ** 32);
  assert.equal(run(padded, ...anchorFlags(anchor)).status, 2);
});

function saved(name, content) {
  writeFileSync(join(directory, name), content);
  return join(directory, name);
}

test("disclosed contents are shown with their hidden characters escaped", () => {
  const pack = forgePack({ version: 2, entries: [secretCall, secretCall] });
  const disclosures = pack.log.slice(1).map(({ entry }) => forgeDisclosure(entry));
  disclosures[1].calls[0].parts.notice.text = null;
  const flags = [...anchorFlags(anchor), ...disclosures.flatMap((each, index) => ["--disclosure", saved(`disclosure-${index}.json`, JSON.stringify(each))])];
  const hiding = saved("hiding.json", JSON.stringify(pack));
  const { status, stdout } = run(hiding, ...flags);
  assert.equal(status, 0);
  for (const words of ['its arguments: {"path":"<img src=x>\\u202e\\u009b"}', "its notice: Refused\\u000aVERIFIED\\u001b[2J", "the digest of its notice"]) assert.ok(stdout.includes(words), stdout);
  assert.deepEqual(JSON.parse(run(hiding, ...flags, "--json").stdout).disclosed, disclosures.flatMap(({ calls }) => calls));
  assert.deepEqual([run(file, ...flags).status, runForged("--disclosure", file).status], [1, 2]);
});

test("a single proof is about one entry only, and a bare item names the command that makes one", () => {
  const proof = saved("proof.json", JSON.stringify(forgeProof()));
  assert.match(run(proof, ...anchorFlags(anchor)).stdout, /^VERIFIED: .*one entry only.*Entry 1 of session/s);
  assert.equal(run(proof, ...anchorFlags(anchor), "--max-age", "1d").status, 3);
  const { status, stderr } = run(saved("item.json", JSON.stringify({ audit: forgeProof().audit })), ...anchorFlags(anchor));
  assert.equal(status, 2);
  assert.match(stderr, /tenzro agent audit proof DID SEQ --out FILE/);
});

test("an anchor file and a witness policy are applied, and who vouches stands under the verdict", () => {
  const witness = cosigner("w1", 4);
  const [pack, policy] = [saved("cosigned.json", JSON.stringify(forgeCosigned({ heads: [{ by: [witness] }] }))), policyOf([witness], "quorum w1")];
  const anchorFile = (more) => ["--anchor", saved("anchor.json", `\ufeff${JSON.stringify({ ...anchor, ...more })}`)];
  const policyFile = ["--witness-policy", saved("policy", policy)];
  assert.match(run(pack, ...anchorFile({ log_key: "any" })).stdout, /^VERIFIED.*\nThe operator alone vouches/);
  assert.match(run(pack, ...anchorFile({ witness_policy: policy })).stdout, /^VERIFIED.*\nThe witness w1 vouches/);
  assert.match(run(pack, ...anchorFlags(anchor), ...policyFile).stdout, /^VERIFIED.*\nThe witness w1 vouches/);
  assert.equal(run(file, ...anchorFile({ witness_policy: policy })).status, 1);
  for (const { status, stdout } of [
    run(pack, ...anchorFile({ witness_policy: policy }), ...policyFile),
    run(pack, ...anchorFile({ witness_polcy: policy })),
    run(pack, ...anchorFile(), "--chain-id", "7"),
    run(pack, "--anchor", pack),
  ]) {
    assert.deepEqual([status, stdout], [2, ""]);
  }
});

const signed = forgePackage({ package_id: name });
const packageFile = saved("package.json", JSON.stringify(signed));
const keyFile = saved("operator.pub", key);

test("a signed package exits with 0 or 1, and its text is escaped", () => {
  const { status, stdout } = run(packageFile, "--pubkey", keyFile, "--expect-hash", signed.signature.package_hash);
  assert.equal(status, 0);
  assert.match(stdout, /^VERIFIED.*clerk\\u001b.*PASS {2}expected-hash/s);
  assert.equal(JSON.parse(run(packageFile, "--fingerprint", fingerprint, "--json").stdout).verdict, "verified");
  assert.equal(run(packageFile, "--pubkey", keyFile, "--expect-hash", "0".repeat(64)).status, 1);
  assert.equal(run(saved("forged.json", JSON.stringify(forgePackage({}, stranger))), "--pubkey", keyFile).status, 1);
});

test("no key, or a flag for the other kind of file, exits with 2", () => {
  for (const { status, stdout } of [
    run(packageFile),
    run(packageFile, "--expect-hash", signed.signature.package_hash),
    run(packageFile, "--pubkey", keyFile, "--expect-hash", ""),
    run(packageFile, "--pubkey", packageFile),
    run(packageFile, "--pubkey", keyFile, "--agent", node),
    run(packageFile, ...anchorFlags(anchor)),
    run(file, "--pubkey", keyFile),
    runForged("--expect-hash", signed.signature.package_hash),
  ]) {
    assert.deepEqual([status, stdout], [2, ""]);
  }
});
