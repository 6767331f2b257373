import { hashText } from "../encoding/hashes.js";
import { ensure } from "../errors.js";
import type { SignedEntry } from "../types/entry.js";

/** Lets a pack have the text of a policy only once, and only if one of its calls names it. */
export class PolicyCheck {
  readonly #named = new Set<string>();
  readonly #shown = new Set<string>();

  noteEntry({ event }: SignedEntry): void {
    if (event.kind === "tool_call" && event.content.policy !== null) this.#named.add(event.content.policy);
  }

  text(text: string): void {
    const digest = hashText(text);
    ensure(this.#named.has(digest), "no call of the pack names this text");
    ensure(!this.#shown.has(digest), "the text is there twice");
    this.#shown.add(digest);
  }
}
