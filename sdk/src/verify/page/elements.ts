import type { Section } from "../wording/sections.js";
import { visible } from "../wording/visible.js";

export function element<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, text = "", className = ""): HTMLElementTagNameMap[Tag] {
  const created = document.createElement(tag);
  created.textContent = visible(text);
  if (className !== "") created.className = className;
  return created;
}

export function holding<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, children: Node[], className = ""): HTMLElementTagNameMap[Tag] {
  const created = element(tag, "", className);
  for (const child of children) created.append(child);
  return created;
}

/** A text of many lines, in a box of its own. Only its line ends and tabs are left as they are. */
export function textBlock(text: string): HTMLElement {
  const block = element("pre");
  block.textContent = text.replaceAll("\r\n", "\n").replace(/[^\n\t]+/g, visible);
  return block;
}

export function button(label: string, act: () => void): HTMLButtonElement {
  const created = element("button", label);
  created.type = "button";
  created.addEventListener("click", act);
  return created;
}

export function section({ title, lines }: Section): HTMLElement[] {
  return [element("h3", title), holding("ul", lines.map((line) => element("li", line)))];
}
