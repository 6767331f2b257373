// Entries as they are recorded, newest first.

/** @import {Change, Me, Row, Stretch, Visit} from "./types.js" */
import { agentPicker } from "./agent-picker.js";
import { get, withQuery } from "./api.js";
import { outcomeOf, remarkOf, titleOf } from "./describe.js";
import { element } from "./dom.js";
import { openEntry } from "./entry.js";
import { clock, counted, endOf, number, shortDid, startOf, utc } from "./format.js";
import { icon } from "./icons.js";
import { poll } from "./poll.js";
import { redraw } from "./redraw.js";
import { haltWords, openVersion } from "./terms.js";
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

const TOTAL_EVERY_MS = 60_000;

/**
 * @param {Me} me
 * @param {Row} shown
 */
function rowOf(me, shown) {
  const { name, person, committed, entry } = shown;
  const remark = remarkOf(entry);
  const cells = [
    element("time", { datetime: entry.time }, clock(entry.time)),
    [named(name), person && note("for ", named(person))],
    [button(titleOf(entry), () => openEntry(me, shown), { class: "link" }), remark && note(named(remark)), causeOf(shown)],
    outcomeOf(entry),
    committed ? committedMark() : muted("Pending"),
  ];
  return { key: entry.hash, time: entry.time, cells };
}

const committedMark = () => element("span", { class: "committed" }, icon("check"), "Committed");

/** @param {Row} row */
function causeOf({ approver, entry }) {
  if (!("outcome" in entry)) return null;
  const asked = entry.asks && `asks for ${entry.asks.map(({ tool }) => tool).join(", ")}`;
  const parts = [asked, entry.asked_by && "asked for by a model", approver && `granted by ${shortDid(approver)}`].filter(Boolean);
  return parts.length > 0 && note(named(parts.join(" · ")));
}

/** @param {Change} change */
function rowOfChange({ time, agent_did, name, version, halt }) {
  const what = halt ? haltWords(halt) : button(`Terms, version ${version}`, () => openVersion(agent_did, version ?? 1), { class: "link" });
  const cells = [element("time", { datetime: time }, clock(time)), named(name), what, badge("plain", halt ? "Halt" : "Terms"), committedMark()];
  return { key: `${agent_did} ${time} ${version}`, time, cells };
}

/**
 * A field for a time in UTC. An address may have a date alone, or a whole time.
 * @param {string} given
 */
const timeControl = (given) => element("input", { type: "datetime-local", value: given.slice(0, 16) });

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
 * @param {Me} me
 * @param {Record<string, string>} filter
 * @param {Stretch} page
 * @param {boolean} isSearching
 */
function listing(me, filter, { rows, changes, next, searched_to, gaps }, isSearching) {
  const all = [...rows.map((row) => rowOf(me, row)), ...changes.map(rowOfChange)].sort((one, other) => other.time.localeCompare(one.time));
  const entries = all.length > 0 && table("Entries", COLUMNS, all);
  if (isSearching) return [entries, working(searched_to ? `Searching, back to ${utc(searched_to)} so far…` : "Searching…")];
  const lacks = gaps.map((gap) => notice("warn", `This is not all: ${gap}.`));
  if (!entries) return lacks.length > 0 ? lacks : nothing(filter);
  const older = next !== null && linkButton("Older", withQuery("#/timeline", { ...filter, before: next }));
  const extent = note(counted(rows.length, "entry", "entries"), " on this page", next === null && ", and none older");
  return [entries, ...lacks, element("footer", {}, extent, row(filter.before && newestButton(filter), older))];
}

/** @param {Visit} visit */
export function timelinePage({ me, query, signal }) {
  const controls = {
    agent: agentPicker(query.get("agent") ?? "", signal),
    class: select(CLASSES, query.get("class") ?? ""),
    tool: element("input", { type: "search", value: query.get("tool"), placeholder: "Part of its name" }),
    person: element("input", { type: "search", value: query.get("person"), placeholder: "Whole e-mail address" }),
    run: element("input", { type: "search", value: query.get("run"), placeholder: "Its whole id" }),
    from: timeControl(startOf(query.get("from") ?? "")),
    to: timeControl(endOf(query.get("to") ?? "")),
  };
  const [problems, liveness, list] = [stack(), row(), element("div", { class: "card listing timeline" })];
  const total = element("p", { class: "muted", role: "status" });
  let isPaused = false;
  let isFilled = false;
  /** @type {string | undefined} */
  let newest;

  /** @returns {Record<string, string>} */
  function chosen() {
    const values = Object.fromEntries(Object.entries(controls).map(([name, { value }]) => [name, value]));
    return { ...values, from: values.from && `${values.from}:00.000Z`, to: values.to && `${values.to}:59.999Z` };
  }

  /** @param {string} before */
  function startSearch(before) {
    const filter = { ...chosen(), before };
    history.replaceState(null, "", withQuery("#/timeline", filter));
    isFilled = false;
    liveness.hidden = before !== "";
    redraw(list, working("Searching…"));
    return timelineSearch(filter, (page, isSearching) => {
      if (isPaused && isFilled) return;
      isFilled = !isSearching;
      const latest = page.rows[0]?.entry.hash;
      if (isFilled && latest !== newest) recount();
      newest = latest;
      redraw(list, listing(me, filter, page, isSearching));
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
  const recount = poll({ every_ms: TOTAL_EVERY_MS, signal }, async (signal) => {
    const { count, is_exact } = await get(withQuery("timeline/total", chosen()), signal);
    redraw(total, is_exact ? `${counted(count, "entry", "entries")} in all` : `At least ${number(count)} entries in all`);
  });
  function oninput() {
    search = startSearch("");
    redraw(total);
    recount();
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
    field("Run", controls.run),
    field("From (UTC)", controls.from),
    field("To (UTC)", controls.to),
  );
  return [heading("Timeline", "Every call and event, as it was signed. Open one for its proof.", liveness), filters, total, problems, list];
}
