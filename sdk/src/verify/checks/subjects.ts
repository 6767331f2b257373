import { isPool } from "../encoding/scalars.js";
import { ensure } from "../errors.js";
import { sessionId } from "../types/entry.js";
import type { Scope } from "../types/pack.js";
import type { Session, Values } from "../types/state.js";
import { type Payments, readPayments } from "./payments.js";
import type { State } from "./state.js";

export interface ProvenNode {
  record: Values["node"];
  keys: Values["session_key"][];
}

export interface ProvenSession {
  id: string;
  session: Session;
  head: Values["head"];
}

export interface Subject {
  did: string;
  versions: Values["terms"][];
  roots: Map<string, Values["root"]>;
  halts: Values["halt"][];
  nodes: { did: string; since: number; proven: ProvenNode | null }[];
  /** The pools that some version names, each with its members. */
  pools: Map<string, Values["pool"]["members"]>;
  sessions: ProvenSession[];
  payments: Payments;
}

/** Unlike Array.from, allocates nothing for a count that the witnesses do not bear out. */
function indexed<T>(count: number, read: (index: number) => T): T[] {
  const items: T[] = [];
  while (items.length < count) items.push(read(items.length));
  return items;
}

function readNode(state: State, node: string): ProvenNode | null {
  const record = state.readOrNull("node", { node });
  return record && { record, keys: indexed(record.session_keys, (number) => state.read("session_key", { node, number })) };
}

function readSession(state: State, subject: string, index: number): ProvenSession {
  const session = state.read("subject_session", { subject, index });
  const id = sessionId(session);
  return { id, session, head: state.read("head", { session: id }) };
}

/** A pool stands for its members, each from when it was in the pool and the pool was named. */
function readNodes(state: State, named: Values["lists"]["nodes"]): Pick<Subject, "nodes" | "pools"> {
  const earliest = new Map<string, number>();
  const pools = new Map<string, Values["pool"]["members"]>();
  for (const entry of named) {
    const pool = isPool(entry.node) ? state.readOrNull("pool", { pool: entry.node }) : null;
    if (pool) pools.set(entry.node, pool.members);
    for (const { node, since } of pool?.members ?? [entry]) {
      earliest.set(node, Math.min(earliest.get(node) ?? Infinity, Math.max(since, entry.since)));
    }
  }
  return { pools, nodes: [...earliest].map(([did, since]) => ({ did, since, proven: readNode(state, did) })) };
}

function readSubject(state: State, did: string, scope: Scope): Subject {
  const lists = state.read("lists", { subject: did });
  const versions = indexed(lists.terms_versions, (index) => state.read("terms", { agent: did, version: index + 1 }));
  const roots = versions.flatMap(({ terms }) => [terms.root_did, ...terms.approvers]);
  return {
    did,
    versions,
    roots: new Map(roots.map((root) => [root, state.readOrNull("root", { root }) ?? { passkeys: [], revoked: null }])),
    halts: indexed(lists.halts, (index) => state.read("halt", { agent: did, index })),
    ...readNodes(state, lists.nodes),
    sessions: indexed(lists.sessions, (index) => readSession(state, did, index)),
    payments: readPayments(state, did, lists.payments, scope),
  };
}

function subjectDids(state: State, scope: Scope): string[] {
  if ("agent_did" in scope) return [scope.agent_did];
  const { agents } = state.read("account", { owner: scope.root_did });
  ensure(agents > 0, "the root has no agents");
  return indexed(agents, (index) => state.read("root_agent", { root: scope.root_did, index }));
}

export function readSubjects(state: State, scope: Scope): { subjects: Subject[]; eras: Values["eras"] } {
  const subjects = subjectDids(state, scope).map((did) => readSubject(state, did, scope));
  const eras = state.read("eras", {});
  const decisions = [
    ...[eras.genesis, ...eras.later].map(({ decision }) => decision),
    ...subjects.flatMap(({ halts }) => halts.map(({ decision }) => decision)),
    ...subjects.flatMap(({ nodes }) => nodes.flatMap(({ proven }) => proven?.record.decisions ?? [])),
  ];
  for (const number of decisions) if (number !== null) state.read("proposal", { number });
  state.ensureAllRead("the subjects");
  return { subjects, eras };
}
