import type { DisclosedCall } from "../report.js";
import { partsIn } from "../types/parts.js";

/** Each line begins with the report's own words, so that a disclosed text cannot pose as another line. */
export function disclosedLines(calls: DisclosedCall[]): string[] {
  return calls.flatMap(({ session, seq, parts }) =>
    partsIn(parts).map(([part, { digest, text }]) => {
      const shown = text === null ? `the digest of its ${part}: ${digest}` : `its ${part}: ${text}`;
      return `Entry ${seq} of session ${session}, ${shown}`;
    }),
  );
}
