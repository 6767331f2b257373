import { concatBytes } from "@noble/hashes/utils.js";
import { PackError } from "../errors.js";
import { chunkSize, type Source } from "./source.js";
import { decompress, isZstandard } from "./zstandard.js";

async function* plainChunks(source: Source): AsyncGenerator<Uint8Array> {
  while (source.remaining > 0) yield await source.take(Math.min(chunkSize, source.remaining));
}

function decoderFor([first, second]: Uint8Array): TextDecoder {
  if (first === 0xff && second === 0xfe) return new TextDecoder("utf-16le", { fatal: true });
  if (first === 0xfe && second === 0xff) return new TextDecoder("utf-16be", { fatal: true });
  return new TextDecoder("utf-8", { fatal: true });
}

function decode(decoder: TextDecoder, bytes: Uint8Array, stream: boolean): string {
  try {
    return decoder.decode(bytes, { stream });
  } catch {
    throw new PackError("the file is not text in UTF-8 or UTF-16");
  }
}

/** The file's text in pieces, without compression or byte order mark. */
export async function* textChunks(source: Source): AsyncGenerator<string> {
  let decoder: TextDecoder | undefined;
  let start: Uint8Array = new Uint8Array();
  for await (const bytes of (await isZstandard(source)) ? decompress(source) : plainChunks(source)) {
    if (decoder) {
      yield decode(decoder, bytes, true);
      continue;
    }
    start = concatBytes(start, bytes);
    if (start.length < 2) continue;
    decoder = decoderFor(start);
    yield decode(decoder, start, true);
  }
  yield decoder ? decode(decoder, new Uint8Array(), false) : decode(decoderFor(start), start, false);
}

/** Null if the file, or its text once decompressed, is longer than the limit. */
export async function wholeText(source: Source, limit: number): Promise<string | null> {
  if (source.size > limit) return null;
  let text = "";
  for await (const chunk of textChunks(source)) {
    text += chunk;
    if (text.length > limit) return null;
  }
  return text;
}
