import type { VerifyOptions } from "../options.js";
import type { PackageOptions } from "../package/options.js";
import { readAnchorFile } from "../reading/trust-files.js";
import type { AnchorFile } from "../types/chain.js";
import { anchorInputs } from "./anchor-text.js";

export function input(id: string): HTMLInputElement {
  return document.getElementById(id) as HTMLInputElement;
}

function text(id: string): string {
  return input(id).value.trim();
}

function bound(id: string, clock: string): string | null {
  return /^\d{4}-\d\d-\d\d$/.test(text(id)) ? `${text(id)}T${clock}Z` : text(id) || null;
}

export function chosenFile(): File {
  const file = input("pack").files?.[0];
  if (file === undefined) throw new Error("choose a pack, a single proof or a signed package first");
  return file;
}

async function chosenAnchor(): Promise<AnchorFile> {
  const file = input("anchor-file").files?.[0];
  if (file !== undefined) return readAnchorFile(file);
  if (anchorInputs.some((id) => text(id) === "")) throw new Error("give the anchor's file, or all three of its fields");
  return {
    chain_id: /^\d+$/.test(text("chain-id")) ? Number(text("chain-id")) : NaN,
    genesis_hash: text("genesis-hash"),
    genesis_committee_root: text("genesis-committee-root"),
  };
}

export async function packOptions(): Promise<VerifyOptions> {
  return {
    anchor: await chosenAnchor(),
    witnessPolicy: input("policy-file").files?.[0] ?? (text("policy-text") === "" ? null : input("policy-text").value),
    agent: text("agent") || null,
    root: text("root") || null,
    from: bound("from", "00:00:00.000"),
    to: bound("to", "23:59:59.999"),
    requireHybrid: input("require-hybrid").checked,
    checkpoints: [...(input("checkpoints").files ?? [])],
    disclosures: [...(input("disclosures").files ?? [])],
  };
}

export function packageOptions(): PackageOptions {
  return { publicKey: input("key").files?.[0], fingerprint: text("fingerprint") || null, expectHash: text("expect-hash") || null };
}
