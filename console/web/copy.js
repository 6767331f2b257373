// Values that people take elsewhere.

import { element } from "./dom.js";
import { icon } from "./icons.js";
import { redraw } from "./redraw.js";
import { block, button, code } from "./widgets.js";

const CONFIRMED_MS = 2000;

/**
 * @param {string} label
 * @param {string} text
 */
function copyButton(label, text) {
  /** @param {Event} event */
  async function copy(event) {
    const pressed = /** @type {HTMLElement} */ (event.currentTarget);
    try {
      await navigator.clipboard.writeText(text);
      redraw(pressed, icon("check"));
      setTimeout(() => redraw(pressed, icon("copy")), CONFIRMED_MS);
    } catch {
      // Without leave to use the clipboard, the person can still copy a selection.
      getSelection()?.selectAllChildren(pressed.previousSibling ?? pressed);
    }
  }
  return button(icon("copy"), copy, { class: "quiet square", "aria-label": `Copy: ${label}`, title: "Copy" });
}

/**
 * @param {string} label
 * @param {string} text
 */
export const copyable = (label, text) => element("span", { class: "copyable" }, code(text), copyButton(label, text));

/**
 * @param {string} label
 * @param {string} text
 */
export const snippet = (label, text) => element("div", { class: "snippet" }, block(label, text), copyButton(label, text));
