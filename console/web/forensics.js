// Checks of the logs, exports, and what an auditor needs to verify them.

/** @import {Check, Key, Me, Overview, Visit} from "./types.js" */
import { get, request } from "./api.js";
import { findings, LOGS, verdict } from "./checks.js";
import { copyable, snippet } from "./copy.js";
import { element } from "./dom.js";
import { save, saveResponse } from "./download.js";
import { openExport } from "./export.js";
import { utc } from "./format.js";
import { icon } from "./icons.js";
import { packagesCard } from "./packages.js";
import { redraw } from "./redraw.js";
import { task } from "./task.js";
import { button, card, code, facts, heading, note, paragraph, row, stack } from "./widgets.js";

/**
 * @param {(typeof LOGS)[number]} log
 * @param {Promise<Overview>} overview
 * @param {AbortSignal} signal
 */
function checkCard({ name, title, holds }, overview, signal) {
  const { status, run } = task();
  const [state, result] = [element("div", { role: "status" }), stack()];

  /** @param {Check | null} check */
  function show(check) {
    redraw(state, verdict(check));
    redraw(result, check && findings(check));
  }
  const check = () =>
    run(async (progress) => {
      progress("Recomputing every record and holding it against the chain. A million take half a minute…");
      show(await get(`/v1/${name}/verify`, signal));
    });

  // The last result is a courtesy: a new check reports its own errors.
  overview.then(({ checks }) => state.hasChildNodes() || show(checks[name])).catch(() => {});
  return card(title, state, note(holds), result, status, row(button("Check now", check, { "aria-label": `Check now: ${title}` })));
}

/** @param {Key} key */
function factsOfKey({ fingerprint, since, current }) {
  const label = current ? "Key fingerprint" : "Earlier key";
  return facts({ [label]: [copyable(label, fingerprint), note(`Since ${utc(since)}`)] });
}

/** @param {Me} me */
function anchorPart({ anchor }) {
  const text = JSON.stringify(anchor, null, 2);
  return [
    paragraph("Packs and proofs are checked against the chain's anchor. Hand it over once, and apart from them."),
    snippet("Anchor", text),
    row(button([icon("download"), "Download the anchor"], () => save("anchor.json", new Blob([text])))),
    note("If this node has witnesses, ", code("tenzro genesis anchor --out"), " writes the anchor with their policy."),
  ];
}

/**
 * @param {Me} me
 * @param {AbortSignal} signal
 */
function auditorCard(me, signal) {
  const { status, run } = task();
  const keyFacts = stack();
  run(async () => {
    /** @type {{keys: Key[]}} */
    const { keys } = await get("/pubkeys", signal);
    redraw(keyFacts, keys.toSorted((one, other) => other.since.localeCompare(one.since)).map(factsOfKey));
  });
  const download = () => run(async (progress) => saveResponse("tenzro.pub", await request("GET", "/pubkey"), progress));
  const verifier = element("a", { class: "button", href: "/console/verify.html", target: "_blank" }, "Open the verifier");
  return card(
    "For your auditor",
    null,
    anchorPart(me),
    paragraph("A package rests on the operator's key. Hand over the fingerprint apart from the package."),
    keyFacts,
    status,
    row(button([icon("download"), "Download the public key"], download), verifier),
    note("The verifier also shows a pack as a report. This one comes from the node. An auditor should use their own copy of it, or ", code("tenzro-verify"), "."),
  );
}

/** @param {Visit} visit */
export function forensicsPage({ me, signal }) {
  const overview = get("overview?range=hour", signal);
  const packages = packagesCard(signal);
  const start = button([icon("download"), "Export evidence"], () => openExport(me, packages.showNewest), { class: "primary" });
  return [
    heading("Forensics", "Check that nothing was changed or cut, and hand over evidence that others can verify.", start),
    element("div", { class: "pair" }, ...LOGS.map((log) => checkCard(log, overview, signal))),
    packages.card,
    auditorCard(me, signal),
  ];
}
