// Modal dialogs.

/** @import {Child} from "./dom.js" */
import { element, nodesOf } from "./dom.js";
import { icon } from "./icons.js";
import { button } from "./widgets.js";

export const focusHeading = () => document.querySelector("h1")?.focus();

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * Opens one. `show` fills it, and `signal` ends when it closes.
 * @param {Child} title
 */
export function openDialog(title, { isWide = false } = {}) {
  const closed = new AbortController();
  const name = element("h2", { id: crypto.randomUUID(), tabindex: -1 }, title);
  const body = element("div", { class: "stack" });
  const dialog = element("dialog", { class: isWide && "wide", "aria-labelledby": name.id });
  const close = () => dialog.close();
  const header = element("header", {}, name, button(icon("close"), close, { class: "quiet square", "aria-label": "Close" }));
  dialog.append(header, body);
  dialog.onclose = () => {
    closed.abort();
    dialog.remove();
    // What opened it may be gone, as a call that has been ruled on.
    if (document.activeElement === document.body) focusHeading();
  };
  document.body.append(dialog);
  dialog.showModal();

  /** @param {Child[]} children */
  function show(...children) {
    body.replaceChildren(...nodesOf(children));
    /** @type {HTMLElement} */ (body.querySelector("[autofocus]") ?? name).focus();
  }
  return { show, close, signal: closed.signal };
}

/** @param {Child[]} buttons */
export const footer = (...buttons) => element("footer", { class: "row" }, ...buttons);

/**
 * @param {() => unknown} submit
 * @param {Child[]} children
 */
export function form(submit, ...children) {
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    submit();
  }
  return element("form", { class: "stack", onsubmit }, ...children);
}

/** @param {Child[]} label */
export const submitButton = (...label) => element("button", { class: "primary" }, ...label);
