import { type Failure, Fork, type Grounds } from "../errors.js";

export type Noun = "pack" | "proof";

const reasons: Record<Grounds | "fork" | "changed", (noun: Noun) => string> = {
  changed: (noun) => `This ${noun} was changed, or was not made correctly. Ask for it again.`,
  chain_id: (noun) => `The chain id differs; check the anchor. If it is right, this ${noun} is of another chain.`,
  genesis_hash: (noun) => `The genesis hash differs; check the anchor. If it is right, this ${noun} is of another chain.`,
  genesis_committee: (noun) => `The genesis committee root differs; check the anchor. If it is right, this ${noun} is of another chain.`,
  chain: (noun) => `The validators of your anchor did not sign this ${noun}'s block; check the anchor. If it is right, this ${noun} was changed or is of another chain.`,
  not_asked: (noun) => `This ${noun} is about another agent or root than you asked for.`,
  not_hybrid: (noun) => `This ${noun} lacks the post-quantum signatures that you asked for.`,
  disowned: () => "An entry was signed with a key that has been declared compromised, so anyone may have written it.",
  barred: () => "The entry was recorded in a way that the chain's rules did not allow at that time.",
  checkpoint: () => "A checkpoint that you gave was changed, or is of another chain.",
  unrelated_checkpoint: () => "A checkpoint that you gave is about other agents than this pack.",
  newer_checkpoint: () => "This pack is older than a checkpoint that you gave. Ask for a newer pack.",
  fork: () => "This pack and a checkpoint show two different histories of one chain. Keep both files, since together they prove it.",
  disclosure: (noun) => `A disclosure was changed, or is not about this ${noun}'s proven entries.`,
  cosigned: (noun) => `This ${noun} does not fit the witnessed history that it names. It was changed, or it comes from a second history.`,
  log_key: () => "The log key in your witness policy did not sign this history; check the policy.",
  quorum: (noun) => `Too few of the witnesses in your policy vouch for this history. Check the policy, or ask for a ${noun} that they have cosigned.`,
};

export function reasonOf(failure: Failure, noun: Noun): string {
  return reasons[failure instanceof Fork ? "fork" : (failure.grounds ?? "changed")](noun);
}
