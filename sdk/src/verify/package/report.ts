export interface PackageCheck {
  name: "format" | "signer" | "signature" | "expected-hash" | "record-hashes" | "chain-links" | "merkle-root" | "chain-intact" | "scope" | "timestamp";
  status: "pass" | "fail" | "info";
  detail: string;
}

export interface PackageReport {
  /** It is incomplete only if the package says so itself. */
  verdict: "verified" | "failed" | "incomplete";
  summary: string;
  /** How many the file holds; 0 if it is malformed. */
  records: number;
  /** As computed from the file; null if it is malformed. */
  package_hash: string | null;
  checks: PackageCheck[];
}
