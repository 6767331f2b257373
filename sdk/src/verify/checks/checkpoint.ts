import { ensure, ensureNoFork } from "../errors.js";
import { type Head, scopeRoot } from "./head.js";
import { comparePayments } from "./payments.js";
import { SessionComparison } from "./session-comparison.js";
import type { ProvenSession, Subject } from "./subjects.js";

/** Values that were read have their members in one order and one spelling. */
function isSame(one: unknown, other: unknown): boolean {
  return JSON.stringify(one) === JSON.stringify(other);
}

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

function compareSubject(now: Subject, earlier: Subject, height: number): SessionComparison[] {
  const sessionsOf = ({ sessions }: Subject) => sessions.map(({ id }) => id);
  ensureNoFork(startsWith(now.versions, earlier.versions), `the Terms of ${now.did} differ`);
  ensureNoFork(startsWith(now.halts, earlier.halts), `the halts of ${now.did} differ`);
  ensureNoFork(startsWith(sessionsOf(now), sessionsOf(earlier)), `the sessions of ${now.did} differ`);
  const added = [...now.versions.slice(earlier.versions.length), ...now.halts.slice(earlier.halts.length).map(({ at }) => at)];
  ensureNoFork(added.every((each) => each.height > height), `the checkpoint lacks Terms or a halt that ${now.did} had by then`);
  for (const [root, { revoked }] of earlier.roots) {
    ensureNoFork(revoked === null || isSame(revoked, now.roots.get(root)?.revoked), `the revocation of ${root} differs`);
  }
  return earlier.sessions.map(({ id, head }, index) => new SessionComparison(id, head, (now.sessions[index] as ProvenSession).head));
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
    if (earlier !== undefined) return compareSubject(subject, earlier, height);
    const existed = (subject.versions[0]?.height ?? Infinity) <= height;
    ensureNoFork(!existed || !isUnder(subject, scopeRoot(checkpoint)), `the checkpoint lacks the agent ${subject.did}`);
    return [];
  });
}
