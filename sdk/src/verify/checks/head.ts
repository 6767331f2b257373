import { ensure, within } from "../errors.js";
import { checkChain } from "../proofs/chain.js";
import { headMembers, type OnRead, readWitnesses, type Skeleton } from "../reading/file.js";
import { parseWellFormed } from "../reading/json.js";
import type { Anchor, ChainProof, Committee } from "../types/chain.js";
import { PackHead, type Scope } from "../types/pack.js";
import { type Values, Witness } from "../types/state.js";
import { State } from "./state.js";
import { type ProvenNode, readSubjects, type Subject } from "./subjects.js";

/** All outside the log of a pack or a checkpoint, once it holds. */
export interface Head {
  anchor: Anchor;
  scope: Scope;
  chain: ChainProof;
  committee: Committee;
  subjects: Subject[];
  eras: Values["eras"];
  nodes: Map<string, ProvenNode>;
  closedThrough: number;
}

function checkAnchor(named: Anchor, given: Anchor): void {
  const otherwise = "anchor: the file is of another chain than the anchor that was given";
  ensure(named.chain_id === given.chain_id, otherwise, "chain_id");
  ensure(named.genesis_hash === given.genesis_hash, otherwise, "genesis_hash");
  ensure(named.genesis_committee_root === given.genesis_committee_root, otherwise, "genesis_committee");
}

export async function checkHead(skeleton: Skeleton, anchor: Anchor, onRead: OnRead): Promise<Head> {
  const { anchor: named, scope, chain } = PackHead.read(headMembers(skeleton));
  checkAnchor(named, anchor);
  const committee = within("chain", () => checkChain(anchor, chain));
  const state = new State([], chain.header.state_root);
  for await (const text of readWitnesses(skeleton, onRead)) within("state", () => state.add(Witness.read(parseWellFormed(text))));
  const { subjects, eras } = within("state", () => readSubjects(state, scope));
  const nodes = new Map<string, ProvenNode>();
  let closedThrough = chain.header.time;
  for (const { did, since, proven } of subjects.flatMap((subject) => subject.nodes)) {
    if (proven === null) continue;
    nodes.set(did, proven);
    if (proven.record.retirement !== null) continue;
    closedThrough = Math.min(closedThrough, Math.max(proven.record.closed_through, since - 1));
  }
  return { anchor, scope, chain, committee, subjects, eras, nodes, closedThrough };
}

export function scopeRoot({ scope }: Head): string | null {
  return "root_did" in scope ? scope.root_did : null;
}
