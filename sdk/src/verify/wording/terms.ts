import { formatTime } from "../encoding/time.js";
import type { Terms, Values } from "../types/state.js";

export function termsTitle(agent: string, { terms, height, time }: Values["terms"]): string {
  return `Version ${terms.version} for ${JSON.stringify(terms.name)} (${agent}), since ${formatTime(time)}, block ${height}`;
}

/** One line for each member, with its value in JSON. */
export function termsText(terms: Terms): string {
  const expires_at = terms.expires_at === null ? null : formatTime(terms.expires_at);
  const members = { ...terms, expires_at, keys: terms.keys.map(({ kind, content }) => ({ [kind]: content })) };
  return Object.entries(members).map(([name, value]) => `${name}: ${JSON.stringify(value)}`).join("\n");
}
