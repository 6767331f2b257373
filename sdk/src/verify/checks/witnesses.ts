import type { WitnessPolicy } from "../cosigning/policy.js";
import { checkQuorum, type Quorum } from "../cosigning/quorum.js";
import { readSignedHead, type SignedHead } from "../cosigning/signed-head.js";
import { statement } from "../encoding/hashes.js";
import { formatTime } from "../encoding/time.js";
import { ensure, within } from "../errors.js";
import { Frontier, isConsistent, peaksOf, type Tree } from "../proofs/tree.js";
import { checkWitness } from "../proofs/witness.js";
import type { Vouching } from "../report.js";
import { type Anchor, type ChainProof, type Committee, Header } from "../types/chain.js";
import { type Cosigned, mostCosigned } from "../types/cosigned.js";
import type { Witness } from "../types/state.js";
import { vouchingText } from "../wording/vouching.js";

/** A chain proof that holds under the anchor, with the committee that certified its block. */
interface Certified {
  anchor: Anchor;
  chain: ChainProof;
  committee: Committee;
}

/** The block's own state names its ancestors, so a block of another history has another tree. */
function treeOfBlock(anchor: Anchor, header: Header, history: Witness): Tree {
  checkWitness(history, header.state_root);
  ensure(history.key.kind === "history", "it is about another key");
  ensure(history.value?.kind === "history", "the block's state has none");
  const { first, peaks } = history.value.content;
  ensure(first < header.height, "its first block is not below the block");
  const before = header.height - first;
  ensure(peaks.length === peaksOf(before), "it does not have one peak for each set bit of its size");
  const frontier = new Frontier(before, peaks);
  frontier.append(statement(anchor, "header", Header, header));
  return { size: before + 1, root: frontier.root() };
}

function checkCosigned({ anchor, chain }: Certified, { history, head: text, path }: Cosigned): SignedHead {
  const tree = within("history", () => treeOfBlock(anchor, chain.header, history));
  const head = readSignedHead(text);
  ensure(head.origin === `tenzro/${anchor.genesis_hash}`, "its origin is not that of the anchor");
  ensure(isConsistent(tree, head, path), "the block and its ancestors are not the start of the log that was signed", "cosigned");
  return head;
}

function hasLoneSigner({ members }: Committee): boolean {
  const total = members.reduce((sum, { power }) => sum + BigInt(power), 0n);
  return members.some(({ power }) => 3n * BigInt(power) > 2n * total);
}

function vouchingOf({ chain, committee }: Certified, quorum: Quorum | null): Vouching {
  const facts: Omit<Vouching, "text"> =
    quorum === null
      ? { by: hasLoneSigner(committee) ? "operator" : "committee", witnesses: [], no_later_than: formatTime(chain.header.time) }
      : { by: "witnesses", witnesses: quorum.names, no_later_than: formatTime(quorum.since) };
  const wasOnceAlone = [chain.genesis_committee, ...chain.handovers.map((handover) => handover.next_committee)].some(hasLoneSigner);
  return { ...facts, text: vouchingText(facts, committee.members.length, wasOnceAlone) };
}

/** Returns who vouches for the block. */
export function checkWitnesses(block: Certified, cosigned: Cosigned[], policy: WitnessPolicy | null): Vouching {
  return within("witnesses", () => {
    ensure(cosigned.length <= mostCosigned, `there are over ${mostCosigned} cosigned heads`);
    const heads = cosigned.map((each, index) => within(`head ${index + 1}`, () => checkCosigned(block, each)));
    return vouchingOf(block, policy && checkQuorum(heads, policy));
  });
}
