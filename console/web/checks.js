// What an integrity check found.

/** @import {Check} from "./types.js" */
import { ago, counted, number, utc } from "./format.js";
import { badge, code, facts, named, notice, paragraph } from "./widgets.js";

export const LOGS = /** @type {const} */ ([
  { name: "forensics", title: "Agents' log", holds: "Every call, approval and token of your agents." },
  { name: "audit", title: "Admin log", holds: "What was done in your root's name, such as exports." },
]);

/** @param {Check | null} check */
export function verdict(check) {
  if (!check) return badge("plain", "Not checked yet");
  return check.chain_intact ? badge("good", "Intact") : badge("bad", "Broken");
}

/** @param {Check} check */
export const extent = (check) => `${counted(check.records_checked, "record")}, checked ${ago(check.checked_at)}`;

/** @param {Check} check */
export function findings(check) {
  const broken = check.first_break;
  const elsewhere = check.sequences_elsewhere;
  return [
    broken &&
      notice(
        "bad",
        paragraph("This log is not as it was recorded. Export it as it is, and tell the node's operator."),
        facts({
          "First break": `Entry ${number(broken.seq)}`,
          Reason: named(broken.reason),
          Of: code(broken.agent_id),
          Sequence: code(broken.sequence_id),
        }),
      ),
    facts({
      "Last check": utc(check.checked_at),
      Recomputed: `${counted(check.records_checked, "record")} in ${counted(check.sequences, "sequence")}`,
      "Held against the chain": `${counted(check.records_committed, "record")}, at block ${number(check.height)}`,
      "Not checked here": elsewhere > 0 && `${counted(elsewhere, "sequence")} on other nodes`,
    }),
  ];
}
