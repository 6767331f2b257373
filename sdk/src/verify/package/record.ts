import type { Reader } from "../encoding/codec.js";
import { asObject, member } from "../encoding/composites.js";
import { string } from "../encoding/scalars.js";
import { ensure } from "../errors.js";
import { type Json, JsonNumber } from "../reading/json.js";
import { canonical } from "./canonical.js";

const timePattern = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d):([0-5]\d|60)(?:\.(\d+))?(Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)$/i;

/** C's `%.2f`, which unlike `toFixed` rounds a tie to even, keeps the sign of zero and never has an exponent. */
function twoDecimals(value: number): string {
  if (value < 0 || Object.is(value, -0)) return `-${twoDecimals(-value)}`;
  if (Number.isInteger(value)) return `${BigInt(value)}.00`;
  // A tie is an odd number of eighths, and only .125 and .625 go down.
  return value % 0.5 === 0.125 ? value.toFixed(3).slice(0, -1) : value.toFixed(2);
}

const confidence: Reader<string> = {
  read(json) {
    if (json === null) return "";
    const value = json instanceof JsonNumber ? Number(json.text) : NaN;
    ensure(Number.isFinite(value), "it is not a number");
    return twoDecimals(value);
  },
};

/** An offset moves whole minutes, so the seconds stay text, which keeps microseconds and a leap second. */
const createdAt: Reader<string> = {
  read(json) {
    const match = timePattern.exec(string.read(json));
    ensure(match !== null, "it is not an RFC 3339 time");
    const [, date, clock, seconds, fraction = "", offset = ""] = match;
    const local = `${date}T${clock}:00.000`;
    ensure(new Date(`${local}Z`).toJSON() === `${local}Z`, "there is no such time");
    const utc = new Date(local + offset.toUpperCase()).toISOString();
    ensure(/^\d{4}-/.test(utc) && (seconds !== "60" || utc.includes("T23:59")), "there is no such time");
    return `${utc.slice(0, 17)}${seconds}.${fraction.slice(0, 6).padEnd(6, "0")}Z`;
  },
};

const stringOrEmpty: Reader<string> = { read: (json) => string.read(json ?? "") };
const context: Reader<string> = { read: (json) => canonical(asObject(json)) };

export type PackageRecord = ReturnType<typeof readRecord>;

/** `lines` has what the chain hash covers, by label and in order. */
export function readRecord(json: Json) {
  const members = asObject(json);
  return {
    chainHash: member(members, "chain_hash", string),
    lines: {
      prev: member(members, "prev_chain_hash", stringOrEmpty),
      tenant: member(members, "tenant_id", string),
      sequence: member(members, "sequence_id", string),
      agent: member(members, "agent_id", string),
      action: member(members, "action", string),
      input_hash: member(members, "input_hash", stringOrEmpty),
      output_hash: member(members, "output_hash", stringOrEmpty),
      confidence: members.has("confidence") ? member(members, "confidence", confidence) : "",
      policy_snapshot: member(members, "policy_snapshot", stringOrEmpty),
      model_id: member(members, "model_id", stringOrEmpty),
      context: member(members, "context_summary", context),
      created_at: member(members, "created_at", createdAt),
    },
  };
}
