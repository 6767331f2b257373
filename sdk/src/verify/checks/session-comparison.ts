import { ensureNoFork } from "../errors.js";
import { endOf, type Line } from "../types/pack.js";
import type { Values } from "../types/state.js";

/** Compares a session of the pack with its head in a checkpoint, which is null if the session came later. */
export class SessionComparison {
  readonly #hasSameHead: boolean;
  #hasLine = false;
  #hasMet = false;

  constructor(
    readonly session: string,
    private readonly earlier: Values["head"] | null,
    head: Values["head"],
    private readonly closedThrough: number,
  ) {
    this.#hasSameHead = head.size === earlier?.size && this.#agrees(head);
    ensureNoFork(earlier === null || this.#hasSameHead || head.size > earlier.size, `the head of session ${session} does not follow the checkpoint's`);
  }

  get isCompared(): boolean {
    return this.earlier === null || this.#hasMet || (this.#hasSameHead && !this.#hasLine);
  }

  see(line: Line, role: "early" | "late" | "line"): void {
    const isNew = line.first >= (this.earlier?.size ?? 0);
    ensureNoFork(!isNew || line.first_time > this.closedThrough, "the line adds entries to a period that the checkpoint has closed");
    if (this.earlier === null) return;
    const { size, last_time } = this.earlier;
    const end = endOf(line);
    ensureNoFork(line.first >= size || end <= size, "the line crosses the checkpoint's head");
    ensureNoFork(end !== size || this.#agrees(line), "the line ends at the checkpoint's head, and differs from it");
    ensureNoFork(line.first < size || line.first_time >= last_time, "the line follows the checkpoint's head, and is older than it");
    if (role === "line") this.#hasLine = true;
    if (role !== "late" && end === size) this.#hasMet = true;
  }

  #agrees({ root, last_time }: { root: string; last_time: number }): boolean {
    return root === this.earlier?.root && last_time === this.earlier.last_time;
  }
}
