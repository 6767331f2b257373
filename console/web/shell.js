// What is around every page: the navigation, and who is signed in.

/** @import {HeldCall, Me} from "./types.js" */
/** @import {IconName} from "./icons.js" */
import { addPasskey } from "./add-passkey.js";
import { get, post } from "./api.js";
import { copyable } from "./copy.js";
import { focusHeading, footer, openDialog } from "./dialog.js";
import { element } from "./dom.js";
import { number, shortDid, words } from "./format.js";
import { icon } from "./icons.js";
import { openAddByCode, passkeyList } from "./passkeys.js";
import { poll } from "./poll.js";
import { redraw } from "./redraw.js";
import { isOperator, mayRule } from "./roles.js";
import { badge, button, facts, field, named, notice, paragraph, select } from "./widgets.js";

/** @type {IconName[]} */
const SECTIONS = ["overview", "agents", "timeline", "approvals", "people", "forensics"];

/** @param {Me} me */
export function sectionsOf(me) {
  /** @type {Partial<Record<IconName, boolean>>} */
  const isShown = { approvals: mayRule(me), people: isOperator(me) };
  return SECTIONS.filter((section) => isShown[section] ?? me.is_served);
}

export const brand = () =>
  element("div", { class: "brand" }, element("img", { src: "/console/icon.svg", alt: "" }), "Tenzro Evidence");

/** @param {Me} me */
function rootSwitch({ staff, root_did }) {
  if (staff === null || staff.roots.length < 2) return null;
  const roots = select(staff.roots.map((root) => [root, shortDid(root)]), root_did);
  roots.onchange = () => post("root", { root_did: roots.value }).finally(() => location.reload());
  return field("Show the agents of", roots);
}

/** @param {Me} me */
async function openAccount(me) {
  const dialog = openDialog(me.staff ? "Your account" : "Your root", { isWide: true });
  // What is known already will do if the node is away.
  Object.assign(me, await get("me").catch(() => me));
  /** @param {(me: Me) => unknown} open */
  const instead = (open) => () => {
    dialog.close();
    open(me);
  };
  dialog.show(
    facts({
      "Signed in as": me.staff && [named(me.staff.name), `, ${me.staff.role}`],
      Root: copyable("Root", me.root_did),
      "Balance for fees": number(BigInt(me.balance)),
      "Passkeys for this site": number(me.credentials.length),
      Node: copyable("Node", me.node),
      Chain: String(me.anchor.chain_id),
      "Genesis hash": copyable("Genesis hash", me.anchor.genesis_hash),
      "Genesis committee": copyable("Genesis committee", me.anchor.genesis_committee_root),
    }),
    me.staff ? rootSwitch(me) : [passkeyList(me), footer(button("Add another device", instead(openAddByCode)), button("Add a passkey", instead(addPasskey)))],
  );
}

/**
 * @param {Me} me
 * @param {AbortSignal} signal
 */
function passkeyOffer(me, signal) {
  if (me.staff || me.credentials.length > 0) return null;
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
    button([icon("key"), element("span", {}, me.staff?.name ?? shortDid(me.root_did))], () => openAccount(me), {
      class: "quiet",
      title: me.staff ? "Your account" : "Your root",
    }),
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
