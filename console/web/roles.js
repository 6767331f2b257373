// What someone may do here. The node checks the same; this only keeps useless buttons off the page.

/** @import {Me} from "./types.js" */

/** @param {Me} me */
export const mayRule = (me) => me.staff?.role !== "viewer";

/** @param {Me} me */
export const mayManage = (me) => me.staff === null || isOperator(me);

/** @param {Me} me */
export const isOperator = (me) => me.staff?.role === "operator";

/** @param {Me} me */
export const mayStop = (me) => (me.staff ? isOperator(me) : me.is_operator);
