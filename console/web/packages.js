// The packages that have been exported.

/** @import {Package} from "./types.js" */
/** @import {Progress} from "./task.js" */
import { get, request, withQuery } from "./api.js";
import { copyable } from "./copy.js";
import { openDialog } from "./dialog.js";
import { element } from "./dom.js";
import { saveResponse } from "./download.js";
import { clock, dateOf, number, utc } from "./format.js";
import { icon } from "./icons.js";
import { poll } from "./poll.js";
import { redraw } from "./redraw.js";
import { task } from "./task.js";
import { badge, button, card, code, empty, facts, named, note, row, stack, table, working } from "./widgets.js";

const COLUMNS = ["Purpose", "Exported (UTC)", "Records", "Log", "Action"];

/**
 * @param {string} id
 * @param {Progress} progress
 */
export async function downloadPackage(id, progress) {
  progress("Downloading…");
  await saveResponse(`${id}.json`, await request("GET", `/v1/forensics/packages/${id}/download`), progress);
}

/** @param {Pick<Package, "package_id" | "package_hash" | "public_key_fingerprint">} made */
export const packageFacts = (made) =>
  facts({
    Package: code(made.package_id),
    Hash: copyable("Package hash", made.package_hash),
    "Key fingerprint": copyable("Key fingerprint", made.public_key_fingerprint),
  });

/** @param {Package} made */
function openPackage(made) {
  const scope = facts({
    Purpose: named(made.purpose),
    Period: `${utc(made.from)} to ${utc(made.to)}`,
    Sequence: made.sequence_id ? code(made.sequence_id) : "All",
    Timestamp: made.timestamped ? "From a timestamp authority" : "None",
  });
  openDialog("Signed package", { isWide: true }).show(scope, packageFacts(made));
}

/** @param {AbortSignal} signal */
export function packagesCard(signal) {
  const { status, run } = task();
  const [problems, list] = [stack(), element("div", { class: "listing" }, working("Loading…"))];
  /** @type {string | null} */
  let before = null;

  /** @param {Package} made */
  function rowOf(made) {
    const period = note(`${dateOf(made.from)} to ${dateOf(made.to)}`, made.sequence_id && ", one agent");
    const cells = [
      [button(named(made.purpose), () => openPackage(made), { class: "link" }), period],
      element("time", { datetime: made.created_at }, clock(made.created_at)),
      number(made.record_count),
      made.chain_intact ? badge(made.complete ? "good" : "warn", made.complete ? "Intact" : "Incomplete") : badge("bad", "Broken"),
      button([icon("download"), "Download"], () => run((progress) => downloadPackage(made.package_id, progress))),
    ];
    return { key: made.package_id, cells };
  }

  /** @param {string | null} cursor */
  function turnTo(cursor) {
    before = cursor;
    return refresh();
  }

  const refresh = poll({ every_ms: 10_000, signal, problems }, async (signal) => {
    /** @type {{packages: Package[], next: string | null}} */
    const { packages, next } = await get(withQuery("/v1/forensics/packages", { before }), signal);
    const turns = [before && button("Newest", () => turnTo(null)), next && button("Older", () => turnTo(next))];
    const nothing = empty("download", "No packages yet", "Choose Export evidence. Each package stays here, the same bytes for good.");
    const pager = (before || next) && element("footer", {}, row(turns));
    redraw(list, packages.length ? table("Packages", COLUMNS, packages.map(rowOf)) : nothing, pager);
  });
  return { card: card("Packages", null, problems, status, list), showNewest: () => turnTo(null) };
}
