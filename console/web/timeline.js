// Entries as they are recorded, newest first.

/** @import {Row, Stretch, Visit} from "./types.js" */
import { agentPicker } from "./agent-picker.js";
import { withQuery } from "./api.js";
import { outcomeOf, remarkOf, titleOf } from "./describe.js";
import { element } from "./dom.js";
import { openEntry } from "./entry.js";
import { clock, counted, utc } from "./format.js";
import { icon } from "./icons.js";
import { poll } from "./poll.js";
import { redraw } from "./redraw.js";
import { timelineSearch } from "./timeline-search.js";
import {
  badge, button, empty, field, heading, linkButton, muted, named, note, notice, row, select, stack, table, working,
} from "./widgets.js";

const COLUMNS = ["Time (UTC)", "Agent", "What", "Outcome", "Chain"];
/** @type {[string, string][]} */
const CLASSES = [
  ["", "Everything"],
  ["allowed", "Allowed calls"],
  ["refused", "Refused calls"],
  ["held", "Held calls"],
  ["other", "Other events"],
];

/** @param {Row} shown */
function rowOf(shown) {
  const { name, person, committed, entry } = shown;
  const remark = remarkOf(entry);
  const cells = [
    element("time", { datetime: entry.time }, clock(entry.time)),
    [named(name), person && note("for ", named(person))],
    [button(titleOf(entry), () => openEntry(shown), { class: "link" }), remark && note(named(remark))],
    outcomeOf(entry),
    committed ? element("span", { class: "committed" }, icon("check"), "Committed") : muted("Pending"),
  ];
  return { key: entry.hash, cells };
}

/** @param {Record<string, string>} filter */
const newestButton = (filter) => linkButton("Newest", withQuery("#/timeline", { ...filter, before: null }));

/** @param {Record<string, string>} filter */
function nothing(filter) {
  if (filter.before) return empty("timeline", "Nothing older", "The search has reached the start.", newestButton(filter));
  if (Object.values(filter).some(Boolean)) {
    return empty("search", "Nothing matches", "No entry fits these filters.", linkButton("Clear the filters", "#/timeline"));
  }
  const advice = "Give an agent a token. Each call that it makes shows here within seconds.";
  return empty("timeline", "Nothing is recorded yet", advice, linkButton("Go to Agents", "#/agents"));
}

/**
 * @param {Record<string, string>} filter
 * @param {Stretch} page
 * @param {boolean} isSearching
 */
function listing(filter, { rows, next, searched_to, gaps }, isSearching) {
  const entries = rows.length > 0 && table("Entries", COLUMNS, rows.map(rowOf));
  if (isSearching) return [entries, working(searched_to ? `Searching, back to ${utc(searched_to)} so far…` : "Searching…")];
  const lacks = gaps.map((gap) => notice("warn", `This is not all: ${gap}.`));
  if (!entries) return lacks.length > 0 ? lacks : nothing(filter);
  const older = next !== null && linkButton("Older", withQuery("#/timeline", { ...filter, before: next }));
  const extent = note(counted(rows.length, "entry", "entries"), next === null && ", and none older");
  return [entries, ...lacks, element("footer", {}, extent, row(filter.before && newestButton(filter), older))];
}

/** @param {Visit} visit */
export function timelinePage({ query, signal }) {
  const controls = {
    agent: agentPicker(query.get("agent") ?? "", signal),
    class: select(CLASSES, query.get("class") ?? ""),
    tool: element("input", { type: "search", value: query.get("tool"), placeholder: "Part of its name" }),
    person: element("input", { type: "search", value: query.get("person"), placeholder: "Whole e-mail address" }),
    from: element("input", { type: "date", value: query.get("from")?.slice(0, 10) }),
    to: element("input", { type: "date", value: query.get("to")?.slice(0, 10) }),
  };
  const [problems, liveness, list] = [stack(), row(), element("div", { class: "card listing timeline" })];
  let isPaused = false;
  let isFilled = false;

  /** @param {string} before */
  function startSearch(before) {
    const filter = { ...Object.fromEntries(Object.entries(controls).map(([name, { value }]) => [name, value])), before };
    history.replaceState(null, "", withQuery("#/timeline", filter));
    isFilled = false;
    liveness.hidden = before !== "";
    redraw(list, working("Searching…"));
    return timelineSearch(filter, (page, isSearching) => {
      if (isPaused && isFilled) return;
      isFilled = !isSearching;
      redraw(list, listing(filter, page, isSearching));
    });
  }

  function showLiveness() {
    const toggle = () => {
      isPaused = !isPaused;
      showLiveness();
      if (!isPaused) refresh();
    };
    redraw(liveness, isPaused ? badge("plain", "Paused") : badge("good", "Live"), button(isPaused ? "Go live" : "Pause", toggle));
  }

  let search = startSearch(query.get("before") ?? "");
  const refresh = poll({ every_ms: 2000, signal, problems }, async (signal) => {
    if (!isPaused || !isFilled) await search(signal);
  });
  function oninput() {
    search = startSearch("");
    refresh();
  }
  showLiveness();

  const filters = element(
    "div",
    { class: "filters", role: "search", oninput },
    field("Agent", controls.agent),
    field("Show", controls.class),
    field("Tool", controls.tool),
    field("Person", controls.person),
    field("From", controls.from),
    field("To", controls.to),
  );
  return [heading("Timeline", "Every call and event, as it was signed. Open one for its proof.", liveness), filters, problems, list];
}
