import type { Ledger } from "../ledger/ledger.js";
import type { Progress, VerifyOptions } from "../options.js";
import type { PackageCheck, PackageReport } from "../package/report.js";
import type { Report } from "../report.js";
import { callsIntroduction } from "../wording/calls.js";
import { givenSection } from "../wording/given.js";
import { packageLimits, statusLabels } from "../wording/package.js";
import { findingsNotice, sectionsOf, verdictMeaning } from "../wording/sections.js";
import { CallList } from "./call-list.js";
import { noteElement } from "./call-table.js";
import { button, element, holding, section } from "./elements.js";
import { policyElements, termsElements } from "./rules.js";
import { saveReport } from "./saving.js";

const result = document.getElementById("result") as HTMLElement;
let callList: CallList | null = null;

window.addEventListener("beforeprint", () => callList?.showForPrint());
window.addEventListener("afterprint", () => callList?.showPage());

function banner(kind: string, title: string, lines: (string | null)[]): HTMLElement {
  const paragraphs = lines.filter((line) => line !== null).map((line) => element("p", line));
  return Object.assign(holding("div", [element("h2", title), ...paragraphs], `verdict ${kind}`), { tabIndex: -1 });
}

function checkRow({ name, status, detail }: PackageCheck): HTMLElement {
  return holding("tr", [element("td", statusLabels[status]), element("th", name), element("td", detail)], status);
}

/** The focus moves to the verdict, so that a screen reader says it and the keyboard goes on from there. */
function show(verdict: HTMLElement, rest: HTMLElement[] = []): void {
  result.replaceChildren(verdict);
  for (const each of rest) result.append(each);
  verdict.focus({ preventScroll: true });
  result.scrollIntoView({ block: "start" });
}

function ledgerElements(ledger: Ledger): HTMLElement[] {
  if (ledger.head === null) return [];
  callList = ledger.calls.length === 0 ? null : new CallList(ledger);
  const calls = [element("h3", "Calls"), ...callsIntroduction(ledger).map(noteElement), ...(callList === null ? [] : [callList.element])];
  return [...termsElements(ledger.head.subjects), ...policyElements(ledger.policies), ...calls];
}

export function clearResult(): void {
  callList = null;
  result.replaceChildren();
}

export function showBusy(): void {
  result.replaceChildren(element("p", "Checking every record…"), element("progress"));
}

export function showProgress({ stage, fraction }: Progress): void {
  const bar = element("progress");
  bar.value = fraction;
  result.replaceChildren(element("p", stage === "reading" ? "Step 1 of 2: reading…" : "Step 2 of 2: checking every entry…"), bar);
}

export function showError(message: string): void {
  show(banner("error", "NO VERDICT", [`Nothing was verified: ${message}.`]));
}

export function showReport(report: Report, ledger: Ledger, given: VerifyOptions, fileName: string): void {
  const lines = [verdictMeaning(report), report.vouching?.text ?? null, findingsNotice(report), `File: ${fileName}`];
  const verdict = banner(report.verdict, report.verdict.toUpperCase(), lines);
  const sections = sectionsOf(report, [givenSection(given)]).flatMap(section);
  if (report.verdict === "failed") return show(verdict, sections);
  const controls = holding("div", [button("Save the report", () => saveReport(result, ledger)), button("Print", () => window.print())], "controls");
  show(verdict, [controls, ...sections, ...ledgerElements(ledger)]);
}

export function showPackageReport(report: PackageReport, fileName: string): void {
  const verdict = banner(report.verdict, report.verdict.toUpperCase(), [report.summary, `File: ${fileName}`]);
  show(verdict, [element("h3", "Checks"), holding("table", report.checks.map(checkRow)), ...packageLimits(report).flatMap(section)]);
}
