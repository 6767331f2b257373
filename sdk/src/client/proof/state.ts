import { State, type StateReader } from "../../verify/checks/state.js";
import type { Value } from "../../verify/encoding/codec.js";
import { list, struct } from "../../verify/encoding/composites.js";
import { formatTime } from "../../verify/encoding/time.js";
import { Failure } from "../../verify/errors.js";
import { checkChain } from "../../verify/proofs/chain.js";
import { type Anchor, ChainProof, type Header } from "../../verify/types/chain.js";
import { type Keys, type Values, Witness } from "../../verify/types/state.js";
import { ProofError } from "../errors.js";
import { fromPlain } from "../plain.js";

const Certified = struct({ chain: ChainProof, state: list(Witness) });

/** What does not hold in a proof is the node's fault, and says nothing about an item. */
export function proving<T>(step: () => T): T {
  try {
    return step();
  } catch (error) {
    throw error instanceof Failure ? new ProofError(`the node's proof does not hold: ${error.message}`) : error;
  }
}

/** The part of a recent block's state that a node has proven. */
export class ProvenState implements StateReader {
  readonly header: Header;
  readonly #state: State;

  constructor(
    readonly anchor: Anchor,
    maxAgeMs: number,
    proof: { chain?: unknown; state?: unknown } | undefined,
  ) {
    const { chain, state }: Value<typeof Certified> = proving(() => fromPlain(Certified, { chain: proof?.chain, state: proof?.state }));
    proving(() => checkChain(anchor, chain));
    if (chain.header.time < Date.now() - maxAgeMs) throw new ProofError(`the proof's block was made at ${formatTime(chain.header.time)}, which is too long ago`);
    this.header = chain.header;
    this.#state = proving(() => new State(state, chain.header.state_root));
  }

  readOrNull<Kind extends keyof Keys>(kind: Kind, key: Keys[Kind]): Values[Kind] | null {
    return proving(() => this.#state.readOrNull(kind, key));
  }

  read<Kind extends keyof Keys>(kind: Kind, key: Keys[Kind]): Values[Kind] {
    return proving(() => this.#state.read(kind, key));
  }
}
