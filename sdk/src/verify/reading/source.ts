import { PackError } from "../errors.js";

export type PackInput = Blob | Uint8Array | string;

export const chunkSize = 256 * 1024;

/** Reads a file from its start, holding little of it at once. */
export class Source {
  readonly size: number;
  position = 0;
  readonly #content: Blob | Uint8Array;
  #buffer: Uint8Array = new Uint8Array();
  #bufferStart = 0;

  constructor(input: PackInput) {
    // TextEncoder would silently turn a lone surrogate into U+FFFD.
    if (typeof input === "string" && /\p{Surrogate}/u.test(input)) throw new PackError("the text is not Unicode");
    this.#content = typeof input === "string" ? new TextEncoder().encode(input) : input;
    this.size = "size" in this.#content ? this.#content.size : this.#content.length;
  }

  get remaining(): number {
    return this.size - this.position;
  }

  /** The next bytes, or fewer at the end of the file. */
  async peek(length: number): Promise<Uint8Array> {
    const end = Math.min(this.position + length, this.size);
    if (!("size" in this.#content)) return this.#content.subarray(this.position, end);
    if (end > this.#bufferStart + this.#buffer.length) {
      const slice = this.#content.slice(this.position, Math.max(end, this.position + chunkSize));
      this.#buffer = new Uint8Array(await slice.arrayBuffer());
      this.#bufferStart = this.position;
    }
    return this.#buffer.subarray(this.position - this.#bufferStart, end - this.#bufferStart);
  }

  skip(length: number): void {
    if (length > this.remaining) throw new PackError("the file is cut short");
    this.position += length;
  }

  async take(length: number): Promise<Uint8Array> {
    const bytes = await this.peek(length);
    this.skip(length);
    return bytes;
  }
}
