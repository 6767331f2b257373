import type { Connection } from "./connection.js";
import { CallStopped } from "./errors.js";

export interface GuardOptions {
  /** The run that the calls belong to, or a function that gives it at each call. */
  run?: string | (() => string | undefined);
  /** Whether a held call waits for its approver, for as long as the node lets it. It does by default. */
  wait?: boolean;
  /** Hears that a result was not recorded. The tool has run, so its caller gets the result all the same. */
  onUnrecorded?: (error: unknown) => void;
}

interface Begun {
  call: string | null;
  outcome: CallStopped["outcome"];
  message?: string;
  reference?: string;
}

function warn(error: unknown): void {
  console.warn("The node has not recorded a tool's result:", error);
}

/** JSON would hide these, and the node would decide on something else than the tool gets. */
function refuseLoss(name: string, value: unknown): unknown {
  const isLost = value instanceof Map || value instanceof Set || (typeof value === "number" && !Number.isFinite(value));
  if (isLost) throw new TypeError(`the argument ${JSON.stringify(name)} has no JSON; pass an object, an array or a finite number`);
  return value;
}

/** `work` runs only once the node has allowed it. Its first argument is what the node decides on. */
export function guard<Arguments, Rest extends unknown[], Result>(
  connection: Connection,
  tool: string,
  work: (given: Arguments, ...rest: Rest) => Result,
  { run, wait = true, onUnrecorded = warn }: GuardOptions,
): (given: Arguments, ...rest: Rest) => Promise<Awaited<Result>> {
  if (work.constructor.name.endsWith("GeneratorFunction")) throw new TypeError("a generator works after it has returned, so it cannot be guarded");
  return async (given, ...rest): Promise<Awaited<Result>> => {
    JSON.stringify(given, refuseLoss);
    const { call, outcome, message, reference } = await connection.call<Begun>("tenzro_beginCall", { tool, arguments: given, run: typeof run === "function" ? run() : run, wait });
    if (outcome.status !== "allowed") throw new CallStopped(message ?? outcome.status, outcome, reference);

    const report = (result: unknown, is_error: boolean): Promise<unknown> => connection.call("tenzro_endCall", { call, result: result ?? null, is_error }).catch(onUnrecorded);
    try {
      const result = await work(given, ...rest);
      await report(result, false);
      return result;
    } catch (error) {
      await report(String(error), true);
      throw error;
    }
  };
}
