import { PackError } from "../errors.js";

const notSpace = /[^ \t\n\r]/g;
const stringStop = /["\\]/g;
const containerStop = /["[\]{}]/g;
const scalarStop = /[ \t\n\r,\]}]/g;

export function notJson(): PackError {
  return new PackError("the text is not one JSON object");
}

/** Cuts JSON that arrives in pieces into punctuation and whole values. */
export class JsonStream {
  readonly #chunks: AsyncIterator<string>;
  #text = "";
  #position = 0;

  constructor(chunks: AsyncIterator<string>) {
    this.#chunks = chunks;
  }

  /** The next character that is not white space, or "" at the end. */
  async peek(): Promise<string> {
    do {
      const found = this.#seek(notSpace);
      if (found !== "") return found;
    } while (await this.#nextChunk());
    return "";
  }

  async accept(character: string): Promise<boolean> {
    const isNext = (await this.peek()) === character;
    if (isNext) this.#position += 1;
    return isNext;
  }

  async expect(character: string): Promise<void> {
    if (!(await this.accept(character))) throw notJson();
  }

  /** The text of the next value, which is well-formed JSON. */
  async value(limit: number, whenTooLong: string): Promise<string> {
    const isScalar = !'{["'.includes(await this.peek());
    let text = "";
    let start = this.#position;
    let depth = 0;
    let inString = false;
    for (let isWhole = false; !isWhole; ) {
      const found = this.#seek(isScalar ? scalarStop : inString ? stringStop : containerStop);
      if (found === "") {
        text += this.#text.slice(start);
        start = 0;
        if (text.length > limit) throw new PackError(whenTooLong);
        if (!(await this.#nextChunk())) throw notJson();
      } else if (isScalar) {
        isWhole = true;
      } else {
        this.#position += found === "\\" ? 2 : 1;
        if (found === '"') inString = !inString;
        else if (found === "{" || found === "[") depth += 1;
        else if (found === "}" || found === "]") depth -= 1;
        isWhole = depth === 0 && !inString;
      }
    }
    text += this.#text.slice(start, this.#position);
    if (text.length > limit) throw new PackError(whenTooLong);
    try {
      JSON.parse(text);
    } catch {
      throw notJson();
    }
    return text;
  }

  #seek(pattern: RegExp): string {
    pattern.lastIndex = this.#position;
    const match = pattern.exec(this.#text);
    this.#position = match ? match.index : Math.max(this.#position, this.#text.length);
    return match ? match[0] : "";
  }

  async #nextChunk(): Promise<boolean> {
    const next = await this.#chunks.next();
    // An escape can reach one character into the next chunk.
    this.#position -= this.#text.length;
    this.#text = next.done ? "" : next.value;
    return !next.done;
  }
}
