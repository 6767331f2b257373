import { checkAsked } from "./checks/asked.js";
import { compareWithCheckpoint } from "./checks/checkpoint.js";
import { DisclosureCheck } from "./checks/disclosures.js";
import { checkHead, type Head } from "./checks/head.js";
import { LogCheck } from "./checks/log.js";
import { checkPeriod } from "./checks/period.js";
import type { SessionComparison } from "./checks/session-comparison.js";
import { checkWitnesses } from "./checks/witnesses.js";
import { Failure, PackError, within } from "./errors.js";
import { lapsesOf } from "./findings/lapses.js";
import type { Observer } from "./observer.js";
import { type Given, type Progress, readOptions, readWitnessPolicy, type VerifyOptions } from "./options.js";
import { checkpointFormat, type OnRead, packFormat, proofFormat, readRecords, readSkeleton, type Skeleton } from "./reading/file.js";
import { parseWellFormed } from "./reading/json.js";
import { readDisclosureText, readSmallText } from "./reading/small-files.js";
import type { PackInput } from "./reading/source.js";
import type { Report } from "./report.js";
import { Tally } from "./tally.js";
import { LogRecord } from "./types/pack.js";
import { authenticReport, failedReport } from "./verdict.js";
import { verifySingleProof } from "./verify-single-proof.js";

async function readEach<T>(noun: string, inputs: PackInput[], read: (input: PackInput) => Promise<T>): Promise<T[]> {
  const files: T[] = [];
  for (const input of inputs) {
    try {
      files.push(await read(input));
    } catch (error) {
      throw error instanceof PackError ? new PackError(`${noun} ${files.length + 1}: ${error.message}`) : error;
    }
  }
  return files;
}

function rethrow(error: unknown): never {
  throw error;
}

async function compareHeads(head: Head, checkpoints: Skeleton[], uncompared: Set<string>, onRead: OnRead): Promise<Map<string, SessionComparison[]>> {
  const bySession = new Map<string, SessionComparison[]>();
  for (const [index, skeleton] of checkpoints.entries()) {
    const place = `checkpoint ${index + 1}`;
    const earlier = await checkHead(skeleton, head.anchor, onRead).catch((error: unknown) =>
      within(place, () => rethrow(error), "checkpoint"),
    );
    const comparisons = within(place, () => compareWithCheckpoint(head, earlier, uncompared));
    for (const each of comparisons) bySession.set(each.session, [...(bySession.get(each.session) ?? []), each]);
  }
  return bySession;
}

async function checkPack(pack: Skeleton, given: Given, onRead: OnRead, observer: Observer | null): Promise<Report> {
  const head = await checkHead(pack, given.anchor, () => onRead(0));
  checkPeriod(head);
  const uncompared = new Set<string>();
  const comparisons = await compareHeads(head, given.checkpoints, uncompared, () => onRead(0));
  const unmet = within("not what was asked for", () => checkAsked(head, given.asked));

  observer?.begin(head);
  const tally = new Tally(observer);
  for (const finding of lapsesOf(head)) tally.findings.add(finding);
  const disclosures = new DisclosureCheck(given.disclosures);
  const log = new LogCheck(head, comparisons, given.asked.requireHybrid, tally, disclosures);
  let index = 0;
  for await (const text of readRecords(pack.input, onRead)) {
    within(`record ${index++} of the log`, () => log.record(LogRecord.read(parseWellFormed(text))));
  }
  within("the end of the log", () => log.finish());
  const vouching = checkWitnesses(head, log.cosigned, given.witnessPolicy);

  for (const { isCompared, session } of [...comparisons.values()].flat()) if (!isCompared) uncompared.add(session);
  return authenticReport(head, tally, uncompared, { unmet, vouching, disclosed: disclosures.finish() });
}

/** Gives a verdict on a pack or a single proof, or throws `PackError` if there can be none. */
export function verifyPack(pack: PackInput, options: VerifyOptions): Promise<Report> {
  return verifyObserved(pack, options, null);
}

export async function verifyObserved(pack: PackInput, options: VerifyOptions, observer: Observer | null): Promise<Report> {
  const { anchor, asked } = readOptions(options);
  const witnessPolicy = await readWitnessPolicy(options);
  const reporting = (stage: Progress["stage"]) => async (fraction: number) => {
    await options.onProgress?.({ stage, fraction });
  };
  const onRead = reporting("reading");
  const skeleton = await readSkeleton(pack, [packFormat, proofFormat], onRead);
  const checkpoints = await readEach("checkpoint", options.checkpoints ?? [], (input) => readSkeleton(input, [checkpointFormat, packFormat], onRead));
  const disclosures = await readEach("disclosure", options.disclosures ?? [], (input) => readDisclosureText(input, onRead));
  const given = { anchor, asked, witnessPolicy, checkpoints, disclosures };
  try {
    if (skeleton.format === proofFormat) return verifySingleProof(await readSmallText(pack), given);
    return await checkPack(skeleton, given, reporting("checking"), observer);
  } catch (error) {
    if (error instanceof Failure) return failedReport(error, skeleton.format === proofFormat ? "proof" : "pack");
    throw error;
  }
}
