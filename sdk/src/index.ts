export { PackError } from "./verify/errors.js";
export type { Progress, VerifyOptions } from "./verify/options.js";
export type { PackInput } from "./verify/reading/source.js";
export type { Finding, FindingKind, MissingRange, Report } from "./verify/report.js";
export { verifyPack } from "./verify/verify-pack.js";
