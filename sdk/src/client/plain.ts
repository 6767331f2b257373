// Between the JSON that users see and the values that the codecs read and write.
import type { Codec } from "../verify/encoding/codec.js";
import { formatTime } from "../verify/encoding/time.js";
import { Failure } from "../verify/errors.js";
import { parseJson } from "../verify/reading/json.js";

const times = new Set(["time", "from", "to", "expires_at", "claim_by", "held_until"]);

export function fromPlain<T>(codec: Codec<T>, value: unknown): T {
  return codec.read(parseJson(JSON.stringify(value ?? null, (_, each: unknown) => (typeof each === "bigint" ? String(each) : each))));
}

/** For what the caller gave. */
export function fromArgument<T>(name: string, codec: Codec<T>, value: unknown): T {
  try {
    return fromPlain(codec, value);
  } catch (error) {
    throw error instanceof Failure ? new TypeError(`${name}: ${error.message}`) : error;
  }
}

export function toPlain(value: unknown, name = ""): unknown {
  if (typeof value === "number" && times.has(name)) return formatTime(value);
  if (Array.isArray(value)) return value.map((each) => toPlain(each));
  if (typeof value !== "object" || value === null) return value;
  if ("kind" in value && "content" in value) return value.content === null ? value.kind : { [String(value.kind)]: toPlain(value.content) };
  return Object.fromEntries(Object.entries(value).map(([member, each]) => [member, toPlain(each, member)]));
}

/** A misspelt demand that is ignored would let something pass that should not. */
export function refuseUnknown(options: object, names: string[]): void {
  const unknown = Object.keys(options).find((name) => !names.includes(name));
  if (unknown !== undefined) throw new TypeError(`the option ${JSON.stringify(unknown)} is unknown`);
}
