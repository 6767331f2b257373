import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import { fromBase64 } from "../encoding/base64.js";
import { ensure } from "../errors.js";
import { isKeyName, type NoteKey } from "./key.js";

const largestHeadBytes = 128 * 1024;
const mostLines = 64;
const idBytes = 4;

export interface SignatureLine {
  name: string;
  id: string;
  signature: Uint8Array;
}

/** A head of the log of blocks. Reading it checks none of its signatures. */
export interface SignedHead {
  body: string;
  origin: string;
  size: number;
  root: string;
  lines: SignatureLine[];
}

function readLine(text: string): SignatureLine {
  const [dash, name = "", encoded = "", ...rest] = text.split(" ");
  const bytes = fromBase64(encoded);
  ensure(dash === "\u2014" && isKeyName(name) && rest.length === 0 && bytes !== null && bytes.length > idBytes, "a signature line is not well-formed");
  return { name, id: bytesToHex(bytes.subarray(0, idBytes)), signature: bytes.subarray(idBytes) };
}

export function readSignedHead(text: string): SignedHead {
  const bytes = utf8ToBytes(text);
  ensure(bytes.length <= largestHeadBytes, "it is over 128 KiB");
  ensure(bytes.every((byte) => byte >= 0x20 || byte === 0x0a), "it has a control character");
  ensure(text.endsWith("\n"), "its last line has no end");
  const [origin = "", size = "", encodedRoot = "", blank, ...lines] = text.slice(0, -1).split("\n");
  const root = fromBase64(encodedRoot, 32);
  ensure(/^(0|[1-9]\d*)$/.test(size) && Number.isSafeInteger(Number(size)), "its size is not a decimal number below 2^53");
  ensure(root !== null, "its root is not 32 bytes in Base64");
  ensure(blank === "", "no empty line follows its body");
  ensure(lines.length >= 1 && lines.length <= mostLines, "it does not have 1 to 64 signature lines");
  return { body: `${origin}\n${size}\n${encodedRoot}\n`, origin, size: Number(size), root: bytesToHex(root), lines: lines.map(readLine) };
}

export function linesOf({ lines }: SignedHead, key: NoteKey): SignatureLine[] {
  return lines.filter(({ name, id }) => name === key.name && id === key.id);
}
