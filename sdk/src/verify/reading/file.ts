import { ensure, PackError, quoted, within } from "../errors.js";
import { type JsonObject, parseWellFormed } from "./json.js";
import { JsonStream, notJson } from "./json-stream.js";
import { type PackInput, Source } from "./source.js";
import { textChunks } from "./text.js";

export const packFormat = "tenzro-evidence-pack";
export const checkpointFormat = "tenzro-checkpoint";
export const proofFormat = "tenzro-proof";
export const disclosureFormat = "tenzro-disclosure";

export const bareItem = "the file is an entry without the chain's proof, so it cannot be checked offline; run `tenzro agent audit proof DID SEQ --out FILE`";

const largestRecord = 256 * 1024;
const largestWitness = 16 * 1024 * 1024;
const mostWitnesses = 10_000_000;
const largestHead = 64 * 1024 * 1024;

export type OnRead = (fraction: number) => void | Promise<void>;

export type Kind = "pack" | "package";

type Part = { kind: "member"; name: string; text: string } | { kind: "log" | "state" | "end of state" } | { kind: "record" | "witness"; text: string };

/** A well-formed file of a known format, without its two lists. */
export interface Skeleton {
  input: PackInput;
  format: string;
  members: { name: string; text: string }[];
  logs: number;
  states: number;
}

async function* reportingChunks(source: Source, onRead: OnRead): AsyncGenerator<string> {
  for await (const chunk of textChunks(source)) {
    await onRead(source.position / Math.max(source.size, 1));
    yield chunk;
  }
}

async function* witnesses(stream: JsonStream): AsyncGenerator<Part> {
  yield { kind: "state" };
  let count = 0;
  if ((await stream.peek()) !== "]") {
    do {
      if (++count > mostWitnesses) throw new PackError("the state has over ten million witnesses");
      yield { kind: "witness", text: await stream.value(largestWitness, "a witness is over 16 MiB") };
    } while (await stream.accept(","));
  }
  await stream.expect("]");
  yield { kind: "end of state" };
}

async function* parts(input: PackInput, onRead: OnRead): AsyncGenerator<Part> {
  const stream = new JsonStream(reportingChunks(new Source(input), onRead));
  let allowance = largestHead;
  async function headValue(): Promise<string> {
    const text = await stream.value(allowance, "the text outside the two lists is over 64 MiB");
    allowance -= text.length;
    return text;
  }

  await stream.expect("{");
  if ((await stream.peek()) !== "}") {
    do {
      if ((await stream.peek()) !== '"') throw notJson();
      const name = JSON.parse(await headValue()) as string;
      await stream.expect(":");
      if (name === "log" && (await stream.accept("["))) {
        yield { kind: "log" };
        if ((await stream.peek()) !== "]") {
          do yield { kind: "record", text: await stream.value(largestRecord, "a record of the log is over 256 KiB") };
          while (await stream.accept(","));
        }
        await stream.expect("]");
      } else if (name === "state" && (await stream.accept("["))) {
        yield* witnesses(stream);
      } else {
        yield { kind: "member", name, text: await headValue() };
      }
    } while (await stream.accept(","));
  }
  await stream.expect("}");
  if ((await stream.peek()) !== "") throw notJson();
}

/** What a file looks like, by its first telling member. No verdict rests on this. */
export async function kindOf(input: PackInput): Promise<Kind | null> {
  try {
    for await (const part of parts(input, () => {})) {
      if (part.kind !== "member" || part.name === "format" || part.name === "audit") return "pack";
      if (part.name === "package_id") return "package";
    }
  } catch {
    // Verifying it says what is wrong.
  }
  return null;
}

function textsOf(members: Skeleton["members"], name: string): string[] {
  return members.filter((member) => member.name === name).map(({ text }) => text);
}

function formatOf(members: Skeleton["members"], formats: string[]): string {
  const named = textsOf(members, "format").map((text) => JSON.parse(text) as unknown);
  const format = formats.find((known) => named.length > 0 && named.every((name) => name === known));
  if (format !== undefined) return format;
  if (formats.includes(packFormat) && textsOf(members, "package_id").length > 0) {
    throw new PackError("the file is a signed package, which needs the operator's public key or its fingerprint, and no anchor");
  }
  if (formats.includes(proofFormat) && named.length === 0 && textsOf(members, "audit").length > 0) throw new PackError(bareItem);
  if (formats.includes(proofFormat) && named[0] === disclosureFormat) throw new PackError("the file is a disclosure; give it beside its pack or single proof");
  throw new PackError(`the file's format is not ${formats.join(" or ")}`);
}

function checkVersion(members: Skeleton["members"], versions: string[]): void {
  const named = textsOf(members, "version");
  if (named.length > 0 && named.every((text) => versions.includes(text))) return;
  throw new PackError(`the file's version is not ${versions.join(" or ")}, so it may need a newer verifier`);
}

/** The first pass, which finds everything that is an error. */
export async function readSkeleton(input: PackInput, formats: string[], onRead: OnRead): Promise<Skeleton> {
  const members: Skeleton["members"] = [];
  let [logs, states] = [0, 0];
  for await (const part of parts(input, onRead)) {
    if (part.kind === "log") logs += 1;
    if (part.kind === "state") states += 1;
    if (part.kind === "member" && members.push(part) > 1000) throw new PackError("the file has too many members for a pack");
  }
  const format = formatOf(members, formats);
  const isSmall = format === proofFormat || format === disclosureFormat;
  checkVersion(members, isSmall ? ["2"] : ["1", "2"]);
  const lacksLog = textsOf(members, "log").length > 0 || (format === packFormat && logs === 0);
  if (lacksLog && !isSmall) throw new PackError("the file's log is not a list");
  return { input, format, members, logs, states };
}

/** The members other than `format`, `version` and the two lists. */
export function headMembers({ format, members, logs, states }: Skeleton): JsonObject {
  ensure(states === 1, 'the member "state" is missing, repeated or not a list');
  ensure(logs <= 1, 'the member "log" is repeated');
  ensure(format === packFormat || logs === 0, "a checkpoint has no log");
  const head: JsonObject = new Map();
  for (const { name, text } of members) {
    ensure(!head.has(name), `the member ${quoted(name)} is repeated`);
    head.set(name, within(quoted(name), () => parseWellFormed(text)));
  }
  head.delete("format");
  head.delete("version");
  return head;
}

/** The second pass. */
export async function* readWitnesses({ input }: Skeleton, onRead: OnRead): AsyncGenerator<string> {
  for await (const part of parts(input, onRead)) {
    if (part.kind === "witness") yield part.text;
    if (part.kind === "end of state") return;
  }
}

/** The third pass. */
export async function* readRecords(input: PackInput, onRead: OnRead): AsyncGenerator<string> {
  for await (const part of parts(input, onRead)) if (part.kind === "record") yield part.text;
}
