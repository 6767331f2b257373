// One agent, with its Terms.

/** @import {Agent, Visit} from "./types.js" */
import { haltButtons, isRevoked, statusBadge, statusNotice } from "./agent-status.js";
import { openToken, revokeButton } from "./agent-token.js";
import { get } from "./api.js";
import { copyable } from "./copy.js";
import { element } from "./dom.js";
import { number, utc } from "./format.js";
import { poll } from "./poll.js";
import { redraw } from "./redraw.js";
import { mayManage } from "./roles.js";
import { historyCard, termsFacts } from "./terms.js";
import { openTermsForm } from "./terms-form.js";
import { button, card, facts, heading, linkButton, muted, named, notice, row, stack } from "./widgets.js";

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
    const history = await get(`agents/${id}/history`, signal);
    const mayChange = mayManage(me) && !isRevoked(agent);
    const isActive = agent.status === "active";
    const actions = [
      linkButton("See its timeline", `#/timeline?agent=${id}`),
      ...haltButtons(me, agent, refresh),
      mayChange && agent.entries > 0 && revokeButton(me, agent.agent_did, agent.terms.name, null),
      mayChange && isActive && button("Get a token", () => openToken(me, agent), { class: "primary" }),
    ];
    const firstStep = isActive && agent.entries === 0 && notice("plain", "Next, get a token and give it to the agent's MCP client.");
    redraw(top, heading(named(agent.terms.name), statusBadge(agent), actions));
    const edit = mayChange && button("Edit Terms", () => openTermsForm(me, agent.terms, refresh));
    const terms = card("Terms", row(muted(`Version ${agent.terms.version}`), edit), termsFacts(agent.terms));
    redraw(body, statusNotice(agent), firstStep, terms, historyCard(agent.agent_did, history), recordCard(agent));
  });
  return [element("a", { class: "back", href: "#/agents" }, "← All agents"), top, problems, body];
}
