// What holds on this node alone, and needs no chain: stops, and revoked tokens.

/** @import {Me} from "./types.js" */
/** @import {Progress} from "./task.js" */
import { call, post } from "./api.js";
import { signAct } from "./signing.js";

/**
 * The person signs a short-lived pass, and the order goes with it.
 * @param {Me} me
 * @param {[method: string, params: object]} order
 * @param {Progress} progress
 * @param {AbortSignal} signal
 */
export async function giveOrder(me, [method, params], progress, signal) {
  const { pass } = await signAct(me, { order: {} }, progress, signal);
  await call(method, params, pass);
}

/**
 * Staff with the role of operator need no signature for it.
 * @param {Me} me
 * @param {{agent_did: string, stopped: boolean}} stop
 * @param {Progress} progress
 * @param {AbortSignal} signal
 */
export const setStopped = (me, stop, progress, signal) => (me.staff ? post("stops", stop) : giveOrder(me, ["tenzro_setAgentStopped", stop], progress, signal));
