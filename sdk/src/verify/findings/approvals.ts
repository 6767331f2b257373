import type { Subject } from "../checks/subjects.js";
import { statement } from "../encoding/hashes.js";
import { day, hour, minute } from "../encoding/time.js";
import { rootSignatureHolds } from "../proofs/root-signature.js";
import type { Anchor } from "../types/chain.js";
import type { SignedEntry } from "../types/entry.js";
import { type Approval, Ruling } from "../types/event.js";
import type { Terms } from "../types/state.js";
import { hasAuthorityAt } from "./approver.js";
import { repeats, type Request, requestOf } from "./request.js";

const rememberedFor = 25 * hour + minute;

interface HeldCall {
  hash: string;
  time: number;
  request: Request;
  stage: "waiting" | "ruled" | "granted" | "spent";
  approval: Approval | null;
  ruled: Ruled | null;
}

/** Who has signed a ruling, and when it was recorded. */
export interface Ruled {
  approver: string;
  granted: boolean;
  time: number;
}

/** When, and under which Terms, a call was allowed. */
interface Decided {
  terms: Terms;
  height: number;
  moment: number;
}

/** A session's held calls, from waiting to spent. */
export class Approvals {
  readonly #remembered = new Map<string, HeldCall>();
  /** Oldest first, since a session's times never go back. */
  readonly #recent = new Set<HeldCall>();

  constructor(
    private readonly anchor: Anchor,
    private readonly subject: Subject,
  ) {}

  follow(entry: SignedEntry): void {
    const { hash, time, height, event } = entry;
    this.#forgetBefore(time - rememberedFor);
    if (event.kind === "tool_call" && event.content.outcome.status === "held") {
      const held: HeldCall = { hash, time, request: requestOf(entry, event.content), stage: "waiting", approval: null, ruled: null };
      this.#remembered.set(hash, held);
      this.#recent.add(held);
    } else if (event.kind === "approval") {
      const held = this.#remembered.get(event.content.ruling.held);
      if (held?.stage !== "waiting" || !this.#isSignedAt(event.content, height, time)) return;
      held.stage = "ruled";
      held.approval = event.content;
      held.ruled = { approver: event.content.ruling.approver, granted: event.content.ruling.granted, time };
    } else if (event.kind === "grant") {
      const held = this.#remembered.get(event.content.held);
      if (held?.stage === "ruled") held.stage = "granted";
    }
  }

  forgetAll(): void {
    this.#remembered.clear();
    this.#recent.clear();
  }

  remembers(hash: string): boolean {
    return this.#remembered.has(hash);
  }

  rulingOn(hash: string): Ruled | null {
    return this.#remembered.get(hash)?.ruled ?? null;
  }

  spend(hash: string, request: Request, { terms, height, moment }: Decided): boolean {
    const held = this.#remembered.get(hash);
    if (held === undefined || !repeats(request, held.request)) return false;
    const { stage, approval } = held;
    held.stage = "spent";
    if (!this.#recent.has(held)) this.#remembered.delete(hash);
    if (stage !== "granted" || approval === null) return false;
    const { granted, approver, expires_at } = approval.ruling;
    return (
      granted &&
      (terms.approvers.length > 0 ? terms.approvers : [terms.root_did]).includes(approver) &&
      hasAuthorityAt(this.subject, approval, height, moment) &&
      moment < Math.min(expires_at, held.time + day)
    );
  }

  #isSignedAt(approval: Approval, height: number, time: number): boolean {
    return (
      hasAuthorityAt(this.subject, approval, height, time) &&
      rootSignatureHolds(approval.signature, statement(this.anchor, "ruling", Ruling, approval.ruling))
    );
  }

  #forgetBefore(time: number): void {
    for (const held of this.#recent) {
      if (held.time >= time) return;
      this.#recent.delete(held);
      if (held.stage !== "granted") this.#remembered.delete(held.hash);
    }
  }
}
