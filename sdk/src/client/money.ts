import { statement } from "../verify/encoding/hashes.js";
import { did } from "../verify/encoding/scalars.js";
import { Offer as OfferCodec } from "../verify/types/money.js";
import { saltsFor } from "./claim.js";
import { Item as ItemCodec, Numbered, Pay } from "./codecs.js";
import type { Connection } from "./connection.js";
import { Duty } from "./duty.js";
import { MoneyError, ProofError, RpcError } from "./errors.js";
import { fromArgument, toPlain } from "./plain.js";
import type { Signer } from "./signer.js";
import type { Escrow, Item, Money, Offer } from "./types.js";

function defaults(kind: string, payee: Offer["payee"]): object {
  const party = typeof payee === "object" && "named" in payee ? payee.named : null;
  if (kind === "tool_call") return { agent: party, upstream: null, arguments_digest: null, result_digest: null };
  return kind === "reading" ? { device: party, identity: "software", payload_digest: null } : {};
}

function randomNumber(): number {
  const [high = 0, low = 0] = crypto.getRandomValues(new Uint32Array(2));
  return (high >>> 11) * 2 ** 32 + low;
}

const notShown = "the node took the transaction, and the chain does not show its effect";

/** Submits an action that has a number. With an anchor, `isShown` must then find its effect. */
async function submitNumbered(connection: Connection, name: string, payer: Signer, number: number, action: object, isShown: (id: string) => Promise<boolean>) {
  const id = statement(await connection.chain(), name, Numbered, fromArgument("the payer", Numbered, { payer: payer.did, number }));
  try {
    const height = await connection.submit(payer, action);
    if (connection.anchor !== null && !(await isShown(id))) throw new ProofError(notShown);
    return { id, height };
  } catch (error) {
    throw error instanceof RpcError || error instanceof ProofError ? new MoneyError(id, number, error) : error;
  }
}

export class Payments {
  constructor(private readonly connection: Connection) {}

  async pay(payer: Signer, { number = randomNumber(), ...payment }: Money & { to: string }): Promise<{ payment_id: string; number: number; height: number }> {
    const pay = fromArgument("the payment", Pay, { reference: "", ...payment, number });
    const { id, height } = await submitNumbered(this.connection, "payment-id", payer, number, { pay }, async (payment_id) => {
      const [item] = (await new Duty(this.connection).verifyEvidence([{ settlement: { payment_id } }])).items;
      return item?.kind === "settlement" && item.facts?.payee === pay.to && item.facts.amount === pay.amount;
    });
    return { payment_id: id, number, height };
  }

  /** Of a root. Its agents and devices have none of their own. */
  async balance(root: string): Promise<bigint> {
    if (/:agent:/i.test(root)) throw new TypeError("an agent has no balance; ask for its root's");
    return BigInt((await this.connection.read("account", { owner: root }))?.balance ?? 0);
  }
}

/** Escrows with a named payee, tasks and duties. */
export class Escrows {
  constructor(private readonly connection: Connection) {}

  async open(payer: Signer, { number = randomNumber(), ...offer }: Offer): Promise<{ escrow_id: string; number: number; height: number }> {
    // A member that is undefined stays missing, and is refused, so that a slip cannot widen the condition.
    const condition = Object.fromEntries(Object.entries(offer.condition).map(([kind, given]) => [kind, { ...defaults(kind, offer.payee), ...given }]));
    const whole = fromArgument("the offer", OfferCodec, { reference: "", description: "", ...offer, condition, number });
    const { id, height } = await submitNumbered(this.connection, "escrow-id", payer, number, { open_escrow: toPlain(whole) }, async (escrow_id) => {
      const found = await this.connection.read("escrow", { escrow_id });
      return found !== null && OfferCodec.write(found.offer) === OfferCodec.write(whole);
    });
    return { escrow_id: id, number, height };
  }

  /** Null if the chain has none. */
  async get(escrow_id: string): Promise<Escrow | null> {
    return toPlain(await this.connection.read("escrow", { escrow_id })) as Escrow | null;
  }

  /** On the node's word, so `get` one before you work for it. By default only those for which work can still be done. */
  async *list({ open = true } = {}): AsyncGenerator<Escrow> {
    for (let from: number | null = 0; from !== null; ) {
      const page: { escrows: Escrow[]; next: number | null } = await this.connection.call("tenzro_getEscrows", { from, open });
      yield* page.escrows;
      from = page.next !== null && page.next > from ? page.next : null;
    }
  }

  /** Takes a task for the signer, or for one of its agents or devices. */
  async take(signer: Signer, escrow_id: string, given = signer.did): Promise<Escrow> {
    const [worker, count] = [fromArgument("the worker", did, given), (await this.get(escrow_id))?.taken?.count ?? 0];
    return this.#change(signer, escrow_id, { take_task: { escrow_id, worker, count } }, ({ taken }) => taken?.worker === worker && taken.count > count);
  }

  /**
   * Also delivers a task. The status names who was paid.
   * The evidence becomes public without its openings, and so does the salt of each digest that the condition names.
   */
  async claim(signer: Signer, escrow_id: string, evidence: Item): Promise<Escrow> {
    const action = await this.#release(escrow_id, evidence);
    return this.#change(signer, escrow_id, action, ({ status }) => status !== "open" && "released" in status);
  }

  /** The chain refunds an expired escrow by itself, and may come first at any moment. */
  async refund(signer: Signer, escrow_id: string): Promise<Escrow> {
    const isRefunded = ({ status }: Escrow) => status !== "open" && "refunded" in status;
    try {
      return await this.#change(signer, escrow_id, { refund_escrow: { escrow_id } }, isRefunded);
    } catch (error) {
      const escrow = error instanceof RpcError ? await this.get(escrow_id) : null;
      if (escrow !== null && isRefunded(escrow)) return escrow;
      throw error;
    }
  }

  async #release(escrow_id: string, evidence: Item): Promise<object> {
    const item = fromArgument("the evidence", ItemCodec, evidence);
    const entry = item.kind === "audit" && item.content.entry.version === 2 ? item.content.entry : null;
    const escrow = entry && (await this.get(escrow_id));
    const salts = entry && escrow && saltsFor(escrow.offer.condition, entry);
    return salts === null ? { release_escrow: { escrow_id, evidence } } : { release_with_salts: { escrow_id, evidence, ...salts } };
  }

  async #change(signer: Signer, escrow_id: string, action: object, isShown: (escrow: Escrow) => boolean): Promise<Escrow> {
    await this.connection.submit(signer, action);
    const escrow = await this.get(escrow_id);
    if (escrow === null || !isShown(escrow)) throw new ProofError(notShown);
    return escrow;
  }
}
