// The pieces that pages are made of.

/** @import {Attributes, Child} from "./dom.js" */
/** @import {IconName} from "./icons.js" */
import { element, lines } from "./dom.js";
import { icon } from "./icons.js";

/** @typedef {"good" | "bad" | "warn" | "plain" | "offer"} Tone */

/**
 * @param {Child} title
 * @param {Child} lead
 * @param {Child[]} actions
 */
export const heading = (title, lead, ...actions) =>
  element(
    "header",
    { class: "heading" },
    element("div", {}, element("h1", { tabindex: -1 }, title), element("p", { class: "muted" }, lead)),
    row(...actions),
  );

/**
 * @param {string} title
 * @param {Child} actions
 * @param {Child[]} body
 */
export const card = (title, actions, ...body) =>
  element("section", { class: "card" }, element("header", {}, element("h2", {}, title), actions), ...body);

/** @param {Child[]} children */
export const row = (...children) => element("div", { class: "row" }, ...children);

/** @param {Child[]} children */
export const stack = (...children) => element("div", { class: "stack" }, ...children);

/** @param {Child[]} children */
export const paragraph = (...children) => element("p", {}, ...children);

/** @param {Child[]} children */
export const note = (...children) => element("p", { class: "muted small" }, ...children);

/** @param {Child[]} children */
export const muted = (...children) => element("span", { class: "muted" }, ...children);

/** @param {string} text */
export const code = (text) => element("code", {}, text);

/** @param {string} text Isolated, so that a right-to-left name moves nothing around it. */
export const named = (text) => element("bdi", {}, text);

/**
 * @param {Child} label
 * @param {(event: Event) => unknown} onclick
 * @param {Attributes} [attributes]
 */
export const button = (label, onclick, attributes) => element("button", { type: "button", onclick, ...attributes }, label);

/**
 * @param {string} label
 * @param {string} href
 */
export const linkButton = (label, href) => element("a", { class: "button", href }, label);

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const badge = (tone, text) => element("span", { class: `badge ${tone}` }, text);

/**
 * @param {Tone} tone
 * @param {Child[]} children
 */
export const notice = (tone, ...children) => element("div", { class: `notice ${tone}` }, ...children);

/** @param {unknown} error */
export function problem(error) {
  const message = error instanceof Error ? error.message : String(error);
  const sentence = message.charAt(0).toUpperCase() + message.slice(1) + (/[.?]$/.test(message) ? "" : ".");
  return element("div", { class: "notice bad", role: "alert", "data-key": "problem" }, sentence);
}

/** @param {Child[]} label */
export const working = (...label) =>
  element("div", { class: "working", role: "status" }, element("span", { class: "spinner" }), element("div", {}, ...label));

/**
 * @param {IconName} picture
 * @param {string} title
 * @param {string} advice
 * @param {Child} [action]
 */
export const empty = (picture, title, advice, action) =>
  element("div", { class: "empty" }, icon(picture), element("h2", {}, title), element("p", { class: "muted" }, advice), action);

/** @param {Record<string, Child>} members Those without a value are left out. */
export const facts = (members) =>
  element(
    "dl",
    { class: "facts" },
    Object.entries(members).flatMap(([name, value]) => (value ? [element("dt", {}, name), element("dd", {}, value)] : [])),
  );

/**
 * @param {string} label
 * @param {string[]} columns
 * @param {{key: string, cells: Child[]}[]} rows
 */
export function table(label, columns, rows) {
  const head = element("tr", {}, ...columns.map((column) => element("th", { scope: "col" }, column)));
  const body = rows.map(({ key, cells }) =>
    element("tr", { "data-key": key }, ...cells.map((cell, index) => element("td", { "data-label": columns[index] }, cell))),
  );
  return element("table", { "aria-label": label }, element("thead", {}, head), element("tbody", {}, body));
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  control.id = crypto.randomUUID();
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const help = hint && element("p", { class: "muted small", id: `${control.id}-hint` }, hint);
  return element("div", { class: "field" }, element("label", { for: control.id }, label), control, help);
}

/**
 * @param {[value: string, label: string][]} options
 * @param {string} chosen
 */
export const select = (options, chosen) =>
  element("select", {}, ...options.map(([value, label]) => element("option", { value, selected: value === chosen }, label)));

/**
 * @param {string} label
 * @param {string} text
 */
export const block = (label, text) => element("pre", { tabindex: 0, role: "group", "aria-label": label }, lines(text));
