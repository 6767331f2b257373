import { statement } from "../../verify/encoding/hashes.js";
import { day } from "../../verify/encoding/time.js";
import { ensure } from "../../verify/errors.js";
import { checkSignature } from "../../verify/proofs/signature.js";
import { rootFromPath } from "../../verify/proofs/tree.js";
import { Entry, sessionId, type SignedEntry } from "../../verify/types/entry.js";
import { endOf, Line } from "../../verify/types/pack.js";
import type { Values } from "../../verify/types/state.js";
import type { Audit } from "../codecs.js";
import type { ProvenState } from "./state.js";

/** Returns the heights since which its node or its key is compromised. */
function checkAuthentic(state: ProvenState, entry: SignedEntry): number[] {
  const { session, height, event } = entry;
  ensure(entry.hash === statement(state.anchor, "entry", Entry, entry), "the entry's hash is not that of its content");
  const node = state.get("node", { node: session.node });
  ensure(node !== null, "the entry's node is not registered");
  ensure(node.identity === entry.identity, "the entry's level of identity is not its node's");
  ensure(entry.key < node.session_keys, "the node certified no such session key");
  const key = state.require("session_key", { node: session.node, number: entry.key });
  ensure(key.from <= height && height <= key.until, "the session key is not certified for the entry's height");
  const eras = state.require("eras", {});
  checkSignature(entry.signature, entry.hash, key.key, (eras.later.findLast(({ from }) => from <= height) ?? eras.genesis).scheme);
  ensure(event.kind !== "tool_call" || (event.content.decided_at <= entry.time && event.content.decided_height <= height), "the entry was written before its decision was made");
  return [node.compromise, key.compromise].flatMap((compromise) => compromise?.since ?? []);
}

function checkCommitted(state: ProvenState, { entry, inclusion }: Audit): Values["commit"] {
  ensure(inclusion !== null, "the entry is not committed, or this node does not hold its session; send it with its inclusion proof");
  const [{ line, position, line_path, entry_path }, { seq, time }] = [inclusion, entry];
  const commit = state.get("commit", { node: line.session.node, number: inclusion.commit });
  ensure(commit !== null, "the node has made no such commit");
  ensure(rootFromPath(statement(state.anchor, "line", Line, line), position, commit.lines, line_path) === commit.root, "the line does not reach the root of its commit");
  ensure(sessionId(line.session) === entry.sessionId && line.first <= seq && seq < endOf(line), "the entry does not belong to its line");
  const [earliest, latest] = [seq + 1 === endOf(line) ? line.last_time : line.first_time, seq === line.first ? line.first_time : line.last_time];
  ensure(earliest <= time && time <= latest, "the entry's time does not fit its line's");
  ensure(entry.height < commit.height, "the entry names a block that came after its commit");
  ensure(rootFromPath(entry.hash, seq, endOf(line), entry_path) === line.root, "the entry does not reach its line's root");
  return commit;
}

function particulars({ event }: SignedEntry): object {
  if (event.kind === "tool_call") {
    const { decided_height, upstream, tool, outcome, completion, arguments_digest, result_digest, inputs_digest } = event.content;
    return { self_reported: false, decided_height, upstream, tool, outcome, completion, arguments_digest, result_digest, inputs_digest };
  }
  if (event.kind === "violation" && event.content.kind === "model") return { self_reported: true, report: event.content.content };
  return ["model_call", "decision", "telemetry"].includes(event.kind) ? { self_reported: true, report: event.content } : { self_reported: false };
}

export function auditFacts(state: ProvenState, item: Audit): object {
  const { entry } = item;
  const compromises = checkAuthentic(state, entry);
  const commit = checkCommitted(state, item);
  ensure(compromises.every((since) => since > commit.height), "its key was declared compromised by the time of its commit");
  const eras = state.require("eras", {});
  const binding = eras.later.findLast(({ from, time }) => from <= entry.height || time + day < commit.time) ?? eras.genesis;
  ensure(binding.levels.includes(entry.identity), "its level of identity could not record then");
  ensure(binding.scheme === "classical" || entry.signature.ml_dsa_65 !== null, "it has no ML-DSA-65 leg, and was committed over a day after the switch to hybrid records");
  const { session, identity, seq, time } = entry;
  return { agent_did: session.subject, kind: entry.event.kind, node: session.node, identity, session: entry.sessionId, seq, time, committed_height: commit.height, ...particulars(entry) };
}
