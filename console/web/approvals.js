// The calls that wait for a person, and the ruling on one.

/** @import {HeldCall, Me, Visit} from "./types.js" */
/** @import {Progress} from "./task.js" */
import { get } from "./api.js";
import { toolOf } from "./describe.js";
import { footer, openDialog } from "./dialog.js";
import { element } from "./dom.js";
import { ago, utc } from "./format.js";
import { poll } from "./poll.js";
import { redraw } from "./redraw.js";
import { signAct } from "./signing.js";
import { task } from "./task.js";
import { toast } from "./toast.js";
import { block, button, code, empty, facts, heading, muted, named, note, notice, stack, table, working } from "./widgets.js";

const COLUMNS = ["Agent", "Wants to call", "Asked", "Action"];

/**
 * They are shown as the text that they are: parsing would round big numbers.
 * @param {string | null} text
 */
function argumentsOf(text) {
  if (text === null) return notice("warn", "The node no longer has the arguments, so you can only deny. The agent can ask again.");
  const shown = block("Arguments", text);
  shown.classList.add("whole");
  const warning = shown.querySelector(".unseen") && notice("warn", "They hold invisible characters, marked here by their codes.");
  return [element("h3", {}, "Arguments"), warning, shown];
}

/**
 * @param {Me} me
 * @param {HeldCall} call
 * @param {() => Promise<void>} refresh
 */
function review(me, { name, person, reference, may_rule, entry }, refresh) {
  const dialog = openDialog("Review this call", { isWide: true });
  const { status, run } = task();
  const call = facts({
    Agent: [named(name), note(code(entry.subject))],
    For: person && named(person),
    Tool: toolOf(entry),
    Asked: utc(entry.time),
    Reference: code(reference),
  });

  /** @param {boolean} granted */
  const rule = (granted) =>
    run(async (progress) => {
      await signAct(me, { rule: { reference, granted } }, progress, dialog.signal);
      await refresh();
      dialog.close();
      toast(granted ? "Granted. The agent can now make this call, once." : "Denied.");
    });

  /** @param {Progress} progress */
  async function load(progress) {
    progress("Fetching the arguments…");
    const { arguments: text } = await get(`approvals/${reference}`, dialog.signal);
    const grant = text !== null && button("Grant", () => rule(true), { class: "primary" });
    const ruling = may_rule
      ? [
          note("You sign your ruling with your passkey. A grant is for these exact arguments, and works once, within 15 minutes."),
          status,
          footer(button("Deny", () => rule(false), { class: "wary" }), grant),
        ]
      : notice("plain", "The agent's Terms name others as its approvers, so you can only read this.");
    dialog.show(call, argumentsOf(text), ruling);
  }
  dialog.show(call, status);
  run(load);
}

/** @param {Visit} visit */
export function approvalsPage({ me, signal }) {
  const [problems, list] = [stack(), element("div", { class: "card listing" }, working("Loading…"))];
  let waiting = 0;

  /** @param {HeldCall} call */
  function rowOf(call) {
    const open = button(call.may_rule ? "Review" : "Read", () => review(me, call, refresh));
    const asker = [named(call.name), call.person && note("for ", named(call.person))];
    return { key: call.reference, cells: [asker, toolOf(call.entry), muted(ago(call.entry.time)), open] };
  }

  const refresh = poll({ every_ms: 2000, signal, problems }, async (signal) => {
    /** @type {{calls: HeldCall[]}} */
    const { calls } = await get("approvals", signal);
    const advice = me.is_served
      ? "When an agent calls a tool that needs approval under its Terms, the call waits here for a day."
      : "Calls show here if an agent's Terms name you as an approver. For agents of your own, ask the operator to list your root.";
    redraw(list, calls.length ? table("Held calls", COLUMNS, calls.map(rowOf)) : empty("approvals", "Nothing is waiting", advice));
    if (calls.length !== waiting) dispatchEvent(new Event("queuechanged"));
    waiting = calls.length;
  });
  return [heading("Approvals", "Calls that do not run until a person says so."), problems, list];
}
