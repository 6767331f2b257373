import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

export const vectorPath = (name) => fileURLToPath(new URL(`../../tests/vectors/${name}`, import.meta.url));
export const cases = JSON.parse(readFileSync(vectorPath("cases.json"), "utf8"));

export function plainCase(verdict) {
  return cases.find(({ expect, checkpoint, asked }) => expect.verdict === verdict && !checkpoint && Object.keys(asked).length === 0);
}

export function anchorFlags({ chain_id, genesis_hash, genesis_committee_root }) {
  return ["--chain-id", String(chain_id), "--genesis-hash", genesis_hash, "--genesis-committee-root", genesis_committee_root];
}
