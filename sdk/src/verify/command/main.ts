#!/usr/bin/env node
import { openAsBlob } from "node:fs";
import { stat } from "node:fs/promises";
import type { PackageReport } from "../package/report.js";
import { readAnchorFile } from "../reading/trust-files.js";
import type { Report } from "../report.js";
import { verifyPack } from "../verify-pack.js";
import { verifyPackage } from "../verify-package.js";
import { packageLimits, statusLabels } from "../wording/package.js";
import { findingsNotice, type Section, sectionsOf, verdictMeaning } from "../wording/sections.js";
import { visible } from "../wording/visible.js";
import { type PackageInvocation, type PackInvocation, readArguments, usage } from "./arguments.js";

const exitCodes = { verified: 0, failed: 1, error: 2, incomplete: 3 };

async function open(path: string): Promise<Blob> {
  const status = await stat(path);
  if (!status.isFile()) throw new Error(`${path} is not a regular file`);
  const blob = (await openAsBlob(path)) as Blob;
  // Some versions of Node give a file's size modulo 4 GiB.
  if (blob.size !== status.size) throw new Error(`this version of Node cannot read all of ${path}; compress it with Zstandard`);
  return blob;
}

function sectionLines({ title, lines }: Section): string[] {
  return ["", title, ...lines.map((line) => `  ${line}`)];
}

function packLines(report: Report): string[] {
  return [
    `${report.verdict.toUpperCase()}: ${verdictMeaning(report)} ${findingsNotice(report) ?? ""}`.trimEnd(),
    ...(report.vouching === null ? [] : [report.vouching.text]),
    ...sectionsOf(report).flatMap(sectionLines),
  ];
}

function packageLines(report: PackageReport): string[] {
  const lines = report.checks.map(({ name, status, detail }) => `${statusLabels[status]}  ${name.padEnd(13)}  ${detail}`);
  return [`${report.verdict.toUpperCase()}: ${report.summary}`, ...[{ title: "Checks", lines }, ...packageLimits(report)].flatMap(sectionLines)];
}

async function verify(invocation: PackInvocation | PackageInvocation): Promise<Report | PackageReport> {
  if ("package" in invocation) {
    const publicKey = invocation.keyFile === undefined ? null : await open(invocation.keyFile);
    return verifyPackage(await open(invocation.package), { ...invocation.options, publicKey });
  }
  const anchor = typeof invocation.anchor === "string" ? await readAnchorFile(await open(invocation.anchor)) : invocation.anchor;
  const witnessPolicy = invocation.witnessPolicy === undefined ? null : await open(invocation.witnessPolicy);
  const checkpoints = await Promise.all(invocation.checkpoints.map(open));
  const disclosures = await Promise.all(invocation.disclosures.map(open));
  return verifyPack(await open(invocation.pack), { ...invocation.options, anchor, witnessPolicy, checkpoints, disclosures });
}

async function run(): Promise<number> {
  const invocation = readArguments(process.argv.slice(2));
  if (invocation === "help") {
    console.log(usage);
    return 0;
  }
  const report = await verify(invocation);
  const lines = invocation.json ? JSON.stringify(report, null, 2).split("\n") : "checks" in report ? packageLines(report) : packLines(report);
  console.log(lines.map(visible).join("\n"));
  return exitCodes[report.verdict];
}

process.exitCode = exitCodes.error;
try {
  process.exitCode = await run();
} catch (error) {
  console.error(`error: ${visible(error instanceof Error ? error.message : String(error))}`);
}
