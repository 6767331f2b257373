import { statement } from "../encoding/hashes.js";
import { ensureNoFork } from "../errors.js";
import { Payment } from "../types/money.js";
import type { Scope } from "../types/pack.js";
import type { Values } from "../types/state.js";
import type { Head } from "./head.js";
import type { State } from "./state.js";
import type { Subject } from "./subjects.js";

export interface Payments {
  count: number;
  /** The index of the first of the run. */
  first: number;
  run: Values["subject_payment"][];
}

export function readPayments(state: State, subject: string, count: number, { from, to }: Scope): Payments {
  const read = (index: number) => state.read("subject_payment", { subject, index });
  let [low, high] = [0, count];
  while (from !== null && low < high) {
    const middle = Math.floor((low + high) / 2);
    if (read(middle).time < from) low = middle + 1;
    else high = middle;
  }
  const payments: Payments = { count, first: Math.max(low - 1, 0), run: [] };
  for (let index = payments.first; index < count; index++) {
    const payment = read(index);
    payments.run.push(payment);
    if (to !== null && payment.time > to) break;
  }
  return payments;
}

/** Returns whether the pack meets the checkpoint's last payment. */
export function comparePayments({ did, payments: now }: Subject, { payments: earlier }: Subject, checkpoint: Head): boolean {
  const digestOf = (payment: Values["subject_payment"]) => statement(checkpoint.anchor, "payment", Payment, payment);
  const [last, lastIndex] = [earlier.run.at(-1), earlier.first + earlier.run.length - 1];
  ensureNoFork(now.count >= earlier.count, `the pack has fewer payments of ${did}`);
  for (const [place, payment] of now.run.entries()) {
    const [index, before] = [now.first + place, now.run[place - 1] ?? (now.first === lastIndex + 1 ? last : undefined)];
    ensureNoFork(before === undefined || payment.previous === digestOf(before), `the payments of ${did} do not link`);
    ensureNoFork(index < earlier.count || payment.time > checkpoint.chain.header.time, `the checkpoint lacks a payment of ${did}`);
    ensureNoFork(last === undefined || index !== lastIndex || digestOf(payment) === digestOf(last), `the payments of ${did} differ`);
  }
  return last === undefined || (now.first <= lastIndex + 1 && lastIndex < now.first + now.run.length);
}
