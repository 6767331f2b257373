// What is around every page: the navigation, and who is signed in.

/** @import {HeldCall, Me} from "./types.js" */
/** @import {IconName} from "./icons.js" */
import { addPasskey } from "./add-passkey.js";
import { get } from "./api.js";
import { copyable } from "./copy.js";
import { focusHeading, footer, openDialog } from "./dialog.js";
import { element } from "./dom.js";
import { number, shortDid, words } from "./format.js";
import { icon } from "./icons.js";
import { poll } from "./poll.js";
import { redraw } from "./redraw.js";
import { badge, button, facts, notice, paragraph } from "./widgets.js";

/** @type {IconName[]} */
const SECTIONS = ["overview", "agents", "timeline", "approvals", "forensics"];

/** @param {Me} me */
export const sectionsOf = (me) => SECTIONS.filter((section) => me.is_served || section === "approvals");

export const brand = () =>
  element("div", { class: "brand" }, element("img", { src: "/console/icon.svg", alt: "" }), "Tenzro Evidence");

/** @param {Me} me */
async function openAccount(me) {
  const dialog = openDialog("Your root", { isWide: true });
  // What is known already will do if the node is away.
  Object.assign(me, await get("me").catch(() => me));
  function add() {
    dialog.close();
    addPasskey(me);
  }
  dialog.show(
    facts({
      Root: copyable("Root", me.root_did),
      "Balance for fees": number(BigInt(me.balance)),
      "Passkeys for this site": number(me.credentials.length),
      Node: copyable("Node", me.node),
      Chain: String(me.anchor.chain_id),
      "Genesis hash": copyable("Genesis hash", me.anchor.genesis_hash),
      "Genesis committee": copyable("Genesis committee", me.anchor.genesis_committee_root),
    }),
    footer(button("Add a passkey", add)),
  );
}

/**
 * @param {Me} me
 * @param {AbortSignal} signal
 */
function passkeyOffer(me, signal) {
  if (me.credentials.length > 0) return null;
  const advice = paragraph("You came by a one-time link. With a passkey you can come back, and sign what you do here.");
  const offer = notice("offer", advice, button("Add a passkey", () => addPasskey(me)));
  addEventListener("passkeyadded", () => offer.remove(), { signal });
  return offer;
}

/** @param {AbortSignal} signal */
function waitingCount(signal) {
  const count = element("span", { class: "count" });
  const refresh = poll({ every_ms: 3000, signal }, async (signal) => {
    /** @type {{calls: HeldCall[]}} */
    const { calls } = await get("approvals", signal);
    redraw(count, calls.length > 0 && [number(calls.length), element("span", { class: "spoken" }, " waiting")]);
  });
  addEventListener("queuechanged", refresh, { signal });
  return count;
}

/**
 * @param {Me} me
 * @param {() => unknown} signOut
 * @param {AbortSignal} signal
 */
export function shell(me, signOut, signal) {
  const links = sectionsOf(me).map((section) =>
    element("a", { href: `#/${section}` }, icon(section), words(section), section === "approvals" && waitingCount(signal)),
  );
  const account = element(
    "div",
    { class: "account" },
    me.is_dev && badge("plain", "Dev chain"),
    button([icon("key"), element("span", {}, shortDid(me.root_did))], () => openAccount(me), { class: "quiet", title: "Your root" }),
    button("Sign out", signOut, { class: "quiet" }),
  );
  const outlet = element("div", { class: "page" });
  const frame = element(
    "div",
    { class: "shell" },
    button("Skip to content", focusHeading, { class: "skip" }),
    element("header", { class: "side" }, brand(), element("nav", { "aria-label": "Main" }, links), account),
    element("main", {}, passkeyOffer(me, signal), outlet),
  );

  /**
   * @param {string} section
   * @param {Node[]} content
   */
  function show(section, content) {
    for (const link of links) link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
    document.title = `${words(section)} · Tenzro Evidence`;
    outlet.replaceChildren(...content);
  }
  return { frame, show };
}
