import type { Progress } from "../options.js";
import type { Report } from "../report.js";
import { findingsNotice, sectionsOf, verdictMeanings } from "../wording/sections.js";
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

function show(...children: HTMLElement[]): void {
  result.replaceChildren(...children);
  result.scrollIntoView({ block: "start" });
}

export function clearResult(): void {
  result.replaceChildren();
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
  const sections = sectionsOf(report).flatMap(({ title, lines }) => {
    const list = element("ul");
    list.append(...lines.map((line) => element("li", line)));
    return [element("h3", title), list];
  });
  const lines = [verdictMeanings[report.verdict], findingsNotice(report), `File: ${fileName}`];
  show(banner(report.verdict, report.verdict.toUpperCase(), lines), ...sections);
}
