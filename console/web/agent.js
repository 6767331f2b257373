// One agent, with its Terms.

/** @import {Agent, Terms, Visit} from "./types.js" */
import { statusBadge, statusNotice, stopButton } from "./agent-status.js";
import { openToken } from "./agent-token.js";
import { get } from "./api.js";
import { copyable } from "./copy.js";
import { element } from "./dom.js";
import { number, utc } from "./format.js";
import { poll } from "./poll.js";
import { redraw } from "./redraw.js";
import { button, card, code, facts, heading, linkButton, muted, named, note, notice, stack } from "./widgets.js";

/**
 * @param {string[]} list
 * @param {string} none
 */
export function globs(list, none, most = list.length) {
  if (list.length === 0) return muted(none);
  const more = list.length > most && muted(`and ${number(list.length - most)} more`);
  return element("span", { class: "chips" }, list.slice(0, most).map(code), more);
}

/** @param {Terms} terms */
function termsCard(terms) {
  const { spending, pins } = terms;
  const budget = spending && `${number(BigInt(spending.per_payment))} a payment, ${number(BigInt(spending.per_day))} a day`;
  return card(
    "Terms",
    muted(`Version ${terms.version}`),
    facts({
      "May use": globs(terms.allow, "No tool"),
      "Needs approval for": globs(terms.needs_approval, "Nothing"),
      "People who may act as it": terms.users && globs(terms.users, ""),
      Workloads: terms.workloads && globs(terms.workloads.map(({ issuer, subject }) => `${subject} at ${issuer}`), ""),
      Approvers: globs(terms.approvers, "You"),
      "Calls an hour": terms.calls_per_hour === null ? muted("No limit") : number(terms.calls_per_hour),
      Expires: terms.expires_at ? utc(terms.expires_at) : muted("Never"),
      Spending: budget ?? muted("None"),
      Models: globs(terms.models, "Any"),
      "A2A skills": terms.skills.length > 0 && globs(terms.skills, ""),
      "Pinned tools": globs(pins.map((pin) => `${pin.upstream}/${pin.tool}`), "None"),
      "Keys of its own": terms.keys.length ? number(terms.keys.length) : muted("None"),
      Nodes: globs(terms.nodes, "None"),
    }),
    note("Terms are signed and on chain. Change them with ", code("tenzro agent apply"), "."),
  );
}

/** @param {Agent} agent */
const recordCard = ({ agent_did, entries, last_time, session }) =>
  card(
    "Record on this node",
    null,
    facts({
      Agent: copyable("Agent", agent_did),
      Sequence: copyable("Sequence", session),
      Entries: number(entries),
      "Last entry": last_time && utc(last_time),
    }),
  );

/** @param {Visit} visit */
export function agentPage({ me, id, signal }) {
  const [top, problems, body] = [stack(heading("Agent", null)), stack(), stack()];
  const refresh = poll({ every_ms: 5000, signal, problems }, async (signal) => {
    /** @type {Agent} */
    const agent = await get(`agents/${id}`, signal);
    const isActive = agent.status === "active";
    const actions = [
      linkButton("See its timeline", `#/timeline?agent=${id}`),
      stopButton(me, agent, refresh),
      isActive && button("Get a token", () => openToken(me, agent), { class: "primary" }),
    ];
    const firstStep = isActive && agent.entries === 0 && notice("plain", "Next, get a token and give it to the agent's MCP client.");
    redraw(top, heading(named(agent.terms.name), statusBadge(agent), actions));
    redraw(body, statusNotice(agent), firstStep, termsCard(agent.terms), recordCard(agent));
  });
  return [element("a", { class: "back", href: "#/agents" }, "← All agents"), top, problems, body];
}
