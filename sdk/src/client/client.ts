import { statement } from "../verify/encoding/hashes.js";
import { TokenRequest } from "./codecs.js";
import { type ClientOptions, Connection } from "./connection.js";
import { Duty } from "./duty.js";
import { guard, type GuardOptions } from "./guard.js";
import { Escrows, Payments } from "./money.js";
import { fromArgument } from "./plain.js";
import { Records } from "./records.js";
import { rootSignature, type Signer } from "./signer.js";

export class TenzroClient {
  readonly #connection: Connection;

  constructor(options: ClientOptions) {
    this.#connection = new Connection(options);
  }

  duty(): Duty {
    return new Duty(this.#connection);
  }

  records(): Records {
    return new Records(this.#connection);
  }

  payments(): Payments {
    return new Payments(this.#connection);
  }

  escrow(): Escrows {
    return new Escrows(this.#connection);
  }

  /**
   * Gets an agent's access token, and uses it from now on. The key is the agent's or its root's.
   * `node` is this node's DID: a signature for any other could be used there.
   */
  async signIn(key: Signer, { agent_did, node }: { agent_did: string; node: string }): Promise<string> {
    const challenge = await this.call<{ request: object }>("tenzro_getTokenChallenge", { agent_did });
    const request = { ...challenge.request, agent_did, node, client_secret: false };
    const signature = await rootSignature(key, statement(await this.#connection.chain(), "token-request", TokenRequest, fromArgument("the request", TokenRequest, request)));
    const { access_token } = await this.call<{ access_token: string }>("tenzro_issueAccessToken", { request, signature });
    this.#connection.useToken(access_token);
    return access_token;
  }

  /** Wraps one of the agent's own functions, so that the node decides and records each call of it as `client/TOOL`. */
  guard<Arguments, Rest extends unknown[], Result>(
    tool: string,
    work: (given: Arguments, ...rest: Rest) => Result,
    options: GuardOptions = {},
  ): (given: Arguments, ...rest: Rest) => Promise<Awaited<Result>> {
    return guard(this.#connection, tool, work, options);
  }

  /** Any JSON-RPC method, on the node's word. */
  call<Result = unknown>(method: string, params: object = {}): Promise<Result> {
    return this.#connection.call(method, params);
  }
}
