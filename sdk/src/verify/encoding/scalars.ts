import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import { ensure } from "../errors.js";
import { JsonNumber } from "../reading/json.js";
import { type Codec, compact, littleEndian } from "./codec.js";

function whole(length: number, greatest: number): Codec<number> {
  return {
    read(json) {
      ensure(json instanceof JsonNumber && /^\d+$/.test(json.text), "it is not a whole number");
      const value = Number(json.text);
      ensure(value <= greatest, "the number is too large");
      return value;
    },
    write: (value) => littleEndian(value, length),
  };
}

export const u32 = whole(4, 2 ** 32 - 1);
export const u64 = whole(8, Number.MAX_SAFE_INTEGER);

export const amount: Codec<string> = {
  read(json) {
    ensure(typeof json === "string" && /^\d+$/.test(json), "it is not a string of digits");
    const digits = json.replace(/^0+(?=\d)/, "");
    ensure(digits.length <= 39 && BigInt(digits) < 2n ** 128n, "the amount is too large");
    return digits;
  },
  write: (value) => littleEndian(BigInt(value), 16),
};

export const double: Codec<number> = {
  read(json) {
    const value = json instanceof JsonNumber ? Number(json.text) : NaN;
    ensure(value >= 0 && value <= 1, "it is not a number from 0 to 1");
    return Math.abs(value);
  },
  write(value) {
    const view = new DataView(new ArrayBuffer(8));
    view.setFloat64(0, value, true);
    return bytesToHex(new Uint8Array(view.buffer));
  },
};

export const bool: Codec<boolean> = {
  read(json) {
    ensure(typeof json === "boolean", "it is not true or false");
    return json;
  },
  write: (value) => (value ? "01" : "00"),
};

/** Bytes are kept as lower-case hex without a prefix, so that equal bytes are equal strings. */
export function normalHex(text: string): string | null {
  const digits = text.startsWith("0x") ? text.slice(2) : text;
  return digits.length % 2 === 0 && !/[^0-9a-fA-F]/.test(digits) ? digits.toLowerCase() : null;
}

export const bytes: Codec<string> = {
  read(json) {
    const value = typeof json === "string" ? normalHex(json) : null;
    ensure(value !== null, "it is not hex");
    return value;
  },
  write: (value) => compact(value.length / 2) + value,
};

export function fixedBytes(length: number): Codec<string> {
  return {
    read(json) {
      const value = bytes.read(json);
      ensure(value.length === length * 2, `it is not ${length} bytes`);
      return value;
    },
    write: (value) => value,
  };
}

export const digest = fixedBytes(32);

export const string: Codec<string> = {
  read(json) {
    ensure(typeof json === "string" && !/\p{Surrogate}/u.test(json), "it is not a string of Unicode characters");
    return json;
  },
  write: (value) => bytes.write(bytesToHex(utf8ToBytes(value))),
};

const didKinds = ["agent", "machine", "validator", "human"];
const didPattern = new RegExp(`^did:tenzro:(${didKinds.join("|")}):[0-9a-f]{64}$`, "i");

const poolPattern = /^pool:[a-z0-9-]{1,27}$/i;

/** A pool is a machine whose 32 bytes are its name, filled up with zeros. */
function poolSpelledBy(machine: string): string | undefined {
  const pairs = /^did:tenzro:machine:(.*)/.exec(machine)?.[1]?.match(/../g) ?? [];
  const text = String.fromCharCode(...pairs.map((pair) => parseInt(pair, 16))).replace(/\0+$/, "");
  return poolPattern.test(text) && text === text.toLowerCase() ? text : undefined;
}

function machineOf(pool: string): string {
  return "did:tenzro:machine:" + Array.from(pool, (letter) => letter.charCodeAt(0).toString(16)).join("").padEnd(64, "0");
}

export function isPool(name: string): boolean {
  return name.startsWith("pool:");
}

export const did: Codec<string> = {
  read(json) {
    ensure(typeof json === "string" && (didPattern.test(json) || poolPattern.test(json)), "it is not a Tenzro DID");
    return poolSpelledBy(json.toLowerCase()) ?? json.toLowerCase();
  },
  write(name) {
    const value = isPool(name) ? machineOf(name) : name;
    return littleEndian(didKinds.indexOf(value.slice("did:tenzro:".length, -65)), 1) + value.slice(-64);
  },
};
