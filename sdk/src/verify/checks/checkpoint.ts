import { isPool } from "../encoding/scalars.js";
import { ensure, ensureNoFork } from "../errors.js";
import { isSame, nodeContinues, rootContinues } from "./continuity.js";
import { type Head, scopeRoot } from "./head.js";
import { comparePayments } from "./payments.js";
import { SessionComparison } from "./session-comparison.js";
import type { Subject } from "./subjects.js";

function startsWith<T>(items: T[], first: T[]): boolean {
  return isSame(items.slice(0, first.length), first);
}

function isUnder(subject: Subject, root: string | null): boolean {
  return subject.versions[0]?.terms.root_did === root;
}

function byDid({ subjects }: Head): Map<string, Subject> {
  return new Map(subjects.map((subject) => [subject.did, subject]));
}

function compareChains({ chain: pack }: Head, { chain: checkpoint }: Head): void {
  const rise = pack.header.height - checkpoint.header.height;
  ensureNoFork(rise !== 0 || isSame(pack.header, checkpoint.header), "the blocks differ at one height");
  ensureNoFork(Math.sign(rise) === Math.sign(pack.header.time - checkpoint.header.time), "the blocks' times are not in the order of their heights");
  for (const [index, { header }] of pack.handovers.entries()) {
    const other = checkpoint.handovers[index];
    ensureNoFork(other === undefined || isSame(header, other.header), `hand-over ${index} differs`);
  }
  ensure(rise >= 0, "the pack is older than the checkpoint", "newer_checkpoint");
  ensureNoFork(pack.handovers.length >= checkpoint.handovers.length, "the pack has fewer hand-overs");
}

function compareSubject(now: Subject, earlier: Subject, height: number): void {
  const sessionsOf = ({ sessions }: Subject) => sessions.map(({ id }) => id);
  ensureNoFork(startsWith(now.versions, earlier.versions), `the Terms of ${now.did} differ`);
  ensureNoFork(startsWith(now.halts, earlier.halts), `the halts of ${now.did} differ`);
  ensureNoFork(startsWith(sessionsOf(now), sessionsOf(earlier)), `the sessions of ${now.did} differ`);
  const added = [...now.versions.slice(earlier.versions.length), ...now.halts.slice(earlier.halts.length).map(({ at }) => at)];
  ensureNoFork(added.every((each) => each.height > height), `the checkpoint lacks Terms or a halt that ${now.did} had by then`);
  for (const [did, was] of earlier.roots) {
    const is = now.roots.get(did);
    ensureNoFork(is !== undefined && rootContinues(did, was, is, height), `the keys or the revocation of ${did} differ`);
  }
  for (const { did, since, proven } of earlier.nodes.filter((node) => !isPool(node.did))) {
    const is = now.nodes.find((node) => node.did === did);
    ensureNoFork(is?.since === since && nodeContinues(proven, is.proven, height), `the past of the node ${did} differs`);
  }
}

/** Compares the heads, and returns the comparisons that the pack's log has to finish. A subject whose payments cannot be compared goes into `uncompared`. */
export function compareWithCheckpoint(pack: Head, checkpoint: Head, uncompared: Set<string>): SessionComparison[] {
  const inPack = byDid(pack);
  const inCheckpoint = byDid(checkpoint);
  const { height } = checkpoint.chain.header;
  ensure(
    pack.subjects.some((subject) => inCheckpoint.has(subject.did) || isUnder(subject, scopeRoot(checkpoint))) ||
      checkpoint.subjects.some((subject) => isUnder(subject, scopeRoot(pack))),
    "it is about other subjects than the pack",
    "unrelated_checkpoint",
  );
  compareChains(pack, checkpoint);
  for (const subject of checkpoint.subjects) {
    ensureNoFork(inPack.has(subject.did) || !isUnder(subject, scopeRoot(pack)), `the pack lacks the agent ${subject.did}`);
  }
  return pack.subjects.flatMap((subject) => {
    const earlier = inCheckpoint.get(subject.did);
    if (earlier !== undefined && !comparePayments(subject, earlier, checkpoint)) uncompared.add(subject.did);
    if (earlier !== undefined) compareSubject(subject, earlier, height);
    else if (!isUnder(subject, scopeRoot(checkpoint))) return [];
    else ensureNoFork((subject.versions[0]?.height ?? Infinity) > height, `the checkpoint lacks the agent ${subject.did}`);
    return subject.sessions.map(({ id, head }, index) => new SessionComparison(id, earlier?.sessions[index]?.head ?? null, head, checkpoint.closedThrough));
  });
}
