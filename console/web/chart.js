// Calls over time, as stacked bars and as a table.

/** @import {Activity, Bucket} from "./types.js" */
import { element, shape } from "./dom.js";
import { clock, number, words } from "./format.js";
import { table } from "./widgets.js";

const SERIES = /** @type {const} */ (["allowed", "held", "refused"]);
const GRID_STEPS = 4;
const TIME_LABELS = 6;
const DAY_MS = 86_400_000;

/** @param {Bucket} bucket */
const totalOf = (bucket) => bucket.allowed + bucket.held + bucket.refused;

/** @param {Omit<Bucket, "time">} counts */
const summary = (counts) => SERIES.map((series) => `${number(counts[series])} ${series}`).join(", ");

/** @param {number} highest */
function roundStep(highest) {
  const least = Math.max(1, highest / GRID_STEPS);
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 3, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * @param {Bucket} bucket
 * @param {number} index
 * @param {number} top
 */
function bar(bucket, index, top) {
  let y = 100;
  const parts = SERIES.filter((series) => bucket[series] > 0).map((series) => {
    // One refusal among thousands of calls still has to show.
    const height = Math.max(1, (100 * bucket[series]) / top);
    y -= height;
    return shape("rect", { class: series, x: index + 0.15, width: 0.7, y, height });
  });
  const title = shape("title", {}, `${clock(bucket.time).slice(0, 16)} UTC: ${summary(bucket)}`);
  return shape("g", {}, title, shape("rect", { class: "column", x: index, width: 1, y: 0, height: 100 }), parts);
}

/**
 * The labels are HTML, since the picture stretches to any width and text would stretch with it.
 * @param {Activity} activity
 * @param {string} description
 */
function plot({ buckets, step_ms }, description) {
  const step = roundStep(Math.max(0, ...buckets.map(totalOf)));
  const levels = Array.from({ length: GRID_STEPS + 1 }, (_, level) => level);
  const grid = levels.map((level) => shape("path", { d: `M0 ${(100 * level) / GRID_STEPS}H${buckets.length}` }));
  const bars = buckets.map((bucket, index) => bar(bucket, index, step * GRID_STEPS));
  const frame = { viewBox: `0 0 ${buckets.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": description };
  const counts = levels.map((level) => element("span", {}, number(level * step)));
  const times = Array.from({ length: TIME_LABELS }, (_, label) => {
    const time = clock(buckets[Math.floor((label * buckets.length) / TIME_LABELS)].time);
    return element("span", {}, step_ms * buckets.length > 2 * DAY_MS ? time.slice(5, 10) : time.slice(11, 16));
  });
  return element(
    "div",
    { class: "plot" },
    element("div", { class: "counts", "aria-hidden": "true" }, counts),
    shape("svg", frame, grid, bars),
    element("span", { "aria-hidden": "true" }, "UTC"),
    element("div", { class: "times", "aria-hidden": "true" }, times),
  );
}

/** @param {Activity} activity */
export function chart(activity) {
  const busy = activity.buckets.filter(totalOf);
  const totals = { allowed: 0, held: 0, refused: 0 };
  for (const bucket of busy) for (const series of SERIES) totals[series] += bucket[series];
  if (busy.length === 0) return null;
  const legend = SERIES.map((series) =>
    element("a", { class: series, href: `#/timeline?class=${series}&from=${activity.buckets[0].time}` }, element("b", {}, number(totals[series])), ` ${series}`),
  );
  const rows = busy.map((bucket) => ({
    key: bucket.time,
    cells: [clock(bucket.time).slice(0, 16), ...SERIES.map((series) => number(bucket[series]))],
  }));
  const figures = table("Calls over time", ["From (UTC)", ...SERIES.map(words)], rows);
  return [
    element("div", { class: "legend" }, legend),
    plot(activity, `Calls over time: ${summary(totals)}. The table below has the figures.`),
    element("details", {}, element("summary", {}, "Show as a table"), figures),
  ];
}
