import type { Ledger } from "../ledger/ledger.js";
import type { ListedCall } from "../ledger/listed-call.js";
import { callCells, callColumns, type Note } from "../wording/calls.js";
import { element, holding } from "./elements.js";

export function noteElement({ text, isWarning }: Note): HTMLElement {
  return element("div", text, isWarning ? "warning" : "");
}

export function headRow(): HTMLElement {
  return holding("tr", callColumns.map((name) => Object.assign(element("th", name), { scope: "col" })));
}

export function callRow(call: ListedCall, ledger: Ledger): HTMLElement {
  return holding("tr", callCells(call, ledger).map((notes) => holding("td", notes.map(noteElement))));
}

export function oldestFirst({ calls }: Ledger): ListedCall[] {
  return calls.toSorted((one, other) => one.time - other.time);
}
