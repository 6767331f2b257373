import { statement } from "../verify/encoding/hashes.js";
import { minute } from "../verify/encoding/time.js";
import { Anchor, type AnchorFile } from "../verify/types/chain.js";
import { RootSignature } from "../verify/types/keys.js";
import { type Keys, StateKey } from "../verify/types/state.js";
import { Body } from "./codecs.js";
import { RpcError } from "./errors.js";
import { fromArgument, refuseUnknown, toPlain } from "./plain.js";
import { ProvenState } from "./proof/state.js";
import { rootSignature, type Signer } from "./signer.js";

/** Longer than a node waits for a block, so that its own explanation arrives. */
const patienceMs = 90_000;
const signatureLifeMs = 10 * minute;
/** The variant of an authorization that has a root's or an agent's signature. */
const byRoot = "00";

export interface ClientOptions {
  endpoint: string;
  /**
   * From someone you trust, never from the node. With it, every answer about evidence, escrows and balances is proven.
   * The client checks no cosignatures, so it ignores an anchor file's `log_key` and `witness_policy`.
   */
  anchor?: AnchorFile;
  /** How old the block under a proof may be, by this machine's clock. A minute by default. */
  maxAgeMs?: number;
  /** An agent's access token, for private records. */
  token?: string;
}

interface Reply<T> {
  result?: T;
  error?: { code: number; message: string };
}

/** One node, and what is known of its chain. */
export class Connection {
  readonly anchor: Anchor | null;
  readonly maxAgeMs: number;
  readonly #endpoint: URL;
  #token: string | undefined;

  constructor(options: ClientOptions) {
    refuseUnknown(options, ["endpoint", "anchor", "maxAgeMs", "token"]);
    this.#endpoint = new URL(options.endpoint);
    this.anchor = "anchor" in options ? fromArgument("anchor", Anchor, options.anchor && { ...options.anchor, log_key: undefined, witness_policy: undefined }) : null;
    this.maxAgeMs = options.maxAgeMs ?? minute;
    if (!(this.maxAgeMs >= 0)) throw new TypeError("maxAgeMs is not a duration");
    if (this.anchor === null && "maxAgeMs" in options) throw new TypeError("maxAgeMs needs an anchor, since only a proof shows its age");
    this.#token = options.token;
  }

  useToken(token: string): void {
    this.#token = token;
  }

  async post(path: string, body: object, signal?: AbortSignal): Promise<Response> {
    const url = new URL(this.#endpoint);
    if (path !== "") url.pathname = url.pathname.replace(/\/$/, "") + path;
    const headers = { "content-type": "application/json", ...(this.#token && { authorization: `Bearer ${this.#token}` }) };
    return fetch(url, { method: "POST", headers, body: JSON.stringify(body), signal }).catch((cause: unknown) => {
      throw new RpcError(null, `no answer from the node at ${url.origin}`, { cause });
    });
  }

  async resultOf<T>(response: Response): Promise<T> {
    const reply = (await response.json().catch(() => null)) as Reply<T> | null;
    if (reply?.error) throw new RpcError(reply.error.code, reply.error.message);
    if (reply?.result === undefined) throw new RpcError(null, `${this.#endpoint.origin} does not answer as a node does: HTTP ${response.status}`);
    return reply.result;
  }

  async call<T>(method: string, params: object, timeoutMs = patienceMs): Promise<T> {
    const signal = AbortSignal.timeout(Math.ceil(Math.min(timeoutMs, patienceMs)));
    return this.resultOf(await this.post("", { jsonrpc: "2.0", id: 1, method, params }, signal));
  }

  /** The caller's anchor, or else the node's word for it. */
  async chain(): Promise<Anchor> {
    return this.anchor ?? fromArgument("the node's anchor", Anchor, (await this.call<{ anchor: unknown }>("tenzro_getNodeInfo", {})).anchor);
  }

  async read<Kind extends keyof Keys>(kind: Kind, given: object) {
    const key = fromArgument(kind, StateKey, { [kind]: given });
    const proof = await this.call<object>("tenzro_getState", { keys: [toPlain(key)], fresh: this.anchor !== null });
    return new ProvenState(await this.chain(), this.anchor === null ? Infinity : this.maxAgeMs, proof).readOrNull(kind, key.content as Keys[Kind]);
  }

  /** Returns the height of its block, on the node's word. */
  async submit(signer: Signer, action: object): Promise<number> {
    const body = fromArgument("the transaction", Body, { sender: signer.did, valid_until: new Date(Date.now() + signatureLifeMs), action });
    const signature = fromArgument("the signature", RootSignature, await rootSignature(signer, statement(await this.chain(), "transaction", Body, body)));
    const transaction = Body.write(body) + byRoot + RootSignature.write(signature);
    return (await this.call<{ height: number }>("tenzro_submitTransaction", { transaction })).height;
  }
}
