import { ensure } from "../errors.js";
import type { Anchor } from "../types/chain.js";
import { entryHash, fieldOf, type SignedEntry } from "../types/entry.js";
import { commitmentOf, partsIn } from "../types/parts.js";

/** What must hold of an entry whatever the chain's state is. */
export function checkContent(anchor: Anchor, entry: SignedEntry): void {
  ensure(entry.hash === entryHash(anchor, entry), "its hash is not that of its content");
  for (const [part, opening] of partsIn(entry.openings)) {
    ensure(commitmentOf(opening) === fieldOf(entry, part), `the opening of its part "${part}" does not give the commitment`);
  }
  if (entry.event.kind !== "tool_call") return;
  const { decided_at, decided_height } = entry.event.content;
  ensure(decided_at <= entry.time && decided_height <= entry.height, "the call was decided after it was recorded");
}
