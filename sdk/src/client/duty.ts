import { Item as ItemCodec } from "./codecs.js";
import type { Connection } from "./connection.js";
import { RpcError } from "./errors.js";
import { fromArgument, refuseUnknown } from "./plain.js";
import { provenAnswer } from "./proof/answer.js";
import { ProvenState } from "./proof/state.js";
import type { Answer, Item } from "./types.js";

const notCompleted = -32000;

export interface EvidenceOptions {
  /** Throw unless every item holds. */
  strict?: boolean;
  /** Work the answer out from the anchor. It is the default for a client that has one. */
  proof?: boolean;
}

export class Duty {
  constructor(private readonly connection: Connection) {}

  /** Checks 1 to 16 items at one block. */
  async verifyEvidence(items: Item[], options: EvidenceOptions = {}): Promise<Answer> {
    refuseUnknown(options, ["strict", "proof"]);
    const { anchor, maxAgeMs } = this.connection;
    const answer = (options.proof ?? anchor !== null) ? await this.#proven(items, maxAgeMs) : await this.#told(items);
    const index = answer.items.findIndex((item) => !item.verified_on_chain);
    if (options.strict && index >= 0) throw new RpcError(notCompleted, `items[${index}]: ${answer.items[index]?.reason}`);
    return answer;
  }

  async #told(items: Item[]): Promise<Answer> {
    return { ...(await this.connection.call<Answer>("tenzro_verifyEvidence", { items })), proven: false };
  }

  async #proven(items: Item[], maxAgeMs: number): Promise<Answer> {
    const { anchor } = this.connection;
    if (anchor === null) throw new TypeError("a proof needs the chain's anchor; give it to TenzroClient");
    const asked = items.map((item, index) => fromArgument(`items[${index}]`, ItemCodec, item));
    const { proof } = await this.connection.call<{ proof?: { chain: unknown; state: unknown; items: unknown } }>("tenzro_verifyEvidence", { items, proof: true });
    return provenAnswer(new ProvenState(anchor, maxAgeMs, proof), asked, proof?.items);
  }
}
