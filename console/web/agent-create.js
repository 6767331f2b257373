// The form for a new agent's Terms.

/** @import {Me} from "./types.js" */
/** @import {Progress} from "./task.js" */
import { footer, form, openDialog, submitButton } from "./dialog.js";
import { element } from "./dom.js";
import { signAct } from "./signing.js";
import { task } from "./task.js";
import { toast } from "./toast.js";
import { button, field, named, note } from "./widgets.js";

/** @param {HTMLTextAreaElement} control */
const listOf = (control) => control.value.split(/[\n,]/).flatMap((glob) => glob.trim() || []);

/** @param {HTMLInputElement} control */
const limitOf = (control) => (control.value ? control.valueAsNumber : null);

/** @param {Me} me */
export function openCreateAgent(me) {
  const dialog = openDialog("Create an agent");
  const { status, run } = task();
  const name = element("input", { required: true, maxlength: 128, autofocus: true, autocomplete: "off" });
  const allow = element("textarea", { required: true, rows: 3, spellcheck: "false" });
  const needsApproval = element("textarea", { rows: 2, spellcheck: "false" });
  const force = element("input", { type: "checkbox" });
  const rate = element("input", { type: "number", min: 1, max: 1_000_000, placeholder: "No limit" });
  const days = element("input", { type: "number", min: 1, max: 36_500, placeholder: "Never" });

  /** @param {Progress} progress */
  async function create(progress) {
    const terms = {
      name: name.value.trim(),
      allow: listOf(allow),
      needs_approval: listOf(needsApproval),
      calls_per_hour: limitOf(rate),
      expires_in_days: limitOf(days),
      force: force.checked,
    };
    const { agent_did } = await signAct(me, { create_agent: terms }, progress, dialog.signal);
    dialog.close();
    location.hash = `#/agents/${agent_did}`;
    toast(named(terms.name), " is created.");
  }

  dialog.show(
    form(
      () => run(create),
      field("Name", name),
      field("Tools it may use", allow, "One a line, as a tool or as server/tool: read_* or billing/refund. A * is any text."),
      field("Tools that need approval", needsApproval, "Optional. Among those above, the ones whose every call waits for you."),
      element("label", { class: "small" }, force, " Some of these tools are still to come to this node"),
      element("div", { class: "pair" }, field("Calls an hour", rate), field("Expires after days", days)),
      note("The name and these Terms go on chain, where anyone who can reach a node can read them."),
      status,
      footer(button("Cancel", dialog.close), submitButton("Sign and create")),
    ),
  );
}
