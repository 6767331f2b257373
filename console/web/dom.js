// Builds elements. Every string passes through here, so none becomes markup and none hides a character.

/** @typedef {Node | string | false | null | undefined} Part */
/** @typedef {Part | Part[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

// Controls, bidi marks, characters without a shape, and every space but the plain one.
const UNSEEN = /((?! )[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;

/** @param {string} character */
const codeOf = (character) => `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}`;

/**
 * @param {string} text
 * @returns {Node[]}
 */
function revealed(text) {
  return text.split(UNSEEN).flatMap((part, index) => {
    if (index % 2 === 1) return /** @type {Node} */ (element("mark", { class: "unseen" }, codeOf(part)));
    return part ? new Text(part) : [];
  });
}

/** @param {Child[]} children */
export const nodesOf = (children) =>
  children.flat().flatMap((child) => (typeof child === "string" ? revealed(child) : child || []));

/**
 * @template {Element} Built
 * @param {Built} built
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(built, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(built, { [name]: value });
    else if (value === true) built.setAttribute(name, "");
    else if (value !== false && value !== null && value !== undefined) built.setAttribute(name, String(value));
  }
  for (const node of nodesOf(children)) built.append(node);
  return built;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Text whose line breaks are its own layout.
 * @param {string} text
 */
export const lines = (text) => text.split("\n").flatMap((line, index) => (index ? [new Text("\n"), line] : [line]));
