// An agent's Terms, and what each version changed.

/** @import {Halt, History, Terms} from "./types.js" */
import { get } from "./api.js";
import { openDialog } from "./dialog.js";
import { element } from "./dom.js";
import { number, utc, words } from "./format.js";
import { task } from "./task.js";
import { button, card, code, facts, muted, named, note } from "./widgets.js";

const CHANGES_SHOWN = 100;

/**
 * @param {string[]} list
 * @param {string} none
 */
export function globs(list, none, most = list.length) {
  if (list.length === 0) return muted(none);
  const more = list.length > most && muted(`and ${number(list.length - most)} more`);
  return element("span", { class: "chips" }, list.slice(0, most).map(code), more);
}

/** @param {Terms} terms */
export function termsFacts(terms) {
  const { spending, pins } = terms;
  const budget = spending && `${number(BigInt(spending.per_payment))} a payment, ${number(BigInt(spending.per_day))} a day`;
  return facts({
    "May use": globs(terms.allow, "No tool"),
    "Needs approval for": globs(terms.needs_approval, "Nothing"),
    "People who may act as it": terms.users && globs(terms.users, ""),
    Workloads: terms.workloads && globs(terms.workloads.map(({ issuer, subject }) => `${subject} at ${issuer}`), ""),
    Approvers: globs(terms.approvers, "You"),
    "Calls an hour": terms.calls_per_hour === null ? muted("No limit") : number(terms.calls_per_hour),
    Expires: terms.expires_at ? utc(terms.expires_at) : muted("Never"),
    Spending: budget ?? muted("None"),
    Models: globs(terms.models, "Any"),
    "Tokens a day": terms.tokens_per_day !== undefined && number(terms.tokens_per_day),
    "Contents kept of": terms.keep_payloads && globs(terms.keep_payloads, ""),
    "A2A skills": terms.skills.length > 0 && globs(terms.skills, ""),
    "Pinned tools": globs(pins.map((pin) => `${pin.upstream}/${pin.tool}`), "None"),
    "Keys of its own": terms.keys.length ? number(terms.keys.length) : muted("None"),
    Nodes: globs(terms.nodes, "None"),
  });
}

/**
 * One line for each thing that they say.
 * @param {Terms} terms
 */
function clausesOf(terms) {
  const members = Object.entries(terms).filter(([name, value]) => !["root_did", "name", "version"].includes(name) && value !== null);
  return members.flatMap(([name, value]) => [value].flat().map((item) => `${words(name)}: ${typeof item === "string" ? item : JSON.stringify(item)}`));
}

/**
 * @param {Terms} before
 * @param {Terms} after
 */
function difference(before, after) {
  const [old, now] = [new Set(clausesOf(before)), new Set(clausesOf(after))];
  const gone = [...old].filter((clause) => !now.has(clause)).map((clause) => element("li", { class: "gone" }, "Removed ", code(clause)));
  const added = [...now].filter((clause) => !old.has(clause)).map((clause) => element("li", { class: "added" }, "Added ", code(clause)));
  return element("ul", { class: "changes" }, gone, added);
}

/**
 * @param {string} agent
 * @param {number} version
 */
export function openVersion(agent, version) {
  const dialog = openDialog(`Version ${version} of its Terms`, { isWide: true });
  const { status, run } = task();
  dialog.show(status);
  run(async () => {
    /** @type {History} */
    const { versions } = await get(`agents/${agent}/history`, dialog.signal);
    const [before, shown, next] = [versions[version - 2], versions[version - 1], versions[version]];
    dialog.show(
      note(named(shown.terms.name), ` had these from ${utc(shown.time)}`, next ? ` until ${utc(next.time)}.` : ", and has them now."),
      termsFacts(shown.terms),
      before && [element("h3", {}, `Changed from version ${version - 1}`), difference(before.terms, shown.terms)],
    );
  });
}

/** @param {Halt} halt */
export function haltWords({ after, decision }) {
  const by = decision === null ? "by its root" : "by the validators";
  if (after.revoked) return `Revoked ${by}`;
  const isInForce = decision === null ? after.quarantined_by_root : after.quarantined_by_governance;
  return isInForce ? `Quarantined ${by}` : `Quarantine lifted ${by}`;
}

/**
 * @param {string} agent
 * @param {History} history
 */
export function historyCard(agent, { versions, halts }) {
  const ofTerms = versions.map(({ time, terms }, index) => ({
    time,
    parts: () => [button(`Version ${terms.version}`, () => openVersion(agent, terms.version), { class: "link" }), index > 0 && difference(versions[index - 1].terms, terms)],
  }));
  const ofHalts = halts.map((halt) => ({ time: halt.at.time, parts: () => [haltWords(halt)] }));
  const changes = [...ofTerms, ...ofHalts].sort((one, other) => other.time.localeCompare(one.time));
  const items = changes.slice(0, CHANGES_SHOWN).map(({ time, parts }) => element("li", {}, element("div", {}, ...parts()), muted(utc(time))));
  const cut = changes.length > CHANGES_SHOWN && note(`These are the latest ${CHANGES_SHOWN} of ${number(changes.length)}. The timeline has the others.`);
  return card("History", null, element("ul", { class: "items" }, items), cut);
}
