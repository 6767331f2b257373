import { ensure } from "../errors.js";
import type { Frontier } from "../proofs/tree.js";
import type { Placed, SignedEntry } from "../types/entry.js";
import { endOf, type Line } from "../types/pack.js";
import type { Values } from "../types/state.js";

export function checkFits({ seq, time, height }: Placed, line: Line, commit: Values["commit"]): void {
  const { first, first_time, last_time } = line;
  const end = endOf(line);
  ensure(first <= seq && seq < end, "it is outside its line");
  ensure(first_time <= time && time <= last_time, "its time is outside its line's times");
  ensure(seq !== first || time === first_time, "its time is not its line's first_time");
  ensure(seq !== end - 1 || time === last_time, "its time is not its line's last_time");
  ensure(height < commit.height, "its height is not below its commit's");
}

/** A committed line while its entries are read. */
export class OpenLine {
  entriesInPeriod = 0;
  /** Its entries of the period that a disclosure names. */
  readonly disclosed: SignedEntry[] = [];
  #appended = 0;

  constructor(
    readonly line: Line,
    readonly commit: Values["commit"],
    private readonly frontier: Frontier,
  ) {}

  append(hash: string): void {
    this.frontier.append(hash);
    this.#appended += 1;
  }

  /** Returns whether its entries are proven. */
  close(): boolean {
    const { first, count, root } = this.line;
    if (this.#appended !== count) return false;
    ensure(this.frontier.root() === root, `the entries of the line from seq ${first} do not give the root that the chain fixed`);
    return true;
  }
}
