// A short word that something is done, which screen readers also say.

/** @import {Child} from "./dom.js" */
import { element } from "./dom.js";

const SHOWN_MS = 5000;

/** @param {Child[]} message */
export function toast(...message) {
  const shown = element("p", {}, ...message);
  document.getElementById("toast")?.replaceChildren(shown);
  setTimeout(() => shown.remove(), SHOWN_MS);
}
