import { hashText } from "../encoding/hashes.js";
import type { Event } from "../types/event.js";

/** The policies that a pack's calls name, and the texts that it has. */
export class PolicyTexts {
  /** By digest. A text is null while the pack has not shown it. */
  readonly byDigest = new Map<string, string | null>();
  readonly #parts = new Map<string, Map<number, string>>();

  name(digest: string): void {
    if (!this.byDigest.has(digest)) this.byDigest.set(digest, null);
  }

  add(text: string): void {
    this.byDigest.set(hashText(text), text);
  }

  /** An admin log has a policy's text in parts. */
  follow({ kind, content }: Event): void {
    if (kind !== "admin_action" || content.kind !== "policy_text") return;
    const { policy, part, parts: count, text } = content.content;
    const parts = (this.#parts.get(policy) ?? new Map<number, string>()).set(part, text);
    this.#parts.set(policy, parts);
    if (parts.size < count) return;
    this.#parts.delete(policy);
    const whole = [...parts].sort(([one], [other]) => one - other).map(([, each]) => each).join("");
    if (hashText(whole) === policy) this.add(whole);
  }
}
