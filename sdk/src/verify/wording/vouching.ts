import type { Vouching } from "../report.js";

export function vouchingText({ by, witnesses, no_later_than }: Omit<Vouching, "text">, validators: number, wasOnceAlone: boolean): string {
  const claim = `that this history existed no later than ${no_later_than}`;
  if (by === "operator") return `The operator alone vouches ${claim}, and could have rewritten it. This verdict rests on no outside witness.`;
  const doubt = wasOnceAlone ? " One validator once decided alone, and could still sign another history from then on." : "";
  if (by === "committee") return `A committee of ${validators} validators vouches ${claim}.${doubt} This verdict rests on no outside witness.`;
  if (witnesses.length === 1) return `The witness ${witnesses.join()} vouches ${claim}.`;
  return `The witnesses ${witnesses.slice(0, -1).join(", ")} and ${witnesses.at(-1)} vouch for this history. By your policy's quorum, it existed no later than ${no_later_than}.`;
}
