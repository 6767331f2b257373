// Changes what is on screen in place, so that a live refresh costs nobody their focus, selection or scroll position.

/** @import {Child} from "./dom.js" */
import { nodesOf } from "./dom.js";

/** @param {Node} node */
const keyOf = (node) => `${node.nodeName} ${node instanceof Element ? (node.getAttribute("data-key") ?? "") : ""}`;

/**
 * Children that can move need a `data-key`. Of their handlers only `onclick` is carried over.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function redraw(parent, ...children) {
  const spare = [...parent.childNodes];
  const placed = nodesOf(children).map((wanted) => {
    const index = spare.findIndex((node) => keyOf(node) === keyOf(wanted));
    return index < 0 ? wanted : update(spare.splice(index, 1)[0], wanted);
  });
  for (const node of spare) node.remove();
  let place = parent.firstChild;
  for (const node of placed) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/**
 * @param {Node} shown
 * @param {Node} wanted
 */
function update(shown, wanted) {
  if (shown instanceof Element && wanted instanceof Element) {
    // Whether a <details> is open is the reader's choice.
    for (const name of shown.getAttributeNames()) if (name !== "open" && !wanted.hasAttribute(name)) shown.removeAttribute(name);
    for (const { name, value } of wanted.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
    if (shown instanceof HTMLElement && wanted instanceof HTMLElement) shown.onclick = wanted.onclick;
    redraw(shown, [...wanted.childNodes]);
  } else if (shown.nodeValue !== wanted.nodeValue) {
    shown.nodeValue = wanted.nodeValue;
  }
  return shown;
}
