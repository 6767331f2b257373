import { Failure } from "./errors.js";
import { runChecks } from "./package/checks.js";
import { parsePackage, readPackageText } from "./package/file.js";
import { labelled } from "./package/hashes.js";
import { type PackageOptions, readPinned } from "./package/options.js";
import type { PackageCheck, PackageReport } from "./package/report.js";
import type { PackInput } from "./reading/source.js";
import { failedSummary, verifiedSummary } from "./wording/package.js";

function reportOf(checks: PackageCheck[], records: number, package_hash: string | null): PackageReport {
  const failed = checks.filter(({ status }) => status === "fail");
  if (failed.length > 0) return { verdict: "failed", summary: failedSummary(failed), records, package_hash, checks };
  return { verdict: "verified", summary: verifiedSummary(records), records, package_hash, checks };
}

/** Gives a verdict on a signed package, or throws `PackError` if there can be none. */
export async function verifyPackage(source: PackInput, options: PackageOptions): Promise<PackageReport> {
  const text = await readPackageText(source);
  const pinned = await readPinned(options ?? {});
  try {
    const file = parsePackage(text);
    return reportOf(runChecks(file, pinned), file.records.length, labelled(file.hash));
  } catch (error) {
    if (error instanceof Failure) return reportOf([{ name: "format", status: "fail", detail: error.message }], 0, null);
    throw error;
  }
}
