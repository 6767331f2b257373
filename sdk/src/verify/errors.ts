/** There is no verdict: the file is not a pack or package that this verifier reads, or an option is wrong. */
export class PackError extends Error {
  override name = "PackError";
}

/** Something does not hold, which makes the verdict failed. */
export class Failure extends Error {}

/** A failure that shows two histories of one chain. */
export class Fork extends Failure {}

export function ensure(condition: boolean, otherwise: string): asserts condition {
  if (!condition) throw new Failure(otherwise);
}

export function ensureNoFork(condition: boolean, otherwise: string): asserts condition {
  if (!condition) throw new Fork(`the chain has two histories: ${otherwise}`);
}

/** Says where a failure of the step happened. */
export function within<T>(place: string, step: () => T): T {
  try {
    return step();
  } catch (error) {
    if (error instanceof Failure) error.message = `${place}: ${error.message}`;
    throw error;
  }
}

/** Keeps a failure's message short whatever a pack holds. */
export function quoted(text: string): string {
  return `"${text.length > 60 ? `${text.slice(0, 60)}…` : text}"`;
}
