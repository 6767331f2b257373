/** The node refused, or could not be asked. */
export class RpcError extends Error {
  override name = "RpcError";
  static readonly NOT_FOUND = -32004;

  /** `code` is null if no node answered. */
  constructor(
    readonly code: number | null,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The node's answer does not follow from the anchor, or is too old. Believe none of it. */
export class ProofError extends Error {
  override name = "ProofError";
}

/** A payment or an escrow failed, or may still apply. Try again with `number`, which cannot apply twice. */
export class MoneyError extends Error {
  override name = "MoneyError";
  /** That of the cause, if it is an `RpcError`. */
  readonly code: number | null;

  constructor(
    readonly id: string,
    readonly number: number,
    cause: RpcError | ProofError,
  ) {
    super(`number ${number}: ${cause.message}`, { cause });
    this.code = cause instanceof RpcError ? cause.code : null;
  }
}

/** The node has refused a guarded call, or holds it for approval. It did not run. The message is meant for the model. */
export class CallStopped extends Error {
  override name = "CallStopped";

  constructor(
    message: string,
    readonly outcome: { status: "allowed" | "refused" | "held"; reason?: string; rule?: string },
    readonly reference?: string,
  ) {
    super(message);
  }
}
