// Has the person sign an act with their passkey, and the node carry it out.

/** @import {Me} from "./types.js" */
/** @import {Progress} from "./task.js" */
import { addPasskey } from "./add-passkey.js";
import { get, post } from "./api.js";
import { element, lines } from "./dom.js";
import { keptPublicKey, signWithPasskey } from "./passkey.js";

/**
 * A company sign-in says who may look. Whose signature counts is for a passkey to show.
 * @param {Me} me
 * @param {Progress} progress
 * @param {AbortSignal} signal
 */
async function showPasskey(me, progress, signal) {
  progress("First show which passkey is yours…");
  const { challenge, ticket } = await get("challenge");
  const signed = await signWithPasskey(challenge, [], signal);
  const proof = { ticket, ...signed, public_key: keptPublicKey(signed.credential_id) };
  const { choose } = await post("session", proof);
  if (choose) await post("session", { ...proof, root_did: choose.includes(me.root_did) ? me.root_did : choose[0] });
  Object.assign(me, await get("me"));
}

/**
 * @param {Me} me
 * @param {object} act
 * @param {Progress} progress
 * @param {AbortSignal} signal Withdraws the browser's prompt, so that nothing is signed once its dialog is gone.
 */
export async function signAct(me, act, progress, signal) {
  if (me.credentials.length === 0) await (me.staff ? showPasskey(me, progress, signal) : addPasskey(me));
  if (me.credentials.length === 0) throw new Error("This has to be signed with a passkey. Add one to go on.");
  progress("Preparing…");
  const { draft, challenge, what } = await post("drafts", act);
  progress("Confirm with your passkey:", element("p", { class: "what" }, lines(what)));
  const signature = await signWithPasskey(challenge, me.credentials, signal);
  progress("Signed. Waiting for the node…");
  return post("acts", { draft, ...signature });
}
