import { formatTime } from "../encoding/time.js";
import type { Package } from "../package/file.js";
import type { PackageCheck, PackageReport } from "../package/report.js";
import { counted, type Section } from "./sections.js";

export const statusLabels: Record<PackageCheck["status"], string> = { pass: "PASS", fail: "FAIL", info: "info" };

const neverProven = [
  "That nothing was left out. Records before or after those of a sequence, and whole sequences, leave no gap.",
  "That the operator did not rewrite the records before signing. A pack of the same period shows that.",
];

function extentOf({ scope }: Package): string {
  if (scope === null) return "It does not state their period or scope.";
  const whose = scope.sequence_id === null ? "the agents" : `session ${scope.sequence_id}`;
  return `They are of ${whose} of ${scope.tenant_id}, from ${formatTime(scope.from)} to ${formatTime(scope.to)}.`;
}

export function verifiedSummary(file: Package): string {
  const basis = "A package rests on the operator's key, while a pack rests on the chain.";
  return `The package of ${counted(file.records.length, "record")} is intact, and signed by the key that you gave. ${extentOf(file)} ${basis}`;
}

export function failedSummary(failed: PackageCheck[]): string {
  return `Something does not hold (${failed.map(({ name }) => name).join(", ")}). Do not rely on this package.`;
}

export function packageLimits({ verdict }: PackageReport): Section[] {
  return verdict !== "failed" ? [{ title: "What no package proves", lines: neverProven }] : [];
}
