// Health, activity and the last checks, at a glance.

/** @import {Child} from "./dom.js" */
/** @import {Overview, Visit} from "./types.js" */
/** @import {Tone} from "./widgets.js" */
import { get } from "./api.js";
import { chart } from "./chart.js";
import { extent, LOGS, verdict } from "./checks.js";
import { element } from "./dom.js";
import { ago, counted, number, words } from "./format.js";
import { poll } from "./poll.js";
import { redraw } from "./redraw.js";
import { badge, card, empty, heading, linkButton, named, note, notice, stack, working } from "./widgets.js";

const RANGES = { hour: "Hour", day: "Day", month: "Month" };

/**
 * @param {string} title
 * @param {Tone} tone
 * @param {string} value
 * @param {Child} detail
 */
function tile(title, tone, value, detail) {
  const state = element("p", { class: `value ${tone}` }, value);
  return element("section", { class: "card tile" }, element("h2", {}, title), state, note(detail));
}

/** @param {Overview["recorder"]} recorder */
function recorderTile({ problem, identity, closed_through }) {
  if (problem || !identity) return tile("Recorder", "bad", "Not recording", problem ? "See the problem above" : "It has no identity");
  const committed = closed_through ? `Committed ${ago(closed_through)}` : "Nothing committed yet";
  return tile("Recorder", "good", "Recording", `${committed} · ${words(identity)} key`);
}

/** @param {Overview["chain"]} chain */
function chainTile({ is_halted, height, block_time, validators, peers }) {
  const members = counted(validators, "validator") + (peers === null ? "" : `, ${counted(peers, "peer")}`);
  const detail = `Block ${number(height)}, ${ago(block_time)} · ${members}`;
  return is_halted ? tile("Chain", "bad", "Halted", detail) : tile("Chain", "good", "Running", detail);
}

/** @param {Overview} overview */
function alarms({ recorder, checks }) {
  const isBroken = LOGS.some(({ name }) => checks[name]?.chain_intact === false);
  return [
    recorder.problem && notice("bad", `The node cannot record: ${recorder.problem}`),
    isBroken && notice("bad", "A log failed its last check. ", element("a", { href: "#/forensics" }, "See where it breaks")),
  ];
}

/** @param {Overview} overview */
function tiles({ recorder, chain, agents }) {
  const agentsTile = tile("Agents", "plain", number(agents), element("a", { href: "#/agents" }, "See what each may do"));
  return element("div", { class: "tiles" }, recorderTile(recorder), chainTile(chain), agentsTile);
}

/**
 * @param {Overview} overview
 * @param {string} range
 */
function activityCard({ activity, agents }, range) {
  const ranges = Object.entries(RANGES).map(([name, label]) =>
    element("a", { href: `#/overview?range=${name}`, "data-range": name, "aria-current": name === range && "true" }, label),
  );
  const toAgents = linkButton("Go to Agents", "#/agents");
  const nothing = agents
    ? empty("overview", `No calls in the last ${range}`, "Calls show here as soon as an agent uses a tool through this node.")
    : empty("agents", "Start with an agent", "Say which tools it may use. Each call is then recorded.", toAgents);
  const picker = element("nav", { class: "segments", "aria-label": "Period" }, ranges);
  return card(`Calls in the last ${range}`, picker, chart(activity) ?? nothing);
}

/**
 * @param {Child} name
 * @param {Child} detail
 * @param {Child} state
 */
const item = (name, detail, state) => element("li", {}, element("div", {}, name, detail && note(detail)), state);

/** @param {Overview} overview */
function checksCard({ checks }) {
  const items = LOGS.map(({ name, title }) => item(title, checks[name] && extent(checks[name]), verdict(checks[name])));
  return card("Integrity", element("a", { href: "#/forensics" }, "Check or export"), element("ul", { class: "items" }, items));
}

/** @param {Overview} overview */
function serversCard({ upstreams }) {
  const items = Object.entries(upstreams).map(([name, status]) =>
    status === "up" ? item(named(name), null, badge("good", "Up")) : item(named(name), status, badge("warn", "Not up")),
  );
  const none = note("The node stands in front of none yet. Its operator names them with --mcp-config.");
  return card("Tool servers", null, items.length ? element("ul", { class: "items" }, items) : none);
}

/** @param {Visit} visit */
export function overviewPage({ query, signal }) {
  let range = Object.keys(RANGES).find((name) => name === query.get("range")) ?? "day";
  const [problems, body] = [stack(), stack(working("Loading…"))];
  const refresh = poll({ every_ms: 3000, signal, problems }, async (signal) => {
    /** @type {Overview} */
    const overview = await get(`overview?range=${range}`, signal);
    redraw(
      body,
      stack(...alarms(overview), tiles(overview)),
      activityCard(overview, range),
      element("div", { class: "pair" }, checksCard(overview), serversCard(overview)),
    );
  });
  // Following the link would open the page anew, and take the focus from it.
  body.onclick = (event) => {
    if (!(event.target instanceof HTMLAnchorElement && event.target.dataset.range)) return;
    event.preventDefault();
    history.replaceState(null, "", event.target.hash);
    range = event.target.dataset.range;
    refresh();
  };
  return [heading("Overview", "What your agents are doing, and whether the record can be relied on."), problems, body];
}
