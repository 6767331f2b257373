import { ensure } from "../errors.js";
import { type Codec, littleEndian } from "./codec.js";

export const minute = 60_000;
export const hour = 60 * minute;
export const day = 24 * hour;

const pattern = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.(\d{1,3})0*)?(Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)$/i;

export function formatTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString();
}

export const time: Codec<number> = {
  read(json) {
    const match = typeof json === "string" ? pattern.exec(json) : null;
    ensure(match !== null, "it is not an RFC 3339 time in whole milliseconds, as 2026-01-31T09:30:00Z");
    const [, date, clock, fraction = "", offset = ""] = match;
    const local = `${date}T${clock}.${fraction.padEnd(3, "0")}`;
    // Date.parse rolls 30 February and 24:00 over instead of refusing them.
    ensure(new Date(`${local}Z`).toJSON() === `${local}Z`, "there is no such time");
    const value = Date.parse(local + offset.toUpperCase());
    ensure(value >= 0, "the time is before 1970");
    return value;
  },
  write: (value) => littleEndian(value, 8),
};
