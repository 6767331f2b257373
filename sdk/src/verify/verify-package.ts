import { Failure } from "./errors.js";
import { runChecks } from "./package/checks.js";
import { type Package, parsePackage, readPackageText } from "./package/file.js";
import { labelled } from "./package/hashes.js";
import { type PackageOptions, readPinned } from "./package/options.js";
import type { PackageCheck, PackageReport } from "./package/report.js";
import type { PackInput } from "./reading/source.js";
import { failedSummary, verifiedSummary } from "./wording/package.js";

function reportOf(checks: PackageCheck[], file: Package | null): PackageReport {
  const facts = { records: file?.records.length ?? 0, package_hash: file && labelled(file.hash), checks };
  const failed = checks.filter(({ status }) => status === "fail");
  if (file === null || failed.length > 0) return { verdict: "failed", summary: failedSummary(failed), ...facts };
  if (file.gaps.length === 0) return { verdict: "verified", summary: verifiedSummary(file), ...facts };
  checks.push({ name: "scope", status: "fail", detail: file.gaps.join("; ") });
  return { verdict: "incomplete", summary: `The node says that records may be missing: ${file.gaps.join("; ")}. ${verifiedSummary(file)}`, ...facts };
}

/** Gives a verdict on a signed package, or throws `PackError` if there can be none. */
export async function verifyPackage(source: PackInput, options: PackageOptions): Promise<PackageReport> {
  const text = await readPackageText(source);
  const pinned = await readPinned(options ?? {});
  try {
    const file = parsePackage(text);
    return reportOf(runChecks(file, pinned), file);
  } catch (error) {
    if (error instanceof Failure) return reportOf([{ name: "format", status: "fail", detail: error.message }], null);
    throw error;
  }
}
