// The calls that wait for a person, and the ruling on one.

/** @import {HeldCall, Me, Standing, Status, Visit} from "./types.js" */
import { statusLabel } from "./agent-status.js";
import { get } from "./api.js";
import { laidOut } from "./arguments.js";
import { toolOf } from "./describe.js";
import { footer, openDialog } from "./dialog.js";
import { element } from "./dom.js";
import { ago, clock, utc } from "./format.js";
import { poll } from "./poll.js";
import { redraw } from "./redraw.js";
import { signAct } from "./signing.js";
import { task } from "./task.js";
import { toast } from "./toast.js";
import { button, code, empty, facts, heading, muted, named, note, notice, stack, table, working } from "./widgets.js";

const COLUMNS = ["Agent", "Wants to call", "Asked", "Action"];
const CUT = "This list is cut. It has the oldest calls, and at most 200 of one agent. Later ones appear as you rule on these.";

/** @param {string | null} text */
function argumentsOf(text) {
  if (text === null) return notice("warn", "The node no longer has the arguments, so you can only deny. The agent can ask again.");
  const shown = laidOut(text);
  const warning = shown[0].querySelector(".unseen") && notice("warn", "They hold invisible characters, marked here by their codes.");
  return [element("h3", {}, "Arguments"), warning, ...shown];
}

/** @param {HeldCall} call */
const callFacts = ({ name, person, reference, entry }) =>
  facts({
    Agent: [named(name), note(code(entry.subject))],
    For: person && named(person),
    Tool: toolOf(entry),
    Run: entry.run && code(entry.run),
    Asked: utc(entry.time),
    Reference: code(reference),
  });

/** @param {Status} status */
const obstacle = (status) => `The agent's status is “${statusLabel(status)}”, so the call cannot run while that lasts.`;

/**
 * @param {Me} me
 * @param {string} reference
 * @param {() => Promise<void>} refresh
 */
function review(me, reference, refresh) {
  const dialog = openDialog("Review this call", { isWide: true });
  const { status, run } = task();
  /** @returns {Promise<HeldCall & Standing>} */
  const fetchCall = () => get(`approvals/${reference}`);

  /** @param {boolean} granted */
  const rule = (granted) =>
    run(async (progress) => {
      await signAct(me, { rule: { reference, granted } }, progress, dialog.signal);
      const [call] = await Promise.all([fetchCall().catch(() => null), refresh()]);
      dialog.close();
      if (!granted) return toast("Denied.");
      toast("Granted. ", call && (call.agent_status === "active" ? "The agent can now make this call, once." : obstacle(call.agent_status)));
    });

  /** @param {HeldCall & Standing} call */
  function choice({ may_rule, agent_status, arguments: text }) {
    if (!may_rule) return notice("plain", "The agent's Terms name others as its approvers, so you can only read this.");
    return [
      agent_status !== "active" && notice("warn", obstacle(agent_status)),
      note("You sign your ruling with your passkey. A grant is for these exact arguments, and works once, within 15 minutes."),
      status,
      footer(button("Deny", () => rule(false), { class: "wary" }), text !== null && button("Grant", () => rule(true), { class: "primary" })),
    ];
  }

  dialog.show(status);
  run(async (progress) => {
    progress("Fetching the call…");
    const call = await fetchCall();
    if (!call.ruling) return dialog.show(callFacts(call), argumentsOf(call.arguments), choice(call));
    dialog.show(callFacts(call), notice("plain", `This call has been ${call.ruling.granted ? "granted" : "denied"} already, by `, code(call.ruling.approver), "."));
  });
}

/** @param {Visit} visit */
export function approvalsPage({ me, id, signal }) {
  const [problems, list] = [stack(), element("div", { class: "card listing" }, working("Loading…"))];
  let waiting = 0;

  /** @param {HeldCall} call */
  function rowOf(call) {
    const open = button(call.may_rule ? "Review" : "Read", () => review(me, call.reference, refresh));
    const asker = [named(call.name), call.person && note("for ", named(call.person))];
    const wanted = [toolOf(call.entry), note("Reference ", code(call.reference.slice(0, 8)), call.entry.run && " in run ", call.entry.run && named(call.entry.run))];
    return { key: call.reference, cells: [asker, wanted, [muted(ago(call.entry.time)), note(clock(call.entry.time))], open] };
  }

  const refresh = poll({ every_ms: 2000, signal, problems }, async (signal) => {
    /** @type {{calls: HeldCall[], is_cut: boolean}} */
    const { calls, is_cut } = await get("approvals", signal);
    const advice = me.is_served
      ? "When an agent calls a tool that needs approval under its Terms, the call waits here for a day."
      : "Calls show here if an agent's Terms name you as an approver. For agents of your own, ask the operator to list your root.";
    redraw(list, calls.length ? table("Held calls", COLUMNS, calls.map(rowOf)) : empty("approvals", "Nothing is waiting", advice), is_cut && element("footer", {}, note(CUT)));
    if (calls.length !== waiting) dispatchEvent(new Event("queuechanged"));
    waiting = calls.length;
  });
  if (id) review(me, id, refresh);
  return [heading("Approvals", "Calls that do not run until a person says so."), problems, list];
}
