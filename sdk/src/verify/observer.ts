import type { Head } from "./checks/head.js";
import type { Subject } from "./checks/subjects.js";
import type { FindingKind } from "./report.js";
import type { SignedEntry } from "./types/entry.js";

/** Sees a pack's content while it is checked. It has no say in the verdict, and must discard all if that is failed. */
export interface Observer {
  begin(head: Head): void;
  /** Every entry, also those outside the period. */
  entry(subject: Subject, entry: SignedEntry, findings: FindingKind[]): void;
  /** Whether the entries since the last closed line are proven. */
  lineClosed(isProven: boolean): void;
  policy(text: string): void;
}
