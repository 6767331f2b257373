// Anchor files and witness policies, which say whom the auditor trusts.
import { readPolicy, type WitnessPolicy } from "../cosigning/policy.js";
import { asObject, sparse, split } from "../encoding/composites.js";
import { string } from "../encoding/scalars.js";
import { Failure, PackError } from "../errors.js";
import { Anchor, type AnchorFile } from "../types/chain.js";
import { parseJson } from "./json.js";
import { type PackInput, Source } from "./source.js";
import { wholeText } from "./text.js";
import { isZstandard } from "./zstandard.js";

const mebibyte = 1024 * 1024;
const extraFields = { log_key: string, witness_policy: string };

async function readFile<T>(noun: string, input: PackInput, largestMebibytes: number, read: (text: string) => T): Promise<T> {
  try {
    if (await isZstandard(new Source(input))) throw new PackError("it is compressed");
    const text = await wholeText(new Source(input), largestMebibytes * mebibyte);
    if (text === null) throw new PackError(`it is over ${largestMebibytes} MiB`);
    return read(text);
  } catch (error) {
    if (error instanceof SyntaxError) throw new PackError(`${noun}: it is not JSON`);
    throw error instanceof Failure || error instanceof PackError ? new PackError(`${noun}: ${error.message}`) : error;
  }
}

export function readAnchorFile(input: PackInput): Promise<AnchorFile> {
  return readFile("the anchor file", input, 2, (text) => {
    const [extras, anchor] = split(asObject(parseJson(text)), Object.keys(extraFields));
    return { ...Anchor.read(anchor), ...sparse(extraFields).read(extras) };
  });
}

export function readPolicyFile(input: PackInput): Promise<WitnessPolicy> {
  return readFile("the witness policy", input, 1, readPolicy);
}
