import type { VerifyOptions } from "../options.js";
import type { PackageOptions } from "../package/options.js";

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

export function packOptions(): VerifyOptions {
  return {
    anchor: {
      chain_id: /^\d+$/.test(text("chain-id")) ? Number(text("chain-id")) : NaN,
      genesis_hash: text("genesis-hash"),
      genesis_committee_root: text("genesis-committee-root"),
    },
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
