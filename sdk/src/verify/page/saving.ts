import type { Ledger } from "../ledger/ledger.js";
import { callRow, headRow, oldestFirst } from "./call-table.js";
import { element } from "./elements.js";

const caveat = "This is a saved report, which anyone could edit. The evidence is the file that it names: verify that to be sure.";
const downloadPatienceMs = 60_000;

function tableParts(ledger: Ledger): string[] {
  const rows = oldestFirst(ledger).map((call) => callRow(call, ledger).outerHTML);
  return rows.length === 0 ? [] : [`<table class="calls"><thead>${headRow().outerHTML}</thead><tbody>`, rows.join("\n"), "</tbody></table>"];
}

/** All markup is the browser's own writing of elements, so a pack's text stays text. The file has no script. */
function savedParts(report: HTMLElement, ledger: Ledger): string[] {
  const head = [...document.head.querySelectorAll("meta, style")].map(({ outerHTML }) => outerHTML);
  const body = [...report.children].filter((child) => !child.matches(".controls, .call-list")).map(({ outerHTML }) => outerHTML);
  const start = ['<!doctype html><html lang="en"><head>', ...head, "<title>Tenzro Evidence report</title></head><body><main>"];
  return [...start, element("p", caveat).outerHTML, '<section id="result">', ...body, ...tableParts(ledger), "</section></main></body></html>\n"];
}

/** Saves the report with every listed call, whatever the filter and the page. */
export function saveReport(report: HTMLElement, ledger: Ledger): void {
  const href = URL.createObjectURL(new Blob(savedParts(report, ledger), { type: "text/html" }));
  Object.assign(element("a"), { href, download: "evidence-report.html" }).click();
  setTimeout(() => URL.revokeObjectURL(href), downloadPatienceMs);
}
