// One entry with its inclusion proof, as a single proof and the client's `audit` item have it.
import { statement } from "../encoding/hashes.js";
import { ensure } from "../errors.js";
import { checkSignature } from "../proofs/signature.js";
import { rootFromPath } from "../proofs/tree.js";
import type { Anchor } from "../types/chain.js";
import { sessionId, type SignedEntry } from "../types/entry.js";
import { endOf, Line } from "../types/pack.js";
import type { Inclusion } from "../types/single-proof.js";
import type { Values } from "../types/state.js";
import { checkContent } from "./content.js";
import { breachOfEra, schemeAt } from "./eras.js";
import { checkFits } from "./open-line.js";
import type { StateReader } from "./state.js";

interface Recorder {
  node: Values["node"];
  key: Values["session_key"];
}

function checkAuthentic(state: StateReader, entry: SignedEntry): Recorder {
  const { session, height } = entry;
  const node = state.readOrNull("node", { node: session.node });
  ensure(node !== null, "the entry's node is not registered");
  ensure(node.identity === entry.identity, "the entry's level of identity is not its node's");
  ensure(entry.key < node.session_keys, "the node certified no such session key");
  const key = state.read("session_key", { node: session.node, number: entry.key });
  ensure(key.from <= height && height <= key.until, "the session key is not certified for the entry's height");
  checkSignature(entry.signature, entry.hash, key.key, schemeAt(state.read("eras", {}), height));
  return { node, key };
}

function checkCommitted(anchor: Anchor, state: StateReader, entry: SignedEntry, inclusion: Inclusion): Values["commit"] {
  const { line, position, line_path, entry_path } = inclusion;
  const commit = state.readOrNull("commit", { node: line.session.node, number: inclusion.commit });
  ensure(commit !== null, "the node has made no such commit");
  ensure(rootFromPath(statement(anchor, "line", Line, line), position, commit.lines, line_path) === commit.root, "the line does not reach the root of its commit");
  ensure(sessionId(line.session) === entry.sessionId, "the entry's session is not its line's");
  checkFits(entry, line, commit);
  ensure(rootFromPath(entry.hash, entry.seq, endOf(line), entry_path) === line.root, "the entry does not reach its line's root");
  return commit;
}

/** Returns what the chain says of the entry's node, and the commit that fixed it. */
export function checkLoneEntry(anchor: Anchor, state: StateReader, entry: SignedEntry, inclusion: Inclusion | null) {
  checkContent(anchor, entry);
  const { node, key } = checkAuthentic(state, entry);
  ensure(inclusion !== null, "the entry is not committed, or this node does not hold its session; send it with its inclusion proof");
  const commit = checkCommitted(anchor, state, entry, inclusion);
  const isDisowned = [node, key].some(({ compromise }) => compromise !== null && compromise.since <= commit.height);
  ensure(!isDisowned, "it is disowned: its key was declared compromised by the time of its commit", "disowned");
  const breach = breachOfEra(state.read("eras", {}), entry, commit);
  ensure(breach !== "barred_identity", "its level of identity could not record then", "barred");
  ensure(breach === null, "it has no ML-DSA-65 leg, and was committed over a day after the switch to hybrid records", "barred");
  return { node, commit };
}
