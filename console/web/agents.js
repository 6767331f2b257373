// The list of agents.

/** @import {Agent, AgentPage, Visit} from "./types.js" */
import { haltButtons, statusBadge } from "./agent-status.js";
import { get, withQuery } from "./api.js";
import { element } from "./dom.js";
import { ago, counted, number } from "./format.js";
import { icon } from "./icons.js";
import { poll } from "./poll.js";
import { redraw } from "./redraw.js";
import { mayManage } from "./roles.js";
import { globs } from "./terms.js";
import { openTermsForm } from "./terms-form.js";
import { button, empty, field, heading, linkButton, muted, named, note, row, stack, table, working } from "./widgets.js";

const COLUMNS = ["Agent", "Status", "May use", "Entries", "Last entry", "Action"];
const GLOBS_SHOWN = 3;

/** @param {Visit} visit */
export function agentsPage({ me, query, signal }) {
  let from = query.get("from");
  const search = element("input", { type: "search", value: query.get("search"), placeholder: "Name" });
  const [problems, list] = [stack(), element("div", { class: "card listing" }, working("Loading…"))];
  const create = () => openTermsForm(me);

  /** @param {Agent} agent */
  function rowOf(agent) {
    const { name, allow } = agent.terms;
    const cells = [
      element("a", { class: "name", href: `#/agents/${agent.agent_did}` }, named(name)),
      statusBadge(agent),
      globs(allow, "No tool", GLOBS_SHOWN),
      number(agent.entries),
      muted(agent.last_time ? ago(agent.last_time) : "Never"),
      haltButtons(me, agent, refresh)[0],
    ];
    return { key: agent.agent_did, cells };
  }

  /** @param {AgentPage} page */
  function pager({ next, count }) {
    const link = (/** @type {number | null} */ from) => withQuery("#/agents", { search: search.value, from });
    const links = row(from && linkButton("First page", link(null)), next !== null && linkButton("Next page", link(next)));
    return element("footer", {}, note(`${counted(count, "agent")} in all`), links);
  }

  function nothing() {
    if (search.value || from) return empty("search", "No agent matches", "Try another part of its name.");
    const advice = "An agent's Terms say which tools it may use, and which calls wait for you.";
    return empty("agents", "No agents yet", advice, mayManage(me) && button("Create your first agent", create));
  }

  const refresh = poll({ every_ms: 5000, signal, problems }, async (signal) => {
    /** @type {AgentPage} */
    const page = await get(withQuery("agents", { search: search.value, from }), signal);
    const hasPager = page.agents.length > 0 || page.next !== null || from !== null;
    redraw(list, page.agents.length ? table("Agents", COLUMNS, page.agents.map(rowOf)) : nothing(), hasPager && pager(page));
  });
  search.oninput = () => {
    from = null;
    history.replaceState(null, "", withQuery("#/agents", { search: search.value }));
    refresh();
  };

  const createButton = mayManage(me) && button([icon("plus"), "Create agent"], create, { class: "primary" });
  return [
    heading("Agents", "Who acts in your name, and what each may do.", createButton),
    element("div", { class: "filters", role: "search" }, field("Search", search)),
    problems,
    list,
  ];
}
