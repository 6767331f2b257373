import type { Head } from "../checks/head.js";
import type { Subject } from "../checks/subjects.js";
import type { Finding } from "../report.js";
import type { Session } from "../types/state.js";

function isBreak({ nodes, sessions }: Subject, { node, generation }: Session): boolean {
  const cameLater = nodes.some(({ did, since }) => did === node && since > generation * 1000);
  const hasAnother = sessions.some(({ session }) => session.node === node && session.generation !== generation);
  return generation > 0 && (hasAnother || !cameLater);
}

/** The findings that the chain's state shows, whatever the period. Each says that calls may have been made which no pack can have. */
export function* lapsesOf({ subjects }: Head): Generator<Finding> {
  const seen = new Set<string>();
  for (const subject of subjects) {
    for (const { id, session } of subject.sessions) {
      if (isBreak(subject, session)) yield { kind: "session_break", node: session.node, session: id, seq: 0 };
    }
    for (const { did: node, proven } of subject.nodes) {
      if (seen.has(node)) continue;
      seen.add(node);
      if (proven === null) yield { kind: "node_cannot_record", node, session: null, seq: null };
      else if (typeof proven.record.retirement?.forced_by === "number") yield { kind: "forced_retirement", node, session: null, seq: null };
    }
  }
}
