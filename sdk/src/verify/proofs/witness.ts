import { digestOf, hash, textToHex } from "../encoding/hashes.js";
import { ensure } from "../errors.js";
import { StateKey, StateValue, type Witness } from "../types/state.js";

const emptyHash = textToHex("SPARSE_MERKLE_PLACEHOLDER_HASH__");
const leafPrefix = textToHex("JMT::LeafNode");
const innerPrefix = textToHex("JMT::IntrnalNode");

interface Proof {
  leaf: { path: string; valueHash: string } | null;
  siblings: string[];
}

function readProof(hex: string): Proof {
  let position = 0;
  function take(length: number): string {
    position += 2 * length;
    ensure(position <= hex.length, "its proof is cut short");
    return hex.slice(position - 2 * length, position);
  }
  function takeSibling(): string {
    const kind = take(1);
    if (kind === "00") return emptyHash;
    ensure(kind === "01" || kind === "02", "its proof has an unknown kind of sibling");
    return hash(kind === "01" ? innerPrefix : leafPrefix, take(64));
  }

  const hasLeaf = take(1);
  ensure(hasLeaf === "00" || hasLeaf === "01", "its proof does not start with 0 or 1");
  const leaf = hasLeaf === "01" ? { path: take(32), valueHash: take(32) } : null;
  const count = [0, 1, 2, 3].reduce((sum, place) => sum + parseInt(take(1), 16) * 256 ** place, 0);
  ensure(count <= 256, "its proof has over 256 siblings");
  const siblings = Array.from({ length: count }, takeSibling);
  ensure(position === hex.length, "something follows its proof");
  return { leaf, siblings };
}

function firstBits(path: string, count: number): string {
  return BigInt(`0x${path}`).toString(2).padStart(256, "0").slice(0, count);
}

export function checkWitness({ key, value, proof }: Witness, stateRoot: string): void {
  const { leaf, siblings } = readProof(proof);
  const path = digestOf("state-key", StateKey, key);
  const bits = firstBits(path, siblings.length);
  if (value !== null) {
    ensure(value.kind === key.kind, "its value is of another variant than its key");
    ensure(leaf?.path === path, "its proof is not about its key");
    ensure(leaf.valueHash === hash(StateValue.write(value)), "its value is not the one in its proof");
  } else if (leaf !== null) {
    ensure(leaf.path !== path && firstBits(leaf.path, bits.length) === bits, "its proof does not show that the key has no value");
  }
  const root = siblings.reduce(
    (node, sibling, index) =>
      bits[bits.length - 1 - index] === "0" ? hash(innerPrefix, node, sibling) : hash(innerPrefix, sibling, node),
    leaf === null ? emptyHash : hash(leafPrefix, leaf.path, leaf.valueHash),
  );
  ensure(root === stateRoot, "its proof does not lead to the block's state root");
}
