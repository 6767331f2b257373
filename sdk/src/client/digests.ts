import { hashText } from "../verify/encoding/hashes.js";

/** RFC 8785 of what JSON.stringify would send, with a bigint as its digits. */
function canonical(given: unknown): string | undefined {
  const value = given instanceof Object && "toJSON" in given && typeof given.toJSON === "function" ? (given.toJSON() as unknown) : given;
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${Array.from(value, (each) => canonical(each) ?? "null").join()}]`;
  const members = Object.entries(value)
    .sort(([one], [other]) => (one < other ? -1 : 1))
    .map(([name, each]) => [JSON.stringify(name), canonical(each)])
    .filter(([, text]) => text !== undefined);
  return `{${members.map((member) => member.join(":")).join()}}`;
}

/** An entry's `arguments_digest`. Give an integer beyond 2^53 as a bigint. */
export function argumentsDigest(value?: unknown): string {
  return hashText(canonical(value) ?? "{}");
}

/** An entry's `result_digest`, of an MCP result or error. */
export function resultDigest(result: object): string {
  return argumentsDigest({ ...result, _meta: undefined, resultType: undefined });
}
