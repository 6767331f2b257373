import { forgePack, treeRoot } from "./pack.js";

function pathOf(leaves, index) {
  if (leaves.length === 1) return [];
  const half = 2 ** Math.ceil(Math.log2(leaves.length) - 1);
  const [left, right] = [leaves.slice(0, half), leaves.slice(half)];
  return index < half ? [...pathOf(left, index), treeRoot(right)] : [...pathOf(right, index - half), treeRoot(left)];
}

/** The single proof of one entry of the plan's pack. */
export function forgeProof({ seq = 1, witnesses = ["node", "session_key", "eras"], ...plan } = {}) {
  const { chain, state, log } = forgePack({ version: 2, ...plan });
  const [{ line, commit, commit_state, position, path }, entries] = [log[0].line, log.slice(1).map(({ entry }) => entry)];
  const inclusion = { entry_path: pathOf(entries.map(({ hash }) => hash), seq), line, commit, position, line_path: path };
  const chosen = state.filter(({ key }) => witnesses.some((kind) => kind in key));
  return { format: "tenzro-proof", version: 2, chain, state: [...chosen, commit_state], audit: { entry: entries[seq], inclusion } };
}
