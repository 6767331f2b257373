// The root's passkeys: adding one that another device has made, and dropping one.

/** @import {Me} from "./types.js" */
import { get } from "./api.js";
import { confirm } from "./confirm.js";
import { footer, form, openDialog, submitButton } from "./dialog.js";
import { element } from "./dom.js";
import { utc } from "./format.js";
import { redraw } from "./redraw.js";
import { signAct } from "./signing.js";
import { task } from "./task.js";
import { toast } from "./toast.js";
import { button, code, field, note, notice, paragraph, stack } from "./widgets.js";

/** @typedef {{id: string, site: string, added_at: string | null, is_in_use: boolean}} Listed */

/** @param {Me} me */
export function openAddByCode(me) {
  const dialog = openDialog("Add another device");
  const { status, run } = task();
  const given = element("textarea", { required: true, rows: 3, spellcheck: "false", autofocus: true });
  const add = () =>
    run(async (progress) => {
      await signAct(me, { add_passkey: { code: given.value.trim().split(/\s+/).at(-1) } }, progress, dialog.signal);
      dialog.close();
      toast("The passkey is added. Sign in with it on that device.");
    });
  dialog.show(
    form(
      add,
      paragraph("On the other device, open this console and choose “Create a passkey”. Paste the code that it shows here."),
      notice("warn", "Whoever made the code can then do all that your root can. Paste only one that you have made yourself."),
      field("Code", given),
      status,
      footer(button("Cancel", dialog.close), submitButton("Sign and add")),
    ),
  );
}

/** @param {Me} me */
export function passkeyList(me) {
  const { status, run } = task();
  const list = element("ul", { class: "items", "aria-label": "Passkeys" });

  /** @param {Listed} passkey */
  function itemOf({ id, site, added_at, is_in_use }) {
    const effect = `It will sign nothing more, and the tokens and grants that it has signed will end.${is_in_use ? " You will be signed out." : ""}`;
    const words = { question: "Drop this passkey?", effect, answer: "Sign and drop", style: /** @type {const} */ ("danger"), done: "The passkey is dropped." };
    const drop = () => confirm(words, (progress, signal) => signAct(me, { drop_passkey: { id } }, progress, signal).then(load));
    const about = note(`For ${site}`, added_at && `, added ${utc(added_at)}`, is_in_use && ". You are signed in with it");
    return element("li", {}, element("div", {}, code(id.slice(0, 16)), about), button("Drop", drop, { class: "wary", "aria-label": `Drop ${id.slice(0, 16)}` }));
  }
  const load = () => run(async () => redraw(list, (await get("passkeys")).map(itemOf)));
  load();
  return stack(element("h3", {}, "Passkeys"), list, status);
}
