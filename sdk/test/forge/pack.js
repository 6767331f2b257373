import { digestOf, statement } from "../../dist/verify/encoding/hashes.js";
import { Frontier } from "../../dist/verify/proofs/tree.js";
import { Committee, Header, Vote } from "../../dist/verify/types/chain.js";
import { Entry, outlineHash, sessionId } from "../../dist/verify/types/entry.js";
import { Line, SessionReceipt } from "../../dist/verify/types/pack.js";
import { hide } from "./hiding.js";
import { machine, machineKey } from "./roots.js";
import { proveState } from "./state-tree.js";
import { at, filled, publicKey, sign, typed } from "./values.js";

export const agent = `did:tenzro:agent:${filled("0a")}`;
export const node = `did:tenzro:machine:${filled("0b")}`;
export const zeros = filled("00");
export const committee = (number, scheme = "classical") => ({ number, scheme, members: [{ key: publicKey, power: 1 }] });
const rootOf = (each) => digestOf("committee", Committee, each);
export const anchor = { chain_id: 7, genesis_hash: filled("0c"), genesis_committee_root: rootOf(committee(0)) };
export const signed = (name, codec, value) => statement(anchor, name, codec, typed(codec, value));

const session = { subject: agent, node, generation: 0 };
const record = (kind, key, value) => ({ key: { [kind]: key }, value: value && { [kind]: value } });

export function call(changes) {
  const principal = { root_did: machine, terms_version: 1, approval_digest: zeros };
  const absent = { approval: null, policy: null, completion: null, result_digest: null, inputs_digest: null };
  const request = { upstream: "files", tool: "read", surface: "mcp", arguments_digest: zeros };
  return { tool_call: { decided_at: at(0), decided_height: 2, ...request, principal, ...absent, outcome: { status: "allowed" }, ...changes } };
}

export const report = { action: "summarize", input_hash: filled("21"), output_hash: filled("22"), model_id: "small", confidence: null };

function eventMembers(event) {
  const [[kind, detail]] = Object.entries(event);
  if (kind === "tool_call") return { kind: detail.surface === "llm" ? "model_call" : kind, ...detail, self_reported: detail.surface === "client" };
  return { kind, detail, self_reported: "action" in (detail.model ?? detail) };
}

function formatOne(fields, event) {
  return { hash: signed("entry", Entry, { session, ...fields, event }), ...eventMembers(event) };
}

function formatTwo(fields, event, hiding) {
  const { body, event: shown, members } = hide(fields, event, hiding);
  const { seq, previous, time, height } = fields;
  const outline = { seq, previous, time, height, body };
  return { outline, hash: outlineHash(anchor, { session, ...outline, time: Date.parse(time) }), ...eventMembers(shown), ...members };
}

function signEntries(plans, usualVersion) {
  const [entries, outlines] = [[], []];
  for (const [seq, plan] of plans.entries()) {
    const { event = call(), version = usualVersion, context, hidden, salts, ...changes } = typeof plan === "function" ? plan(entries) : plan;
    const fields = { seq, previous: entries.at(-1)?.hash ?? zeros, time: at(seq), height: 2, key: 0, identity: "software", severity: "info", ...changes };
    const { outline, ...content } = version === 1 ? formatOne(fields, event) : formatTwo(fields, event, { context, hidden, salts });
    entries.push({ version, ...session, session: sessionId(session), ...fields, ...content, signature: sign(content.hash) });
    outlines.push(outline);
  }
  return { entries, outlines };
}

export function treeRoot(leaves) {
  const frontier = new Frontier(0, []);
  for (const leaf of leaves) frontier.append(leaf);
  return frontier.root();
}

function certified(signers, changes) {
  const roots = { parent: zeros, transactions_root: zeros, state_root: zeros, next_committee_root: zeros };
  const header = { protocol_version: 1, height: 10, time: at(100), committee_number: signers.number, ...roots, ...changes };
  const vote = signed("vote", Vote, { kind: "precommit", height: header.height, round: 0, block: signed("header", Header, header) });
  return { header, certificate: { round: 0, signers: signers.members.map((_, member) => ({ member, signature: sign(vote, signers.scheme) })) } };
}

function subjectRecords(plan, head) {
  const none = { skills: [], pins: [], models: [], expires_at: null, calls_per_hour: null, spending: null, needs_approval: [], approvers: [], keys: [] };
  const terms = { root_did: machine, name: "clerk", version: 1, allow: ["*"], nodes: [node], ...none, ...plan.terms };
  const nodeHistory = { enrolled_by: null, vouched_by: [], retirement: null, compromise: null, decisions: [] };
  const nodeRecord = { key: machineKey, identity: "software", session_keys: 1, commits: 1, closed_through: at(99), ...nodeHistory, ...plan.node };
  return [
    record("lists", { subject: agent }, { terms_versions: 1, halts: 0, sessions: 1, payments: 0, nodes: [{ node, since: at(0) }], ...plan.lists }),
    record("eras", {}, { genesis: { from: 0, time: at(0), decision: null, scheme: "classical", levels: ["software"] }, later: [] }),
    record("terms", { agent, version: 1 }, { terms, approval_digest: zeros, height: 1, time: at(0) }),
    ...[terms.root_did, ...terms.approvers].map((root) => record("root", { root }, plan.roots?.[root] ?? null)),
    record("subject_session", { subject: agent, index: 0 }, session),
    record("head", { session: sessionId(session) }, head),
    record("node", { node }, nodeRecord),
    record("session_key", { node, number: 0 }, { key: publicKey, from: 1, until: 1000, certified_at: at(0), compromise: null, ...plan.key }),
  ];
}

/** A pack of one line, signed by the chain and the node whatever the plan makes them say. */
export function forgePack(plan = {}) {
  const { entries, outlines } = signEntries(plan.entries ?? [{}, {}, {}], plan.version ?? 1);
  const size = entries.length;
  const root = treeRoot(entries.map(({ hash }) => hash));
  const line = { session, first: 0, count: size, root, first_time: entries[0].time, last_time: entries.at(-1).time, ...plan.line };
  const commit = { lines: 1, root: treeRoot([signed("line", Line, line)]), height: 9, time: line.last_time };
  const commit_state = record("commit", { node, number: 0 }, plan.isUncommitted ? null : commit);
  const state = subjectRecords(plan, { size, root, last_time: line.last_time, ...plan.head });
  plan.changeState?.(state);
  const state_root = proveState([...state, commit_state, ...(plan.alsoProven ?? [])]);
  const signature = sign(signed("session-receipt", SessionReceipt, { session, size, root, time: line.last_time, height: 2, key: 0 }));
  const next = plan.nextCommittee;
  const handovers = next ? [{ ...certified(committee(0), { height: 1, next_committee_root: rootOf(next), ...plan.handover }), next_committee: next }] : [];
  return structuredClone({
    format: "tenzro-evidence-pack",
    version: plan.version ?? 1,
    anchor,
    scope: { agent_did: agent, from: null, to: null, ...plan.scope },
    chain: { genesis_committee: committee(0), handovers, ...certified(next ?? committee(0), { state_root, ...plan.header }) },
    state,
    log: [
      { line: { line, commit: 0, commit_state, position: 0, path: [], frontier: [], receipt: { height: 2, key: 0, signature } } },
      ...entries.map((entry, seq) => (plan.outlines?.includes(seq) ? { outline: outlines[seq] } : { entry })),
    ],
  });
}
