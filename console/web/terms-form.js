// The form for an agent's Terms: its first ones, or the next version.

/** @import {Me, Terms} from "./types.js" */
/** @import {Progress} from "./task.js" */
import { get } from "./api.js";
import { footer, form, openDialog, submitButton } from "./dialog.js";
import { element } from "./dom.js";
import { dateOf, startOf } from "./format.js";
import { signAct } from "./signing.js";
import { task } from "./task.js";
import { toast } from "./toast.js";
import { button, field, named, note, select } from "./widgets.js";

/** @param {HTMLTextAreaElement} control */
const listOf = (control) => control.value.split("\n").flatMap((line) => line.trim() || []);

/** @param {HTMLInputElement} control */
const limitOf = (control) => (control.value ? control.valueAsNumber : null);

/** @param {string[]} items */
const listControl = (items = []) => Object.assign(element("textarea", { rows: 3, spellcheck: "false" }), { value: items.join("\n") });

/** @param {number | null | undefined} value */
const limitControl = (value) => element("input", { type: "number", min: 1, placeholder: "No limit", value });

/**
 * A menu of the tools that the node serves, and a button that adds the chosen one to a list.
 * @param {string} label
 * @param {HTMLTextAreaElement} list
 * @param {Promise<string[]>} tools
 */
function toolPicker(label, list, tools) {
  const menu = select([["", "Pick a tool that this node serves…"]], "");
  menu.ariaLabel = label;
  // The list can still be typed without the menu.
  tools.then((names) => names.forEach((name) => menu.append(element("option", { value: name }, name))), () => {});
  const add = () => menu.value && (list.value = [...new Set([...listOf(list), menu.value])].join("\n"));
  return element("div", { class: "picker" }, menu, button("Add", add, { "aria-label": `Add: ${label}` }));
}

/**
 * @param {Me} me
 * @param {Terms} [before] Without them, the agent is new.
 * @param {() => unknown} [refresh]
 */
export function openTermsForm(me, before, refresh) {
  const dialog = openDialog(before ? ["Edit the Terms of ", named(before.name)] : "Create an agent");
  const { status, run } = task();
  const tools = get("tools", dialog.signal);
  const name = element("input", { required: true, maxlength: 128, autofocus: true, autocomplete: "off" });
  const [allow, needsApproval, approvers, models] = [before?.allow, before?.needs_approval, before?.approvers, before?.models].map(listControl);
  const [rate, tokens] = [before?.calls_per_hour, before?.tokens_per_day].map(limitControl);
  const expiry = element("input", { type: "date", value: before?.expires_at && dateOf(before.expires_at) });
  const force = element("input", { type: "checkbox" });

  // The field shows only the day of an expiry, so one that is not touched stays exact.
  const expiresAt = () => (expiry.value === expiry.defaultValue ? before?.expires_at : startOf(expiry.value)) || null;

  /** @param {Progress} progress */
  async function sign(progress) {
    const terms = {
      name: before?.name ?? name.value.trim(),
      replaces: before?.version ?? 0,
      allow: listOf(allow),
      needs_approval: listOf(needsApproval),
      approvers: listOf(approvers),
      models: listOf(models),
      calls_per_hour: limitOf(rate),
      tokens_per_day: limitOf(tokens),
      expires_at: expiresAt(),
      force: force.checked,
    };
    const { agent_did } = await signAct(me, { set_terms: terms }, progress, dialog.signal);
    await refresh?.();
    dialog.close();
    location.hash = `#/agents/${agent_did}`;
    toast(named(terms.name), before ? " has its new Terms." : " is created.");
  }

  dialog.show(
    form(
      () => run(sign),
      !before && field("Name", name),
      field("Tools it may use", allow, "One a line, as a tool or as server/tool: read_* or billing/refund. A * is any text."),
      toolPicker("A tool to allow", allow, tools),
      field("Tools that need approval", needsApproval, "Optional. Among those above, the ones whose every call waits for an approver."),
      toolPicker("A tool to hold", needsApproval, tools),
      element("label", { class: "small tick" }, force, " Some of these tools are still to come to this node"),
      element("div", { class: "pair" }, field("Approvers", approvers, "One DID a line. With none, you approve."), field("Models", models, "One a line. With none, any is allowed.")),
      element("div", { class: "pair" }, field("Calls an hour", rate), field("Tokens a day", tokens)),
      field("Expires at the start of (UTC)", expiry),
      note("These Terms go on chain, where anyone who can reach a node can read them.", before && " What this form lacks stays as it is."),
      status,
      footer(button("Cancel", dialog.close), submitButton(before ? "Sign the new Terms" : "Sign and create")),
    ),
  );
}
