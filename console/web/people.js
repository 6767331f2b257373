// The people who have signed in, for an operator to stop and resume.

/** @import {KnownPerson, Visit} from "./types.js" */
import { get, post, withQuery } from "./api.js";
import { confirm } from "./confirm.js";
import { element } from "./dom.js";
import { ago, number } from "./format.js";
import { poll } from "./poll.js";
import { redraw } from "./redraw.js";
import { badge, button, empty, field, heading, muted, named, note, stack, table, working } from "./widgets.js";

const COLUMNS = ["Person", "Status", "Groups", "Last seen", "Action"];
const GROUPS_SHOWN = 5;

/** @param {KnownPerson} known */
const nameOf = ({ email, person }) => email ?? person.subject;

/**
 * @param {KnownPerson} known
 * @param {() => Promise<void>} refresh
 */
function confirmChange(known, refresh) {
  const stopped = !known.stopped;
  const answer = stopped ? "Stop" : "Resume";
  const effect = stopped
    ? "This node will refuse and record their calls with every agent, cancel those under way, and sign them out of the console."
    : "They will be able to act again as every agent whose Terms name them.";
  const question = [`${answer} `, named(nameOf(known)), "?"];
  const done = [named(nameOf(known)), stopped ? " is stopped." : " is resumed."];
  confirm({ question, effect, answer, style: stopped ? "danger" : "primary", done }, () => post("stops", { person: known.person, stopped }).then(refresh));
}

/** @param {Visit} visit */
export function peoplePage({ signal }) {
  const search = element("input", { type: "search", placeholder: "Part of an address" });
  const [problems, list] = [stack(), element("div", { class: "card listing" }, working("Loading…"))];

  /** @param {KnownPerson} known */
  function rowOf(known) {
    const { person, groups, stopped } = known;
    const verb = stopped ? "Resume" : "Stop";
    const cells = [
      element("a", { class: "name", href: withQuery("#/timeline", { person: person.subject }) }, named(nameOf(known))),
      stopped ? badge("bad", "Stopped") : badge("good", "Active"),
      named(groups.slice(0, GROUPS_SHOWN).join(", ") + (groups.length > GROUPS_SHOWN ? ", …" : "")),
      muted(ago(known.seen_at)),
      button(verb, () => confirmChange(known, refresh), { class: !stopped && "wary", "aria-label": `${verb} ${nameOf(known)}` }),
    ];
    return { key: `${person.issuer} ${person.subject}`, cells };
  }

  const refresh = poll({ every_ms: 5000, signal, problems }, async (signal) => {
    /** @type {{people: KnownPerson[], count: number}} */
    const { people, count } = await get(withQuery("people", { search: search.value }), signal);
    const cut = count > people.length && note(`These are the latest ${number(people.length)} of ${number(count)}. Search for the others.`);
    const nobody = empty("people", "Nobody matches", "People show here once they have signed in.");
    redraw(list, people.length ? table("People", COLUMNS, people.map(rowOf)) : nobody, cut && element("footer", {}, cut));
  });
  search.oninput = refresh;
  return [
    heading("People", "Who has signed in to this node with their company account."),
    element("div", { class: "filters", role: "search" }, field("Search", search)),
    problems,
    list,
  ];
}
