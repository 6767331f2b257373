// Whether an agent may act, and the buttons that change it.

/** @import {Agent, Me, Status} from "./types.js" */
/** @import {Tone} from "./widgets.js" */
import { confirm } from "./confirm.js";
import { setStopped } from "./orders.js";
import { mayManage, mayStop } from "./roles.js";
import { signAct } from "./signing.js";
import { badge, button, named, notice } from "./widgets.js";

/** @type {Record<Status, [Tone, label: string, advice?: string]>} */
const STATUSES = {
  active: ["good", "Active"],
  expired: ["warn", "Expired", "Its Terms have expired, so its calls are refused. Edit them to renew it."],
  quarantine: ["bad", "Quarantined", "Every node refuses and records its calls until its root lifts the quarantine."],
  stopped: ["bad", "Stopped", "This node refuses and records its calls until an operator resumes it."],
  governance_quarantine: ["bad", "Quarantined by the validators", "Every node refuses its calls until the validators vote again."],
  revoked: ["plain", "Revoked", "It is revoked for good. Its records stay."],
  root_revoked: ["plain", "Root revoked", "Its root is revoked for good. Its records stay."],
};

const CHANGES = /** @type {const} */ ({
  stop: {
    verb: "Stop",
    style: "danger",
    effect: "This node will refuse and record its calls at once, and cancel those under way. You can resume it at any time.",
    done: " is stopped.",
  },
  resume: { verb: "Resume", style: "primary", effect: "This node's stop will end.", done: " is resumed." },
  quarantine: {
    verb: "Quarantine",
    style: "danger",
    effect: "Every node will refuse and record its calls, and cancel those under way. This goes on chain, and you can lift it at any time.",
    done: " is quarantined.",
  },
  lift_quarantine: { verb: "Lift quarantine", style: "primary", effect: "Its root's quarantine will end on every node.", done: " is out of its root's quarantine." },
});

/** @param {Status} status */
export const statusLabel = (status) => STATUSES[status][1];

/** @param {Agent} agent */
export const statusBadge = ({ status }) => badge(STATUSES[status][0], statusLabel(status));

/** @param {Agent} agent */
export function statusNotice({ status, is_stopped }) {
  const [tone, , advice] = STATUSES[status];
  return advice ? notice(tone, advice, is_stopped && status !== "stopped" && " It is stopped on this node too.") : null;
}

/** @param {Agent} agent */
export const isRevoked = ({ status }) => status === "revoked" || status === "root_revoked";

/**
 * @param {Me} me
 * @param {Agent} agent
 * @param {keyof typeof CHANGES} change
 * @param {() => Promise<void>} refresh
 */
function changeButton(me, { agent_did, terms }, change, refresh) {
  const { verb, style, effect, done } = CHANGES[change];
  const isLocal = change === "stop" || change === "resume";
  const answer = isLocal && me.staff ? verb : `Sign and ${verb.toLowerCase()}`;
  const ask = () =>
    confirm({ question: [`${verb}: `, named(terms.name), "?"], effect, answer, style, done: [named(terms.name), done] }, async (progress, signal) => {
      if (isLocal) await setStopped(me, { agent_did, stopped: change === "stop" }, progress, signal);
      else await signAct(me, { [change]: { agent_did } }, progress, signal);
      await refresh();
    });
  return button(verb, ask, { class: style === "danger" && "wary", "aria-label": `${verb} ${terms.name}` });
}

/**
 * A stop is an operator's, and holds on this node. A quarantine is the root's, and holds on every node.
 * @param {Me} me
 * @param {Agent} agent
 * @param {() => Promise<void>} refresh
 */
export function haltButtons(me, agent, refresh) {
  if (!mayManage(me) || isRevoked(agent)) return [];
  const quarantine = changeButton(me, agent, agent.status === "quarantine" ? "lift_quarantine" : "quarantine", refresh);
  if (!mayStop(me)) return [quarantine];
  const stop = changeButton(me, agent, agent.is_stopped ? "resume" : "stop", refresh);
  // The first is the one that a list shows.
  return agent.status === "quarantine" ? [quarantine, stop] : [stop, quarantine];
}
