// A short word that something is done, which screen readers also say.

/** @import {Child} from "./dom.js" */
import { element } from "./dom.js";
import { button, problem } from "./widgets.js";

const SHOWN_MS = 5000;

/** @param {Child[]} message */
export function toast(...message) {
  const shown = element("p", {}, ...message);
  document.getElementById("toast")?.replaceChildren(shown);
  setTimeout(() => shown.remove(), SHOWN_MS);
}

/**
 * For a failure whose dialog is gone. It stays until it is dismissed.
 * @param {unknown} error
 */
export function alarm(error) {
  const shown = problem(error);
  shown.prepend("What you started has failed. ");
  shown.append(" ", button("Dismiss", () => shown.remove()));
  document.querySelector("main")?.prepend(shown);
  shown.scrollIntoView({ block: "nearest" });
}
