// Whether an agent may act, and the buttons that change it.

/** @import {Agent, Me, Status} from "./types.js" */
/** @import {Progress} from "./task.js" */
/** @import {Tone} from "./widgets.js" */
import { post } from "./api.js";
import { footer, openDialog } from "./dialog.js";
import { mayManage } from "./roles.js";
import { signAct } from "./signing.js";
import { task } from "./task.js";
import { toast } from "./toast.js";
import { badge, button, named, notice, paragraph } from "./widgets.js";

/** @type {Record<Status, [Tone, label: string, advice?: string]>} */
const STATUSES = {
  active: ["good", "Active"],
  expired: ["warn", "Expired", "Its Terms have expired, so its calls are refused. Renew them with “tenzro agent apply”."],
  quarantine: ["bad", "Stopped", "You have stopped it. Every node refuses and records its calls until you resume it."],
  stopped: ["bad", "Stopped by the operator", "This node refuses its calls until the node's operator resumes it."],
  governance_quarantine: ["bad", "Stopped by the validators", "Every node refuses its calls until the validators vote again."],
  revoked: ["plain", "Revoked", "It is revoked for good. Its records stay."],
  root_revoked: ["plain", "Root revoked", "Its root is revoked for good. Its records stay."],
};

const CHANGES = {
  stop: {
    verb: "Stop",
    style: "danger",
    effect: "Every node will refuse and record its calls, and cancel those under way. You can resume it at any time.",
    done: " is stopped.",
  },
  resume: { verb: "Resume", style: "primary", effect: "It will be able to act within its Terms again.", done: " is resumed." },
};

/** @param {Agent} agent */
export const statusBadge = ({ status }) => badge(STATUSES[status][0], STATUSES[status][1]);

/** @param {Agent} agent */
export function statusNotice({ status }) {
  const [tone, , advice] = STATUSES[status];
  return advice ? notice(tone, advice) : null;
}

/**
 * @param {Me} me
 * @param {Agent} agent
 * @param {keyof typeof CHANGES} change
 * @param {() => Promise<void>} refresh
 */
function confirmChange(me, { agent_did, terms, status: state }, change, refresh) {
  // An operator's stop holds on this node, and takes no signature. Only the root lifts its own quarantine.
  const isLocal = me.staff !== null && state !== "quarantine";
  const { verb, style, effect, done } = CHANGES[change];
  const dialog = openDialog([`${verb} `, named(terms.name), "?"]);
  const { status, run } = task();

  /** @param {Progress} progress */
  async function sign(progress) {
    if (isLocal) await post("stops", { agent_did, stopped: change === "stop" });
    else await signAct(me, { [change]: { agent_did } }, progress, dialog.signal);
    await refresh();
    dialog.close();
    toast(named(terms.name), done);
  }
  const confirm = button(isLocal ? verb : `Sign and ${verb.toLowerCase()}`, () => run(sign), { class: style, autofocus: true });
  dialog.show(paragraph(isLocal ? effect.replace("Every node", "This node") : effect), status, footer(button("Cancel", dialog.close), confirm));
}

/**
 * @param {Me} me
 * @param {Agent} agent
 * @param {() => Promise<void>} refresh
 */
export function stopButton(me, agent, refresh) {
  if (!mayManage(me) || agent.status === "revoked" || agent.status === "root_revoked") return null;
  const change = agent.status === "quarantine" || (me.staff && agent.status === "stopped") ? "resume" : "stop";
  const { verb } = CHANGES[change];
  const attributes = { class: change === "stop" && "wary", "aria-label": `${verb} ${agent.terms.name}` };
  return button(verb, () => confirmChange(me, agent, change, refresh), attributes);
}
