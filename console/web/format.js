// Numbers and times. Times are in UTC, as in the evidence, so that a screen and a file never seem to differ.

/** @param {number | bigint} value */
export const number = (value) => value.toLocaleString("en-US");

/**
 * @param {number} count
 * @param {string} one
 */
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

/** @param {string} time */
export const clock = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");

/** @param {string} time */
export const utc = (time) => `${clock(time)} UTC`;

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${counted(minutes, "minute")} ago`;
  if (minutes < 48 * 60) return `${counted(Math.floor(minutes / 60), "hour")} ago`;
  return `${counted(Math.floor(minutes / (24 * 60)), "day")} ago`;
}

/** @param {string | number} time */
export const dateOf = (time) => new Date(time).toISOString().slice(0, 10);

/** @param {string} date */
export const startOf = (date) => (date.length === 10 ? `${date}T00:00:00.000Z` : date);

/** @param {string} date */
export const endOf = (date) => (date.length === 10 ? `${date}T23:59:59.999Z` : date);

/** @param {string} did */
export const shortDid = (did) => `${did.slice("did:tenzro:".length, -56)}…${did.slice(-4)}`;

/** @param {string} name */
export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
