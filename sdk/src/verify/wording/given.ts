import type { VerifyOptions } from "../options.js";
import { counted, type Section } from "./sections.js";

/** A saved or printed report has no form, so it repeats what the form had. */
export function givenSection({ anchor, witnessPolicy, agent, root, from, to, requireHybrid, checkpoints = [] }: VerifyOptions): Section {
  const asked = Object.entries({ Agent: agent, "All agents of the root": root, From: from, To: to }).filter(([, value]) => value);
  return {
    title: "What you gave",
    lines: [
      `The anchor of chain ${anchor.chain_id}, with genesis hash ${anchor.genesis_hash} and genesis committee root ${anchor.genesis_committee_root}`,
      (witnessPolicy ?? anchor.witness_policy) === undefined ? "No witness policy" : "A witness policy",
      ...asked.map(([name, value]) => `${name}: ${value}`),
      ...(requireHybrid ? ["A demand for post-quantum signatures"] : []),
      ...(checkpoints.length === 0 ? [] : [counted(checkpoints.length, "checkpoint")]),
    ],
  };
}
