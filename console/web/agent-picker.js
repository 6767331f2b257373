// A choice among the root's agents.

/** @import {Agent, AgentPage} from "./types.js" */
import { get, withQuery } from "./api.js";
import { element } from "./dom.js";
import { shortDid } from "./format.js";
import { select } from "./widgets.js";

const MOST_AGENTS = 2000;

/**
 * @param {HTMLSelectElement} picker
 * @param {AbortSignal} signal
 */
async function addAgents(picker, signal) {
  /** @type {Agent[]} */
  const agents = [];
  /** @type {number | null} */
  let from = 0;
  while (from !== null && agents.length < MOST_AGENTS) {
    /** @type {AgentPage} */
    const page = await get(withQuery("agents", { from }), signal);
    agents.push(...page.agents);
    from = page.next;
  }
  const chosen = picker.value;
  for (const { agent_did, terms } of agents.sort((one, other) => one.terms.name.localeCompare(other.terms.name))) {
    if (agent_did === chosen) picker.selectedOptions[0].remove();
    picker.append(element("option", { value: agent_did }, terms.name));
  }
  picker.value = chosen;
}

/**
 * Its value is an agent's DID, or empty for all.
 * @param {string} chosen
 * @param {AbortSignal} signal
 */
export function agentPicker(chosen, signal) {
  const picker = select([["", "All agents"]], chosen);
  if (chosen) picker.append(element("option", { value: chosen, selected: true }, shortDid(chosen)));
  // Without the names it still offers all agents, and the page around it reports a node that is away.
  addAgents(picker, signal).catch(() => {});
  return picker;
}
