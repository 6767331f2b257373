// Single proofs and disclosures, which are read whole.
import { PackError } from "../errors.js";
import { disclosureFormat, type OnRead, readSkeleton } from "./file.js";
import { type PackInput, Source } from "./source.js";
import { wholeText } from "./text.js";
import { isZstandard } from "./zstandard.js";

const largestFile = 64 * 1024 * 1024;

export async function readSmallText(input: PackInput): Promise<string> {
  const text = await wholeText(new Source(input), largestFile);
  if (text === null) throw new PackError("the file is over 64 MiB");
  return text;
}

/** Finds everything that is an error, and gives the well-formed text. */
export async function readDisclosureText(input: PackInput, onRead: OnRead): Promise<string> {
  if (await isZstandard(new Source(input))) throw new PackError("the file is compressed, which a disclosure never is");
  const text = await readSmallText(input);
  await readSkeleton(input, [disclosureFormat], onRead);
  return text;
}
