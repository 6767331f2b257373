import type { VerifyOptions } from "../options.js";

export function input(id: string): HTMLInputElement {
  return document.getElementById(id) as HTMLInputElement;
}

function text(id: string): string {
  return input(id).value.trim();
}

function bound(id: string, clock: string): string | null {
  return /^\d{4}-\d\d-\d\d$/.test(text(id)) ? `${text(id)}T${clock}Z` : text(id) || null;
}

export function readForm(): { pack: File; options: VerifyOptions } {
  const pack = input("pack").files?.[0];
  if (pack === undefined) throw new Error("choose a pack first");
  return {
    pack,
    options: {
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
    },
  };
}
