import type { Json } from "../reading/json.js";

export interface Reader<T> {
  read(json: Json): T;
}

/** A type of the format: read strictly from JSON, and written as SCALE in hex. */
export interface Codec<T> extends Reader<T> {
  write(value: T): string;
}

export type Value<C> = C extends Codec<infer T> ? T : never;

export function littleEndian(value: number | bigint, length: number): string {
  const bigEndian = value.toString(16).padStart(length * 2, "0");
  let reversed = "";
  for (let end = bigEndian.length; end > 0; end -= 2) reversed += bigEndian.slice(end - 2, end);
  return reversed;
}

export function compact(length: number): string {
  if (length < 2 ** 6) return littleEndian(length * 4, 1);
  if (length < 2 ** 14) return littleEndian(length * 4 + 1, 2);
  return littleEndian(length * 4 + 2, 4);
}
