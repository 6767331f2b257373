import { readFileSync } from "node:fs";
import { MachineKey, TenzroClient } from "tenzro-sdk";

/**
 * What both parties have agreed on beforehand.
 * @type {{ endpoint: string, anchor: import("tenzro-sdk").Anchor, node: string }}
 */
export const chain = JSON.parse(readFileSync("chain.json", "utf8"));

// With the anchor, the client takes no answer on the node's word.
export const tz = new TenzroClient({ endpoint: chain.endpoint, anchor: chain.anchor });
export const key = await MachineKey.fromFile(readFileSync("keys/root.key", "utf8"));

/**
 * Prints why a step was refused, and throws if it was not.
 * @param {string} what
 * @param {Promise<unknown>} step
 */
export async function refused(what, step) {
  const error = await step.then(() => null, (/** @type {Error} */ cause) => cause);
  if (error === null) throw new Error(`${what} was not refused`);
  console.log(`REFUSED  ${what}: ${error.message}`);
}
