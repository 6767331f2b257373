// Has the person sign an act with their passkey, and the node carry it out.

/** @import {Me} from "./types.js" */
/** @import {Progress} from "./task.js" */
import { addPasskey } from "./add-passkey.js";
import { post } from "./api.js";
import { element, lines } from "./dom.js";
import { signWithPasskey } from "./passkey.js";

/**
 * @param {Me} me
 * @param {object} act
 * @param {Progress} progress
 * @param {AbortSignal} signal Withdraws the browser's prompt, so that nothing is signed once its dialog is gone.
 */
export async function signAct(me, act, progress, signal) {
  if (me.credentials.length === 0) await addPasskey(me);
  if (me.credentials.length === 0) throw new Error("This has to be signed with a passkey. Add one to go on.");
  progress("Preparing…");
  const { draft, challenge, what } = await post("drafts", act);
  progress("Confirm with your passkey:", element("p", { class: "what" }, lines(what)));
  const signature = await signWithPasskey(challenge, me.credentials, signal);
  progress("Signed. Waiting for the node…");
  return post("acts", { draft, ...signature });
}
