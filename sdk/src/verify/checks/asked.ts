import { formatTime } from "../encoding/time.js";
import { ensure } from "../errors.js";
import type { Asked } from "../options.js";
import { type Head, scopeRoot } from "./head.js";
import { endOfPeriod, isBeforePeriod } from "./period.js";

export function checkAsked(head: Head, asked: Asked): void {
  const end = endOfPeriod(head);
  ensure(asked.agent === null || head.subjects.some(({ did }) => did === asked.agent), `the pack is not about the agent ${asked.agent}`);
  ensure(asked.root === null || asked.root === scopeRoot(head), `the pack is not of all agents of the root ${asked.root}`);
  if (asked.from !== null || asked.to !== null) {
    ensure(!isBeforePeriod(head, asked.from ?? -1), `the pack starts only at ${formatTime(head.scope.from ?? 0)}`);
    ensure(end >= (asked.to ?? asked.from ?? 0), `the pack ends already at ${formatTime(end)}`);
    ensure(head.scope.to === null || asked.to !== null || asked.maxAgeMs !== null, "the pack's period has an end, and the one asked for has none");
  }
  if (asked.maxAgeMs !== null) {
    const earliest = Date.now() - asked.maxAgeMs;
    ensure(head.closedThrough >= earliest, `the pack is too old: it is closed through ${formatTime(head.closedThrough)}`);
    ensure(asked.to !== null || end >= earliest, `the pack is too old: it ends at ${formatTime(end)}`);
  }
  ensure(!asked.requireHybrid || head.committee.scheme === "hybrid", "the block's committee is not hybrid");
}
