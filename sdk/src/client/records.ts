import { minute } from "../verify/encoding/time.js";
import type { Connection } from "./connection.js";
import { RpcError } from "./errors.js";
import type { AuditItem, Entry } from "./types.js";

const firstPauseMs = 100;
const longestPauseMs = 2000;

export interface RecordPage {
  agent_did: string;
  node: string;
  recording: boolean;
  unrecorded: number;
  entries: Entry[];
}

export type PackScope = ({ agent_did: string } | { root_did: string }) & {
  from?: string;
  to?: string;
  purpose?: string;
  /** Leaves the entries' openings in the pack, so that its reader can test a guess at a call's contents. */
  digests?: boolean;
};

/** An agent's entries on this node. Where records are private, sign in first. */
export class Records {
  constructor(private readonly connection: Connection) {}

  /** On the node's word. */
  list(agent_did: string, page: { from_seq?: number; limit?: number; session?: string } = {}): Promise<RecordPage> {
    return this.connection.call("tenzro_getToolCallRecords", { agent_did, ...page });
  }

  /** Asks the node to commit the entry if it has not, and waits until it has. `entry` is a result's `_meta["tenzro/entry"]`. */
  async waitForProof(agent_did: string, entry: { seq: number; session?: string }, { timeoutMs = 5 * minute } = {}): Promise<AuditItem> {
    const deadline = Date.now() + timeoutMs;
    for (let pauseMs = firstPauseMs; ; pauseMs = Math.min(2 * pauseMs, longestPauseMs)) {
      try {
        return await this.connection.call("tenzro_getAuditProof", { agent_did, seq: entry.seq, session: entry.session });
      } catch (error) {
        if (!(error instanceof RpcError && error.code === RpcError.NOT_FOUND) || Date.now() >= deadline) throw error;
      }
      if (pauseMs === firstPauseMs && (await this.#askForCommit(agent_did, deadline))) continue;
      await new Promise((resolve) => setTimeout(resolve, Math.min(pauseMs, deadline - Date.now())));
    }
  }

  /** A pack with its tool calls, for `verifyPack`. Take the response's `blob()`, or stream its `body`. */
  async exportPack(scope: PackScope): Promise<Response> {
    const response = await this.connection.post("/v1/evidence/pack", { ...scope, tool_calls: true });
    return response.ok ? response : this.connection.resultOf<never>(response);
  }

  /** Returns whether the node has committed. One that refuses still commits at the end of the epoch. */
  #askForCommit(subject: string, deadline: number): Promise<boolean> {
    return this.connection.call("tenzro_prepareExport", { subject }, Math.max(deadline - Date.now(), 0)).then(
      () => true,
      () => false,
    );
  }
}
