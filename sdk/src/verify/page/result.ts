import type { Progress } from "../options.js";
import type { PackageCheck, PackageReport } from "../package/report.js";
import type { Report } from "../report.js";
import { packageLimits, statusLabels } from "../wording/package.js";
import { findingsNotice, type Section, sectionsOf, verdictMeaning } from "../wording/sections.js";
import { visible } from "../wording/visible.js";

const result = document.getElementById("result") as HTMLElement;

function element<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, text = ""): HTMLElementTagNameMap[Tag] {
  const created = document.createElement(tag);
  created.textContent = visible(text);
  return created;
}

function banner(kind: string, title: string, lines: (string | null)[]): HTMLElement {
  const box = element("div");
  box.className = `verdict ${kind}`;
  box.append(element("h2", title), ...lines.filter((line) => line !== null).map((line) => element("p", line)));
  return box;
}

function section({ title, lines }: Section): HTMLElement[] {
  const list = element("ul");
  for (const line of lines) list.append(element("li", line));
  return [element("h3", title), list];
}

function checkRow({ name, status, detail }: PackageCheck): HTMLElement {
  const row = element("tr");
  row.className = status;
  row.append(element("td", statusLabels[status]), element("th", name), element("td", detail));
  return row;
}

function show(...children: HTMLElement[]): void {
  result.replaceChildren(...children);
  result.scrollIntoView({ block: "start" });
}

export function clearResult(): void {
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

export function showReport(report: Report, fileName: string): void {
  const lines = [verdictMeaning(report), report.vouching?.text ?? null, findingsNotice(report), `File: ${fileName}`];
  show(banner(report.verdict, report.verdict.toUpperCase(), lines), ...sectionsOf(report).flatMap(section));
}

export function showPackageReport(report: PackageReport, fileName: string): void {
  const checks = element("table");
  checks.append(...report.checks.map(checkRow));
  const verdict = banner(report.verdict, report.verdict.toUpperCase(), [report.summary, `File: ${fileName}`]);
  show(verdict, element("h3", "Checks"), checks, ...packageLimits(report).flatMap(section));
}
