import { string } from "../encoding/scalars.js";
import { ensure } from "../errors.js";
import { type Json, JsonNumber } from "../reading/json.js";

function canonicalNumber(text: string): string {
  const value = Number(text);
  if (/^-?\d+$/.test(text) && !Number.isSafeInteger(value)) return text;
  ensure(Number.isFinite(value), "a number is too large");
  return String(value);
}

/** RFC 8785, but an integer beyond ±(2^53−1) keeps its digits. */
export function canonical(json: Json): string {
  if (json instanceof JsonNumber) return canonicalNumber(json.text);
  if (Array.isArray(json)) return `[${json.map(canonical).join()}]`;
  if (json instanceof Map) {
    const members = [...json].sort(([one], [other]) => (one < other ? -1 : 1));
    return `{${members.map(([name, value]) => `${canonical(name)}:${canonical(value)}`).join()}}`;
  }
  return JSON.stringify(typeof json === "string" ? string.read(json) : json);
}
