/** There is no verdict: the file is not a pack or package that this verifier reads, or an option is wrong. */
export class PackError extends Error {
  override name = "PackError";
}

/** What a failure means to an auditor, where that is not simply that the file was changed. */
export type Grounds =
  | "chain_id"
  | "genesis_hash"
  | "genesis_committee"
  | "chain"
  | "not_asked"
  | "not_hybrid"
  | "disowned"
  | "barred"
  | "checkpoint"
  | "unrelated_checkpoint"
  | "newer_checkpoint"
  | "disclosure"
  | "cosigned"
  | "log_key"
  | "quorum";

/** Something does not hold, which makes the verdict failed. */
export class Failure extends Error {
  constructor(
    message: string,
    public grounds?: Grounds,
  ) {
    super(message);
  }
}

/** A failure that shows two histories of one chain. */
export class Fork extends Failure {}

export function ensure(condition: boolean, otherwise: string, grounds?: Grounds): asserts condition {
  if (!condition) throw new Failure(otherwise, grounds);
}

export function ensureNoFork(condition: boolean, otherwise: string): asserts condition {
  if (!condition) throw new Fork(`the chain has two histories: ${otherwise}`);
}

/** Says where a failure of the step happened. Any `grounds` replace its own. */
export function within<T>(place: string, step: () => T, grounds?: Grounds): T {
  try {
    return step();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    error.message = `${place}: ${error.message}`;
    error.grounds = grounds ?? error.grounds;
    throw error;
  }
}

/** Keeps a failure's message short whatever a pack holds. */
export function quoted(text: string): string {
  return `"${text.length > 60 ? `${text.slice(0, 60)}…` : text}"`;
}
