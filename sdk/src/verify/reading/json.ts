import { ensure, quoted } from "../errors.js";

/** A number as it was written, since 1.0 and 1e0 are not whole numbers to a pack. */
export class JsonNumber {
  constructor(readonly text: string) {}
}

export type JsonObject = Map<string, Json>;
export type Json = null | boolean | string | JsonNumber | Json[] | JsonObject;

const greatestDepth = 64;
const token = /[^ \t\n\r,:]/g;
const scalar = /[\w.+-]+/y;

/** Parses text that JSON.parse has accepted, keeping the numbers' spelling and refusing repeated members. */
export function parseWellFormed(text: string): Json {
  let position = 0;

  function next(): string {
    token.lastIndex = position;
    const match = token.exec(text);
    if (!match) throw new SyntaxError("the JSON is not well-formed");
    position = match.index;
    return match[0];
  }

  function closes(bracket: string): boolean {
    const isClosed = next() === bracket;
    if (isClosed) position += 1;
    return isClosed;
  }

  function isEscaped(index: number): boolean {
    let before = index;
    while (text[before - 1] === "\\") before -= 1;
    return (index - before) % 2 === 1;
  }

  function readString(): string {
    const start = position;
    do position = text.indexOf('"', position + 1);
    while (isEscaped(position));
    position += 1;
    return JSON.parse(text.slice(start, position)) as string;
  }

  function readObject(depth: number): JsonObject {
    const members: JsonObject = new Map();
    while (!closes("}")) {
      const name = readString();
      ensure(!members.has(name), `the member ${quoted(name)} is repeated`);
      members.set(name, readValue(depth));
    }
    return members;
  }

  function readArray(depth: number): Json[] {
    const items: Json[] = [];
    while (!closes("]")) items.push(readValue(depth));
    return items;
  }

  function readValue(depth: number): Json {
    ensure(depth <= greatestDepth, "it is nested deeper than any type");
    const first = next();
    if (first === '"') return readString();
    if (first === "{" || first === "[") {
      position += 1;
      return first === "{" ? readObject(depth + 1) : readArray(depth + 1);
    }
    scalar.lastIndex = position;
    const word = scalar.exec(text)?.[0] ?? "";
    position += word.length;
    return /^[a-z]/.test(word) ? (JSON.parse(word) as boolean | null) : new JsonNumber(word);
  }

  return readValue(0);
}

export function parseJson(text: string): Json {
  JSON.parse(text);
  return parseWellFormed(text);
}
