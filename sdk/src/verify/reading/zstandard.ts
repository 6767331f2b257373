import { concatBytes } from "@noble/hashes/utils.js";
import { Decompress } from "fzstd";
import { PackError } from "../errors.js";
import type { Source } from "./source.js";

const frameMagic = 0xfd2fb528;
const skippableMagic = 0x184d2a5;
const largestWindow = 2 ** 27;
const largestBlock = 2 ** 17;
/** Hashes and signatures do not compress, so a pack shrinks to about a fifth. Padding shrinks without end. */
const largestRatio = 100;
const freeBytes = 16 * 1024 * 1024;

interface FrameHeader {
  bytes: Uint8Array;
  window: number;
  contentSize: number | null;
  checksumLength: number;
}

function littleEndian(bytes: Uint8Array): number {
  return bytes.reduceRight((sum, byte) => sum * 256 + byte, 0);
}

function damaged(reason: string): PackError {
  return new PackError(`the Zstandard data cannot be read: ${reason}`);
}

export async function isZstandard(source: Source): Promise<boolean> {
  return littleEndian(await source.peek(4)) === frameMagic;
}

/** fzstd takes any window and expands all that it is given at once, so it gets checked frames, block by block. */
export async function* decompress(source: Source): AsyncGenerator<Uint8Array> {
  let left = source.size * largestRatio + freeBytes;
  while (source.remaining > 0) {
    if (await isZstandard(source)) {
      for await (const bytes of decompressFrame(source)) {
        left -= bytes.length;
        if (left < 0) throw damaged(`it unpacks to over ${largestRatio} times its size, which no pack does`);
        yield bytes;
      }
    } else {
      if (littleEndian(await source.take(4)) >>> 4 !== skippableMagic) throw damaged("other data follows it");
      source.skip(littleEndian(await source.take(4)));
    }
  }
}

async function readFrameHeader(source: Source): Promise<FrameHeader> {
  const start = await source.take(5);
  const flags = littleEndian(start.subarray(4));
  const singleSegment = (flags >> 5) & 1;
  const windowByte = await source.take(1 - singleSegment);
  const dictionary = await source.take((flags & 3) === 3 ? 4 : flags & 3);
  const size = await source.take(flags >> 6 === 0 ? singleSegment : 1 << (flags >> 6));
  const contentSize = size.length === 0 ? null : littleEndian(size) + (size.length === 2 ? 256 : 0);
  const descriptor = littleEndian(windowByte);
  const window = singleSegment ? (contentSize ?? 0) : 2 ** (10 + (descriptor >> 3)) * (1 + (descriptor & 7) / 8);
  if (littleEndian(dictionary) !== 0) throw damaged("it needs a dictionary");
  if (window > largestWindow) throw damaged("its window is over 128 MiB");
  return { bytes: concatBytes(start, windowByte, dictionary, size), window, contentSize, checksumLength: flags & 4 };
}

async function* decompressFrame(source: Source): AsyncGenerator<Uint8Array> {
  const frame = await readFrameHeader(source);
  const output: Uint8Array[] = [];
  const decoder = new Decompress((bytes) => output.push(bytes));
  let blockHeader = await source.take(3);
  let unsent: Uint8Array = concatBytes(frame.bytes, blockHeader);
  let produced = 0;
  for (let isLast = false; !isLast; ) {
    const fields = littleEndian(blockHeader);
    const isRun = ((fields >> 1) & 3) === 1;
    isLast = (fields & 1) === 1;
    if (fields >> 3 > Math.min(frame.window, largestBlock)) throw damaged("a block is too large");
    const block = await source.take(isRun ? 1 : fields >> 3);
    // The next header goes along because fzstd keeps every input that ends exactly with a block.
    blockHeader = await source.take(isLast ? frame.checksumLength : 3);
    try {
      decoder.push(concatBytes(unsent, block, blockHeader), isLast);
    } catch {
      throw damaged("a block is malformed");
    }
    unsent = new Uint8Array();
    for (const bytes of output.splice(0)) {
      produced += bytes.length;
      yield bytes;
    }
  }
  if (frame.contentSize !== null && produced !== frame.contentSize) throw damaged("a frame has another size than it says");
}
