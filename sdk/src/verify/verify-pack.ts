import { checkAsked } from "./checks/asked.js";
import { compareWithCheckpoint } from "./checks/checkpoint.js";
import { checkHead, type Head } from "./checks/head.js";
import { LogCheck } from "./checks/log.js";
import { checkPeriod } from "./checks/period.js";
import type { SessionComparison } from "./checks/session-comparison.js";
import { Failure, PackError, within } from "./errors.js";
import { lapsesOf } from "./findings/lapses.js";
import { type Progress, readOptions, type VerifyOptions } from "./options.js";
import { checkpointFormat, type OnRead, type Outline, packFormat, readOutline, readRecords } from "./reading/file.js";
import { parseWellFormed } from "./reading/json.js";
import type { PackInput } from "./reading/source.js";
import type { Report } from "./report.js";
import { Tally } from "./tally.js";
import { LogRecord } from "./types/pack.js";
import { authenticReport, failedReport } from "./verdict.js";

async function readCheckpoints(inputs: PackInput[], onRead: OnRead): Promise<Outline[]> {
  const outlines: Outline[] = [];
  for (const input of inputs) {
    try {
      outlines.push(await readOutline(input, [checkpointFormat, packFormat], onRead));
    } catch (error) {
      throw error instanceof PackError ? new PackError(`checkpoint ${outlines.length + 1}: ${error.message}`) : error;
    }
  }
  return outlines;
}

async function compareHeads(head: Head, checkpoints: Outline[], uncompared: Set<string>, onRead: OnRead): Promise<Map<string, SessionComparison[]>> {
  const bySession = new Map<string, SessionComparison[]>();
  for (const [index, outline] of checkpoints.entries()) {
    const place = `checkpoint ${index + 1}`;
    const earlier = await checkHead(outline, head.anchor, onRead).catch((error: unknown) =>
      within(place, () => {
        throw error;
      }),
    );
    const comparisons = within(place, () => compareWithCheckpoint(head, earlier, uncompared));
    for (const each of comparisons) bySession.set(each.session, [...(bySession.get(each.session) ?? []), each]);
  }
  return bySession;
}

/** Gives a verdict on a pack, or throws `PackError` if there can be none. */
export async function verifyPack(pack: PackInput, options: VerifyOptions): Promise<Report> {
  const { anchor, asked } = readOptions(options);
  const reporting = (stage: Progress["stage"]) => async (fraction: number) => {
    await options.onProgress?.({ stage, fraction });
  };
  const outline = await readOutline(pack, [packFormat], reporting("reading"));
  const checkpoints = await readCheckpoints(options.checkpoints ?? [], reporting("reading"));
  try {
    const head = await checkHead(outline, anchor, () => reporting("checking")(0));
    checkPeriod(head);
    const uncompared = new Set<string>();
    const comparisons = await compareHeads(head, checkpoints, uncompared, () => reporting("checking")(0));
    const unmet = within("not what was asked for", () => checkAsked(head, asked));

    const tally = new Tally();
    for (const finding of lapsesOf(head)) tally.findings.add(finding);
    const log = new LogCheck(head, comparisons, asked.requireHybrid, tally);
    let index = 0;
    for await (const text of readRecords(pack, reporting("checking"))) {
      within(`record ${index++} of the log`, () => log.record(LogRecord.read(parseWellFormed(text))));
    }
    within("the end of the log", () => log.finish());

    for (const { isCompared, session } of [...comparisons.values()].flat()) if (!isCompared) uncompared.add(session);
    return authenticReport(head, tally, uncompared, unmet);
  } catch (error) {
    if (error instanceof Failure) return failedReport(error);
    throw error;
  }
}
