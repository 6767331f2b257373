import { ensure } from "../errors.js";
import type { Frontier } from "../proofs/tree.js";
import type { SignedEntry } from "../types/entry.js";
import { endOf, type Line } from "../types/pack.js";
import type { Values } from "../types/state.js";

/** A committed line while its entries are read. */
export class OpenLine {
  entriesInPeriod = 0;
  #appended = 0;

  constructor(
    readonly line: Line,
    readonly commit: Values["commit"],
    private readonly frontier: Frontier,
  ) {}

  checkFits({ seq, time, height }: SignedEntry): void {
    const { first, first_time, last_time } = this.line;
    const end = endOf(this.line);
    ensure(first <= seq && seq < end, "it is outside the open line");
    ensure(first_time <= time && time <= last_time, "its time is outside its line's times");
    ensure(seq !== first || time === first_time, "its time is not its line's first_time");
    ensure(seq !== end - 1 || time === last_time, "its time is not its line's last_time");
    ensure(height < this.commit.height, "its height is not below its commit's");
  }

  append(hash: string): void {
    this.frontier.append(hash);
    this.#appended += 1;
  }

  /** Returns how many entries of the period are proven. */
  close(): number {
    const { first, count, root } = this.line;
    if (this.#appended !== count) return 0;
    ensure(this.frontier.root() === root, `the entries of the line from seq ${first} do not give the root that the chain fixed`);
    return this.entriesInPeriod;
  }
}
