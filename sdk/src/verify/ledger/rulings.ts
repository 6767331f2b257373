import type { Subject } from "../checks/subjects.js";
import { normalHex } from "../encoding/scalars.js";
import { Approvals, type Ruled } from "../findings/approvals.js";
import { requestOf } from "../findings/request.js";
import { momentOf, wasRun } from "../findings/session.js";
import type { Anchor } from "../types/chain.js";
import type { SignedEntry } from "../types/entry.js";
import type { Call } from "../types/event.js";
import type { ListedCall } from "./listed-call.js";

/** Says who ruled on a session's calls. Unlike the findings, it also follows calls that only a policy held. */
export class Rulings {
  readonly #approvals: Approvals;
  readonly #held = new Map<string, ListedCall>();
  #nextSeq = 0;

  constructor(
    anchor: Anchor,
    private readonly subject: Subject,
    readonly session: string,
  ) {
    this.#approvals = new Approvals(anchor, subject);
  }

  /** Takes every entry, with its row if it is a listed call. */
  follow(entry: SignedEntry, listed: ListedCall | null): void {
    const { kind, content } = entry.event;
    // An entry that the pack does not show may have spent any approval.
    if (entry.seq !== this.#nextSeq) this.#approvals.forgetAll();
    this.#nextSeq = entry.seq + 1;
    this.#approvals.follow(entry);
    if (kind === "approval") this.#noteRuling(content.ruling.held);
    if (kind !== "tool_call") return;
    const spent = wasRun(content) ? this.#spend(entry, content) : null;
    if (listed === null) return;
    listed.ruled = spent;
    if (content.outcome.status === "held") this.#held.set(entry.hash, listed);
  }

  #noteRuling(hash: string): void {
    const held = this.#held.get(hash);
    if (held !== undefined) held.ruled ??= this.#approvals.rulingOn(hash);
  }

  #spend(entry: SignedEntry, call: Call): Ruled | null {
    const hash = normalHex(call.approval ?? "");
    const terms = this.subject.versions.findLast(({ height }) => height <= call.decided_height)?.terms;
    if (!hash || terms === undefined) return null;
    const ruled = this.#approvals.rulingOn(hash);
    return this.#approvals.spend(hash, requestOf(entry, call), { terms, height: call.decided_height, moment: momentOf(entry, call) }) ? ruled : null;
  }
}
