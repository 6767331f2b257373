import { ensure, within } from "../errors.js";
import { checkWitness } from "../proofs/witness.js";
import type { Keys, StateKey, Values, Witness } from "../types/state.js";

/** Unique for a key, because its fields are numbers, DIDs and digests of one spelling. */
function nameOf({ kind, content }: { kind: string; content: StateKey["content"] }): string {
  const fields = Object.entries(content).map(([name, value]) => `${name} ${value}`);
  return `${kind}(${fields.sort().join(", ")})`;
}

export type StateReader = Pick<State, "read" | "readOrNull">;

/** The proven part of the chain's state, which remembers what has been read. */
export class State {
  readonly #values = new Map<string, Witness["value"]>();
  readonly #unread = new Set<string>();

  constructor(
    witnesses: Witness[],
    private readonly stateRoot: string,
  ) {
    for (const witness of witnesses) this.add(witness);
  }

  add(witness: Witness): void {
    const name = nameOf(witness.key);
    ensure(!this.#values.has(name), `${name} has two witnesses`);
    within(`the witness of ${name}`, () => checkWitness(witness, this.stateRoot));
    this.#values.set(name, witness.value);
    this.#unread.add(name);
  }

  readOrNull<Kind extends keyof Keys>(kind: Kind, content: Keys[Kind]): Values[Kind] | null {
    const name = nameOf({ kind, content });
    const value = this.#values.get(name);
    ensure(value !== undefined, `${name} has no witness`);
    this.#unread.delete(name);
    return value === null ? null : (value.content as Values[Kind]);
  }

  read<Kind extends keyof Keys>(kind: Kind, content: Keys[Kind]): Values[Kind] {
    const value = this.readOrNull(kind, content);
    ensure(value !== null, `the chain has no ${nameOf({ kind, content })}`);
    return value;
  }

  ensureAllRead(owner: string): void {
    const [name] = this.#unread;
    ensure(name === undefined, `the witness of ${name} does not belong to ${owner}`);
  }
}
