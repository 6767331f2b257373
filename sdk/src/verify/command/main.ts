#!/usr/bin/env node
import { openAsBlob } from "node:fs";
import { stat } from "node:fs/promises";
import type { Report } from "../report.js";
import { verifyPack } from "../verify-pack.js";
import { findingsNotice, sectionsOf, verdictMeanings } from "../wording/sections.js";
import { visible } from "../wording/visible.js";
import { readArguments, usage } from "./arguments.js";

const exitCodes = { verified: 0, failed: 1, error: 2, incomplete: 3 };

async function open(path: string): Promise<Blob> {
  const status = await stat(path);
  if (!status.isFile()) throw new Error(`${path} is not a regular file, and a pack is read twice`);
  const blob = (await openAsBlob(path)) as Blob;
  // Some versions of Node give a file's size modulo 4 GiB.
  if (blob.size !== status.size) throw new Error(`this version of Node cannot read all of ${path}; compress it with Zstandard`);
  return blob;
}

function textLines(report: Report): string[] {
  return [
    `${report.verdict.toUpperCase()}: ${verdictMeanings[report.verdict]} ${findingsNotice(report) ?? ""}`.trimEnd(),
    ...sectionsOf(report).flatMap(({ title, lines }) => ["", title, ...lines.map((line) => `  ${line}`)]),
  ];
}

async function run(): Promise<number> {
  const invocation = readArguments(process.argv.slice(2));
  if (invocation === "help") {
    console.log(usage);
    return 0;
  }
  const checkpoints = await Promise.all(invocation.checkpoints.map(open));
  const report = await verifyPack(await open(invocation.pack), { ...invocation.options, checkpoints });
  const lines = invocation.json ? JSON.stringify(report, null, 2).split("\n") : textLines(report);
  console.log(lines.map(visible).join("\n"));
  return exitCodes[report.verdict];
}

process.exitCode = exitCodes.error;
try {
  process.exitCode = await run();
} catch (error) {
  console.error(`error: ${visible(error instanceof Error ? error.message : String(error))}`);
}
