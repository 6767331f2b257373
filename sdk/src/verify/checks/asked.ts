import { formatTime } from "../encoding/time.js";
import { ensure } from "../errors.js";
import type { Asked } from "../options.js";
import { type Head, scopeRoot } from "./head.js";
import { endOfPeriod, isBeforePeriod } from "./period.js";

/** A pack about something else fails. Returns what one that covers a part of what was asked for lacks. */
export function checkAsked(head: Head, asked: Asked): string[] {
  ensure(asked.agent === null || head.subjects.some(({ did }) => did === asked.agent), `the pack is not about the agent ${asked.agent}`, "not_asked");
  ensure(!asked.requireHybrid || head.committee.scheme === "hybrid", "the block's committee is not hybrid", "not_hybrid");
  return [...ofRoot(head, asked), ...ofPeriod(head, asked), ...ofAge(head, asked)];
}

function* ofRoot(head: Head, { root }: Asked): Generator<string> {
  if (root === null || root === scopeRoot(head)) return;
  ensure(head.subjects.every(({ versions }) => versions[0]?.terms.root_did === root), `the pack is not of the agents of the root ${root}`, "not_asked");
  yield "the pack has one of the root's agents, and all were asked for";
}

function* ofPeriod(head: Head, { from, to, maxAgeMs }: Asked): Generator<string> {
  if (from === null && to === null) return;
  if (isBeforePeriod(head, from ?? -1)) yield `the pack starts only at ${formatTime(head.scope.from ?? 0)}`;
  if (endOfPeriod(head) < (to ?? from ?? 0)) yield `the pack ends already at ${formatTime(endOfPeriod(head))}`;
  if (head.scope.to !== null && to === null && maxAgeMs === null) yield "the pack's period has an end, and the one asked for has none";
}

function* ofAge(head: Head, { to, maxAgeMs }: Asked): Generator<string> {
  const through = to === null ? Math.min(endOfPeriod(head), head.closedThrough) : head.closedThrough;
  if (maxAgeMs !== null && through < Date.now() - maxAgeMs) yield `the pack is too old: it ends at ${formatTime(through)}`;
}
