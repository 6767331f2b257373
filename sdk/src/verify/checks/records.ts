import { statement } from "../encoding/hashes.js";
import { ensure, within } from "../errors.js";
import { checkSignature } from "../proofs/signature.js";
import { rootFromPath } from "../proofs/tree.js";
import { checkWitness } from "../proofs/witness.js";
import type { SignedEntry } from "../types/entry.js";
import type { Signature } from "../types/keys.js";
import { type EdgeRecord, endOf, Line, type LineRecord, SessionReceipt } from "../types/pack.js";
import type { Values } from "../types/state.js";
import { checkContent } from "./content.js";
import { schemeAt } from "./eras.js";
import type { Head } from "./head.js";
import type { ProvenNode } from "./subjects.js";

interface Signed {
  key: number;
  height: number;
  signature: Signature;
}

function nodeOf(head: Head, did: string): ProvenNode {
  const node = head.nodes.get(did);
  ensure(node !== undefined, "its node is not a recorded node of the subjects");
  return node;
}

function checkSigned({ eras }: Head, node: ProvenNode, { key, height, signature }: Signed, message: string): void {
  const certified = node.keys[key];
  ensure(certified !== undefined, `its node has no key ${key}`);
  ensure(certified.from <= height && height <= certified.until, `key ${key} does not sign at height ${height}`);
  checkSignature(signature, message, certified.key, schemeAt(eras, height));
}

/** Returns the commit that holds the line. */
export function checkCommitted(head: Head, { line, commit, commit_state, position, path }: EdgeRecord): Values["commit"] {
  const { key, value } = commit_state;
  within("commit_state", () => checkWitness(commit_state, head.chain.header.state_root));
  ensure(
    key.kind === "commit" && key.content.node === line.session.node && key.content.number === commit,
    "commit_state is not about that commit of the line's node",
  );
  ensure(value?.kind === "commit", "the chain has no such commit");
  const root = rootFromPath(statement(head.anchor, "line", Line, line), position, value.content.lines, path);
  ensure(root === value.content.root, "the line is not in its commit");
  return value.content;
}

export function checkReceipt(head: Head, { line, receipt }: LineRecord): void {
  const { session, root, last_time: time } = line;
  const content = { session, size: endOf(line), root, time, height: receipt.height, key: receipt.key };
  const message = statement(head.anchor, "session-receipt", SessionReceipt, content);
  within("receipt", () => checkSigned(head, nodeOf(head, session.node), receipt, message));
}

export function checkEntry(head: Head, entry: SignedEntry): void {
  const node = nodeOf(head, entry.session.node);
  checkContent(head.anchor, entry);
  ensure(entry.identity === node.record.identity, "its level of identity is not its node's");
  checkSigned(head, node, entry, entry.hash);
}

export function checkNotDisowned(head: Head, entry: SignedEntry, commit: Values["commit"]): void {
  const { record, keys } = nodeOf(head, entry.session.node);
  for (const compromise of [record.compromise, keys[entry.key]?.compromise]) {
    if (!compromise) continue;
    const { since, declared } = compromise;
    ensure(since > commit.height, `it is disowned: block ${declared} declared its key compromised since block ${since}`, "disowned");
  }
}
