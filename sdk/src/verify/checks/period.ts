import { ensure } from "../errors.js";
import type { Head } from "./head.js";

export function isBeforePeriod({ scope }: Head, time: number): boolean {
  return scope.from !== null && time < scope.from;
}

export function isAfterPeriod({ scope }: Head, time: number): boolean {
  return scope.to !== null && time > scope.to;
}

export function isInPeriod(head: Head, time: number): boolean {
  return !isBeforePeriod(head, time) && !isAfterPeriod(head, time);
}

export function checkPeriod(head: Head): void {
  ensure(head.scope.from === null || !isAfterPeriod(head, head.scope.from), "scope: from is after to");
}

export function endOfPeriod({ scope, closedThrough }: Head): number {
  return scope.to ?? closedThrough;
}

export function isRestOfPeriodMissing({ scope, closedThrough }: Head): boolean {
  return [scope.from, scope.to].some((bound) => bound !== null && bound > closedThrough);
}
