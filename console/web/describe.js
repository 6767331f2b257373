// Entries in plain words.

/** @import {Call, Entry, Other} from "./types.js" */
import { words } from "./format.js";
import { badge, code } from "./widgets.js";

/** @type {Record<string, string>} */
const REFUSALS = {
  "terms allow": "Its Terms do not allow this tool",
  "terms skills": "Its Terms do not allow this skill",
  "terms models": "Its Terms do not allow this model",
  "terms tokens_per_day": "It has used its tokens for the day",
  "terms expires_at": "Its Terms have expired",
  "terms nodes": "Its Terms do not name this node",
  "terms calls_per_hour": "It is over its hourly limit",
  "unknown_tool upstreams": "No server has this tool",
  "pin changed": "The tool has changed since it was pinned",
  "pin unknown": "The pinned tool could not be checked",
  "halt quarantine": "Its root has quarantined it",
  "halt person_stopped": "The operator has stopped this person",
  "terms users": "Its Terms do not name this person",
  "terms workloads": "Its Terms do not name this workload",
  "halt stopped": "The operator has stopped it",
  "halt governance_quarantine": "The validators have quarantined it",
  "halt revoked": "It is revoked",
  "halt root_revoked": "Its root is revoked",
  "approval unknown": "It presented an unknown approval",
  "approval mismatch": "The approval is for another call",
  "approval pending": "The approval has no ruling yet",
  "approval denied": "The approval was denied",
  "approval expired": "The approval has expired",
  "approval used": "The approval was used already",
  "approval too_many": "Too many of its calls are held",
  "approval approver": "The approver may no longer approve",
};

const COMPLETIONS = {
  ok: "",
  error: "The tool failed",
  cancelled: "Cancelled on the way",
  interrupted: "Interrupted; the tool may have acted",
  unfinished: "Not finished yet",
};

/** @type {Record<string, string>} */
const EVENTS = {
  "token_action issued": "Token issued",
  "token_action revoked": "Token revoked",
  "token_action revoked_all": "All tokens revoked",
  "violation pin": "A pinned tool changed",
  "violation model": "Used a model outside its Terms",
  "admin_action exported": "Pack exported",
  "admin_action restored": "The node was restored from a backup",
  "admin_action unrecorded": "Calls were served without a record",
  "admin_action stopped": "Stopped by the operator",
  "admin_action resumed": "Resumed by the operator",
  "admin_action api_key_created": "API key created",
  "admin_action api_key_revoked": "API key revoked",
};

/** @param {Other} entry */
function eventOf({ kind, detail }) {
  if (kind === "approval") return detail.ruling.granted ? "Approval granted" : "Approval denied";
  if (kind === "grant") return "Approval used";
  if ("action" in detail) return words(kind);
  const [variant] = Object.keys(detail);
  return EVENTS[`${kind} ${variant}`] ?? words(variant);
}

/** @param {Call} call */
export const toolOf = ({ upstream, tool }) => code(`${upstream}/${tool}`);

/** @param {Entry} entry */
export const titleOf = (entry) => ("outcome" in entry ? toolOf(entry) : eventOf(entry));

/**
 * @param {Entry} entry
 * @returns {string | undefined}
 */
export function remarkOf(entry) {
  if (!("outcome" in entry)) return entry.detail.action ?? Object.values(entry.detail)[0]?.purpose;
  const { outcome, completion } = entry;
  if (outcome.status !== "refused") return completion ? COMPLETIONS[completion] : undefined;
  return REFUSALS[`${outcome.reason} ${outcome.rule}`] ?? `${words(outcome.reason)}: ${outcome.rule}`;
}

/** @param {Entry} entry */
export function outcomeOf(entry) {
  if (entry.kind === "violation") return badge("bad", "Violation");
  if (!("outcome" in entry)) return badge("plain", entry.self_reported ? "Self-reported" : "Event");
  const { status } = entry.outcome;
  return badge(/** @type {const} */ ({ allowed: "good", refused: "bad", held: "warn" })[status], words(status));
}
