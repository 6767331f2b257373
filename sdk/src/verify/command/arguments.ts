import { parseArgs } from "node:util";
import { day, hour, minute } from "../encoding/time.js";
import type { VerifyOptions } from "../options.js";
import type { PackageOptions } from "../package/options.js";
import type { Anchor } from "../types/chain.js";

export const usage = `Usage: tenzro-verify-js PACK --anchor FILE [OPTIONS]
       tenzro-verify-js PACK --chain-id N --genesis-hash HEX --genesis-committee-root HEX [OPTIONS]
       tenzro-verify-js PACKAGE (--pubkey FILE | --fingerprint HEX) [--expect-hash HEX] [--json]

PACK may also be a single proof, as \`tenzro agent audit proof DID SEQ --out FILE\` writes it.
Get the anchor from someone you trust, never from the pack. The pack fails unless it is what you asked for:
  --agent DID         It is about this agent
  --root DID          It is of all agents of this root
  --from TIME         It starts no later, as 2026-01-31T09:30:00Z
  --to TIME           It ends no earlier
  --max-age AGE       It is whole up to no longer ago than this, as 90s, 30m, 24h or 7d
  --require-hybrid    Its entries and its block carry ML-DSA-65 too
  --checkpoint FILE   It continues this earlier checkpoint or pack; may be repeated
  --disclosure FILE   Its entries have the contents that this file shows; may be repeated
  --witness-policy FILE
                      The quorum of this policy has cosigned its history. An anchor file may have the policy instead

Get the operator's key from someone you trust, never from the signed package:
  --pubkey FILE       The key, as 32 raw bytes or as base64 or hex text
  --fingerprint HEX   Or its SHA-256, with or without sha256:
  --expect-hash HEX   The package fails unless it has this hash

  --json              Print the report as JSON

Exit codes: 0 verified, 1 failed, 2 error or wrong usage, 3 incomplete`;

export interface PackInvocation {
  pack: string;
  /** The path of its file, or what the three flags say. */
  anchor: string | Anchor;
  witnessPolicy?: string;
  checkpoints: string[];
  disclosures: string[];
  json: boolean;
  options: Omit<VerifyOptions, "anchor">;
}

export interface PackageInvocation {
  package: string;
  keyFile?: string;
  json: boolean;
  options: PackageOptions;
}

const text = { type: "string", multiple: true } as const;
const flag = { type: "boolean" } as const;
const anchorFlags = ["chain-id", "genesis-hash", "genesis-committee-root"];
const texts = {
  anchor: text,
  "witness-policy": text,
  "chain-id": text,
  "genesis-hash": text,
  "genesis-committee-root": text,
  agent: text,
  root: text,
  from: text,
  to: text,
  "max-age": text,
  checkpoint: text,
  disclosure: text,
};
const packageTexts = { pubkey: text, fingerprint: text, "expect-hash": text };
const units: Record<string, number> = { s: 1000, m: minute, h: hour, d: day };

function milliseconds(age: string): number {
  const unit = units[age.slice(-1)];
  if (unit === undefined || !/^\d+.$/.test(age)) throw new Error("--max-age is not an age such as 90s, 30m, 24h or 7d");
  return Number(age.slice(0, -1)) * unit;
}

export function readArguments(commandLine: string[]): PackInvocation | PackageInvocation | "help" {
  const { values, positionals } = parseArgs({
    args: commandLine,
    allowPositionals: true,
    options: { ...texts, ...packageTexts, "require-hybrid": flag, json: flag, help: flag },
  });
  function single(name: keyof typeof texts | keyof typeof packageTexts): string | undefined {
    const [value, second] = values[name] ?? [];
    if (second !== undefined) throw new Error(`--${name} is given twice`);
    return value;
  }
  function required(name: keyof typeof texts): string {
    const value = single(name);
    if (value === undefined) throw new Error(`--${name} is needed, or else --anchor; see --help`);
    return value;
  }
  function anchor(): string | Anchor {
    const [path, beside] = [single("anchor"), anchorFlags.find((name) => name in values)];
    if (path !== undefined && beside !== undefined) throw new Error(`give --anchor or --${beside}, not both`);
    if (path !== undefined) return path;
    const chainId = required("chain-id");
    return {
      chain_id: /^\d+$/.test(chainId) ? Number(chainId) : NaN,
      genesis_hash: required("genesis-hash"),
      genesis_committee_root: required("genesis-committee-root"),
    };
  }

  if (values.help) return "help";
  const [file] = positionals;
  if (file === undefined || positionals.length > 1) throw new Error("name exactly one pack, single proof or package; see --help");
  const json = values.json ?? false;
  const given = Object.keys(values).filter((name) => name !== "json");
  if (given.length === 0) throw new Error("a pack needs its anchor, and a signed package --pubkey or --fingerprint; see --help");
  const ofPackage = given.find((name) => name in packageTexts);
  if (ofPackage !== undefined) {
    const ofPack = given.find((name) => !(name in packageTexts));
    if (ofPack !== undefined) throw new Error(`--${ofPack} is for a pack, and --${ofPackage} for a signed package; see --help`);
    return { package: file, keyFile: single("pubkey"), json, options: { fingerprint: single("fingerprint"), expectHash: single("expect-hash") } };
  }
  const age = single("max-age");
  return {
    pack: file,
    anchor: anchor(),
    witnessPolicy: single("witness-policy"),
    checkpoints: values.checkpoint ?? [],
    disclosures: values.disclosure ?? [],
    json,
    options: {
      agent: single("agent"),
      root: single("root"),
      from: single("from"),
      to: single("to"),
      maxAgeMs: age === undefined ? null : milliseconds(age),
      requireHybrid: values["require-hybrid"],
    },
  };
}
