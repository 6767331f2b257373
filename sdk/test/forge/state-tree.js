import { digestOf, hash, textToHex } from "../../dist/verify/encoding/hashes.js";
import { u32 } from "../../dist/verify/encoding/scalars.js";
import { StateKey, StateValue } from "../../dist/verify/types/state.js";
import { typed } from "./values.js";

const pathOf = (key) => digestOf("state-key", StateKey, typed(StateKey, key));
const bit = (path, depth) => Number((BigInt(`0x${path}`) >> BigInt(255 - depth)) & 1n);

function subtree(leaves, depth) {
  if (leaves.length === 0) return { encoded: "00", hash: textToHex("SPARSE_MERKLE_PLACEHOLDER_HASH__") };
  if (leaves.length === 1) return { encoded: `02${leaves[0]}`, hash: hash(textToHex("JMT::LeafNode"), leaves[0]), leaf: leaves[0] };
  const children = [0, 1].map((side) => subtree(leaves.filter((leaf) => bit(leaf.slice(0, 64), depth) === side), depth + 1));
  const joined = children[0].hash + children[1].hash;
  return { encoded: `01${joined}`, hash: hash(textToHex("JMT::IntrnalNode"), joined), children };
}

/** Gives each of the records, `{key, value}`, its proof, and returns the root. */
export function proveState(records) {
  const present = records.filter(({ value }) => value !== null);
  const root = subtree(present.map(({ key, value }) => pathOf(key) + hash(StateValue.write(typed(StateValue, value)))), 0);
  for (const record of records) {
    const siblings = [];
    let node = root;
    while (node.children) {
      const side = bit(pathOf(record.key), siblings.length);
      siblings.unshift(node.children[1 - side].encoded);
      node = node.children[side];
    }
    record.proof = (node.leaf ? `01${node.leaf}` : "00") + u32.write(siblings.length) + siblings.join("");
  }
  return root.hash;
}
