import type { Ledger } from "../ledger/ledger.js";
import type { ListedCall } from "../ledger/listed-call.js";
import { callCells } from "../wording/calls.js";
import { visible } from "../wording/visible.js";
import { callRow, headRow, oldestFirst } from "./call-table.js";
import { button, element, holding } from "./elements.js";

const rowsOnPage = 100;
const rowsInPrint = 2000;

/** A pack's calls in pages, with a filter. Only the rows that are shown are in the document. */
export class CallList {
  readonly element: HTMLElement;
  readonly #all: ListedCall[];
  readonly #filter = Object.assign(element("input"), { id: "filter", autocomplete: "off", spellcheck: false });
  readonly #status = Object.assign(element("p"), { role: "status" });
  readonly #rows = element("tbody");
  #texts: string[] | null = null;
  #matching: ListedCall[];
  #page = 0;

  constructor(private readonly ledger: Ledger) {
    this.#all = this.#matching = oldestFirst(ledger);
    this.#filter.addEventListener("input", () => this.#applyFilter());
    const table = holding("table", [holding("thead", [headRow()]), this.#rows], "calls");
    this.element = holding("div", [this.#controls(), this.#status, table], "call-list");
    this.showPage();
  }

  showPage(): void {
    this.#show(this.#page * rowsOnPage, rowsOnPage);
  }

  showForPrint(): void {
    this.#show(0, rowsInPrint);
    if (this.#matching.length > rowsInPrint) this.#status.append(" The saved report has all of them.");
  }

  #controls(): HTMLElement {
    const label = element("label", "Show only calls with these words");
    label.append(this.#filter);
    const steps = Object.entries({ First: -Infinity, Previous: -1, Next: 1, Last: Infinity });
    return holding("div", [label, ...steps.map(([name, step]) => button(name, () => this.#turn(step)))], "controls");
  }

  #turn(step: number): void {
    const lastPage = Math.ceil(this.#matching.length / rowsOnPage) - 1;
    this.#page = Math.max(0, Math.min(this.#page + step, lastPage));
    this.showPage();
  }

  #applyFilter(): void {
    const words = this.#filter.value.toLowerCase().match(/\S+/g) ?? [];
    const texts = (this.#texts ??= this.#all.map((call) => this.#searchText(call)));
    this.#matching = this.#all.filter((_, index) => words.every((word) => texts[index]?.includes(word)));
    this.#turn(-Infinity);
  }

  /** A row shortens these three, and the rest of the report has them whole. */
  #searchText(listed: ListedCall): string {
    const notes = callCells(listed, this.ledger).flat().map(({ text }) => text);
    return visible([...notes, listed.agent.did, listed.session, listed.call.policy].join(" ")).toLowerCase();
  }

  #show(first: number, count: number): void {
    const shown = this.#matching.slice(first, first + count);
    const filter = this.#filter.value.trim();
    const range = shown.length === 0 ? "No calls" : `Calls ${first + 1} to ${first + shown.length} of ${this.#matching.length}`;
    this.#status.textContent = visible(filter === "" ? `${range}.` : `${range} that match ${JSON.stringify(filter)}.`);
    this.#rows.replaceChildren(...shown.map((call) => callRow(call, this.ledger)));
  }
}
