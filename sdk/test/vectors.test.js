import assert from "node:assert/strict";
import { openAsBlob } from "node:fs";
import { test } from "node:test";
import { PackError, verifyPack } from "../dist/index.js";
import { cases, vectorPath } from "./cases.js";

const inOneOrder = (items) => items.map((item) => JSON.stringify(item, Object.keys(item).sort())).sort();

for (const { pack, anchor, asked, checkpoint, expect } of cases) {
  test(pack, async () => {
    const { require_hybrid: requireHybrid, ...rest } = asked;
    const checkpoints = checkpoint ? [await openAsBlob(vectorPath(checkpoint))] : [];
    const verifying = verifyPack(await openAsBlob(vectorPath(pack)), { anchor, ...rest, requireHybrid, checkpoints });
    if (expect.verdict === "error" || expect.error) return assert.rejects(verifying, PackError);
    const report = await verifying;
    assert.equal(report.verdict, expect.verdict, report.summary);
    assert.equal(report.fork, expect.fork ?? false);
    if (expect.verdict === "failed") return;
    assert.equal(report.entries, expect.entries);
    assert.deepEqual(inOneOrder(report.missing), inOneOrder(expect.missing));
    assert.deepEqual(inOneOrder(report.findings), inOneOrder(expect.findings));
  });
}
