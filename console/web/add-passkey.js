// Gives the root that is signed in a passkey for this site.

/** @import {Me} from "./types.js" */
/** @import {Progress} from "./task.js" */
import { get, post } from "./api.js";
import { snippet } from "./copy.js";
import { footer, openDialog } from "./dialog.js";
import { createPasskey } from "./passkey.js";
import { task } from "./task.js";
import { toast } from "./toast.js";
import { button, paragraph } from "./widgets.js";

/** @param {string} code */
export const addCommand = (code) => snippet("Command that adds the passkey", `tenzro root add-passkey --code ${code}`);

/**
 * @param {Me} me It is brought up to date.
 * @returns {Promise<unknown>} Settles when the dialog closes.
 */
export function addPasskey(me) {
  const dialog = openDialog("Add a passkey");
  const { status, run } = task();

  /** @param {string} credentialId */
  async function finish(credentialId) {
    Object.assign(me, await get("me"));
    if (!me.credentials.includes(credentialId)) throw new Error("Your root does not have the passkey yet. Run the command first.");
    dispatchEvent(new Event("passkeyadded"));
    dialog.close();
    toast("The passkey is added. Sign in with it from now on.");
  }

  /** @param {Progress} progress */
  async function create(progress) {
    progress("Follow your browser's prompt…");
    const passkey = await createPasskey(me.credentials);
    if (me.can_add_passkey) {
      progress("Adding it to your root…");
      await post("passkey", passkey);
      return finish(passkey.credential_id);
    }
    const { code } = await post("passkey-code", passkey);
    dialog.show(
      paragraph("The passkey is made. To add it to your root, run this where you keep the root's key:"),
      addCommand(code),
      status,
      footer(button("I have run it", () => run(() => finish(passkey.credential_id)), { class: "primary" })),
    );
  }

  dialog.show(
    paragraph("A passkey signs you in, and signs what you do here: creating an agent, stopping one, or ruling on a call."),
    paragraph("Your device keeps it, and unlocks it with your fingerprint, face or PIN."),
    status,
    footer(button("Cancel", dialog.close), button("Create a passkey", () => run(create), { class: "primary", autofocus: true })),
  );
  return new Promise((resolve) => dialog.signal.addEventListener("abort", resolve));
}
