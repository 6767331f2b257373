// A call's arguments as laid-out fields. Numbers keep their digits, which JSON.parse would round.

import { element, lines } from "./dom.js";
import { block, code, muted, named } from "./widgets.js";

const TOKEN = /"(?:[^"\\]+|\\.)*"|[{}[\]]|[^\s,:{}[\]"]+/g;
// Longer arguments are shown as the text that they are.
const MOST_CHARACTERS = 200_000;
const LOOKS_LIKE_NO_TEXT = /^\s*(|true|false|null|[-+.\d][\d.e+-]*)\s*$/i;

/** @param {string} text */
function textValue(text) {
  const isPadded = text !== text.trim();
  const shown = element("bdi", { class: "text" }, lines(isPadded || LOOKS_LIKE_NO_TEXT.test(text) ? `“${text}”` : text));
  return element("span", {}, shown, LOOKS_LIKE_NO_TEXT.test(text) && muted(" (text)"));
}

/**
 * @param {string} first
 * @param {() => string} next Gives each later token.
 * @returns {Node}
 */
function valueOf(first, next) {
  if (first.startsWith('"')) return textValue(JSON.parse(first));
  if (first !== "{" && first !== "[") return code(first);
  const members = [];
  for (let token = next(), place = 1; token !== "}" && token !== "]"; token = next(), place++) {
    const [label, start] = first === "{" ? [named(JSON.parse(token)), next()] : [muted(`Item ${place}`), token];
    members.push(element("dt", {}, label), element("dd", {}, valueOf(start, next)));
  }
  return members.length ? element("dl", { class: "fields" }, members) : muted(first === "{" ? "No fields" : "An empty list");
}

/** @param {string} text Valid JSON. */
export function laidOut(text) {
  const exact = block("Arguments as sent", text);
  exact.classList.add("whole");
  if (text.length > MOST_CHARACTERS) return [exact];
  const tokens = text.matchAll(TOKEN);
  const next = () => tokens.next().value?.[0] ?? "}";
  return [element("div", { role: "group", "aria-label": "Arguments" }, valueOf(next(), next)), element("details", {}, element("summary", {}, "The exact text"), exact)];
}
