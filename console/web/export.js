// Exports evidence: a package that the node signs, or a pack that the chain proves.

/** @import {Me} from "./types.js" */
/** @import {Progress} from "./task.js" */
import { agentPicker } from "./agent-picker.js";
import { get, post, Refusal, request } from "./api.js";
import { snippet } from "./copy.js";
import { footer, form, openDialog, submitButton } from "./dialog.js";
import { element } from "./dom.js";
import { saveResponse } from "./download.js";
import { counted, dateOf, endOf, startOf, utc } from "./format.js";
import { downloadPackage, packageFacts } from "./packages.js";
import { task } from "./task.js";
import { button, field, note, notice, paragraph } from "./widgets.js";

/** @typedef {{from?: string, to?: string}} Period */
/** @typedef {{purpose: string, agent: string, person: string, period: Period}} Order */
/** @typedef {ReturnType<typeof openDialog> & ReturnType<typeof task>} Workplace */

const USUAL_PERIOD_MS = 31 * 86_400_000;

/** @param {Period} period */
const span = ({ from, to }) => `${from ? utc(from) : "the start"} to ${to ? utc(to) : "now"}`;

/**
 * @param {Workplace} place
 * @param {Me} me
 * @param {Order} order
 * @param {Progress} progress
 */
async function exportPack(place, { root_did, anchor }, { purpose, agent, person, period }, progress) {
  progress("Committing what is pending, and gathering the proofs…");
  const body = { ...(agent ? { agent_did: agent } : { root_did }), tool_calls: true, purpose, ...(person && { person }), ...period };
  const name = `pack-${new Date().toISOString().slice(0, 19).replaceAll(":", "")}.json`;
  const response = await request("POST", "/v1/evidence/pack", { body, signal: place.signal });
  const shortfall = response.headers.get("tenzro-incomplete");
  const unwitnessed = response.headers.get("tenzro-unwitnessed");
  await saveResponse(name, response, progress);
  const flags = `--chain-id ${anchor.chain_id} --genesis-hash ${anchor.genesis_hash}`;
  place.show(
    shortfall
      ? notice("warn", `The pack is INCOMPLETE: ${shortfall}. What there is of it is in ${name}.`)
      : notice("good", `The pack is saved as ${name}. The node keeps no copy.`),
    unwitnessed && notice("warn", `It lacks the cosignature of ${unwitnessed}.`),
    !period.to && paragraph("Today is not over, so it ends now. An auditor who asks for all of today will find it incomplete."),
    paragraph("An auditor checks it with no node. They should take the anchor in this command from a source of their own."),
    snippet("Command that verifies", `tenzro-verify ${name} ${flags} --genesis-committee-root ${anchor.genesis_committee_root}`),
    paragraph("To read it as a report, open it in ", element("a", { href: "/console/verify.html", target: "_blank" }, "the verifier"), "."),
    footer(button("Done", place.close, { class: "primary" })),
  );
}

/**
 * Exports the first of `periods`, and offers the rest. One that is too large gives way to its parts.
 * @param {Workplace} place
 * @param {{purpose: string, sequence_id?: string}} order
 * @param {Period[]} periods
 * @param {() => unknown} refresh
 * @param {Progress} progress
 * @returns {Promise<void>}
 */
async function exportPackage(place, order, [period, ...rest], refresh, progress) {
  /**
   * @param {string} label
   * @param {Period[]} left
   */
  const offer = (label, left) =>
    button(label, () => place.run((progress) => exportPackage(place, order, left, refresh, progress)), { class: "primary" });

  progress("Checking the log and signing the package…");
  const made = await post("/v1/forensics/export", { ...order, ...period }, place.signal).catch((error) => {
    if (error instanceof Refusal && error.split) return error;
    throw error;
  });
  if (made instanceof Refusal) {
    const parts = [...(made.split ?? []), ...rest];
    return place.show(
      notice("warn", "This period has more records than one package holds. Export it in parts, or as one pack."),
      element("ol", {}, ...parts.map((part) => element("li", {}, span(part)))),
      place.status,
      footer(button("Cancel", place.close), offer("Export the first part", parts)),
    );
  }
  refresh();
  const download = () => place.run((progress) => downloadPackage(made.package_id, progress));
  place.show(
    notice(made.warning || !made.chain_intact ? "warn" : "good", `The package is signed, with ${counted(made.record_count, "record")}. It stays in the list of packages.`),
    !made.chain_intact && notice("bad", "The log failed its check, and the package says so."),
    made.warning && notice("warn", `It is INCOMPLETE, and says so: ${made.warning}.`),
    made.timestamp_error && notice("warn", `It has no timestamp: ${made.timestamp_error}`),
    packageFacts(made),
    rest.length > 0 && paragraph(`Still to export: ${span({ from: rest[0].from, to: rest.at(-1)?.to })}.`),
    place.status,
    footer(
      rest.length === 0 && button("Done", place.close),
      button("Download", download, { class: rest.length === 0 && "primary", autofocus: true }),
      rest.length > 0 && offer("Export the next part", rest),
    ),
  );
}

/**
 * @param {HTMLInputElement} radio
 * @param {string} title
 * @param {string} meaning
 */
const choice = (radio, title, meaning) => element("label", { class: "choice" }, radio, element("b", {}, title), note(meaning));

/**
 * @param {Me} me
 * @param {() => unknown} refresh Called when there is a new package.
 */
export function openExport(me, refresh) {
  const place = { ...openDialog("Export evidence"), ...task() };
  const asPackage = element("input", { type: "radio", name: "kind", checked: true, autofocus: true });
  const asPack = element("input", { type: "radio", name: "kind" });
  const purpose = element("input", { required: true, autocomplete: "off" });
  const agent = agentPicker("", place.signal);
  const person = element("input", { autocomplete: "off" });
  const from = element("input", { type: "date", required: true, value: dateOf(Date.now() - USUAL_PERIOD_MS) });
  const to = element("input", { type: "date", value: dateOf(Date.now()) });

  /** @param {Progress} progress */
  async function start(progress) {
    if (to.value && to.value < from.value) throw new Error("The period ends before it begins.");
    if (Date.parse(startOf(from.value) ?? "") > Date.now()) throw new Error("The period has not begun yet.");
    // Evidence cannot speak for the rest of today, so a period that has not ended is left open.
    const hasEnded = Date.parse(endOf(to.value)) < Date.now();
    const period = { from: startOf(from.value), to: hasEnded ? endOf(to.value) : undefined };
    if (asPack.checked) return exportPack(place, me, { purpose: purpose.value, agent: agent.value, person: person.value, period }, progress);
    if (person.value) throw new Error("Only a pack can name a person.");
    const sequence_id = agent.value ? (await get(`agents/${agent.value}`)).session : undefined;
    return exportPackage(place, { purpose: purpose.value, sequence_id }, [period], refresh, progress);
  }

  place.show(
    form(
      () => place.run(start),
      element(
        "fieldset",
        { class: "pair", "aria-label": "Kind of evidence" },
        choice(asPackage, "Signed package", "Rests on the operator's key. Up to 10,000 records, kept here to download again."),
        choice(asPack, "Chain-proven pack", "Rests on the chain, and shows that nothing was left out. Of any size."),
      ),
      field("Purpose", purpose, "Who it is for and why. This is recorded in the admin log."),
      field("Agent", agent),
      field("Name a person", person, "An e-mail address. A pack then shows which calls were theirs. Everyone else stays hidden."),
      element("div", { class: "pair" }, field("From (UTC)", from), field("To (UTC)", to)),
      place.status,
      footer(button("Cancel", place.close), submitButton("Export")),
    ),
  );
}
