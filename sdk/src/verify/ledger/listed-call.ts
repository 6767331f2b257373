import type { Ruled } from "../findings/approvals.js";
import type { FindingKind } from "../report.js";
import type { Context } from "../types/context.js";
import type { Call } from "../types/event.js";
import type { Person } from "../types/parts.js";

export interface Place {
  session: string;
  seq: number;
  /** Shared by the entries of a line, and known once that line is closed. */
  line: { isProven: boolean };
}

/** A model's reply, with the calls that it asked for. */
export interface Reply extends Place {
  asks: NonNullable<Context["asks"]>;
}

/** What a report shows of one call. */
export interface ListedCall extends Place {
  time: number;
  agent: { did: string; name: string | null };
  call: Pick<Call, "upstream" | "tool" | "surface" | "outcome" | "completion" | "policy" | "approval" | "arguments_digest" | "inputs_digest">;
  termsVersion: number;
  context: Pick<Context, "run" | "asked_by" | "model_id" | "input_tokens" | "output_tokens">;
  person: Person | "hidden" | null;
  /** The signed ruling on a held call, or the valid approval that a call has spent. */
  ruled: Ruled | null;
  findings: FindingKind[];
}

export function listedPartOf({ upstream, tool, surface, outcome, completion, policy, approval, arguments_digest, inputs_digest }: Call): ListedCall["call"] {
  return { upstream, tool, surface, outcome, completion, policy, approval, arguments_digest, inputs_digest };
}

export function listedContextOf({ run, asked_by, model_id, input_tokens, output_tokens }: Context): ListedCall["context"] {
  return { run, asked_by, model_id, input_tokens, output_tokens };
}
