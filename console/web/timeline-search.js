// One page of the timeline. The node searches a bounded stretch for each request, so a page can take many.

/** @import {Stretch} from "./types.js" */
import { get, withQuery } from "./api.js";

const PAGE_ROWS = 50;

/**
 * @param {Record<string, string>} filter
 * @param {(page: Stretch, isSearching: boolean) => void} show
 * @returns {(signal: AbortSignal) => Promise<void>} Fills the page, and from then on brings it up to date.
 */
export function timelineSearch(filter, show) {
  /** @type {Stretch | null} */
  let shown = null;
  let shownAt = 0;

  /**
   * @param {string | null} before
   * @param {AbortSignal} signal
   * @returns {Promise<Stretch>}
   */
  const stretch = (before, signal) => get(withQuery("timeline", { ...filter, before }), signal);

  /**
   * @param {Stretch} page
   * @param {AbortSignal} signal
   */
  async function filled(page, signal) {
    while (page.rows.length < PAGE_ROWS && page.next !== null) {
      if (!shown) show(page, true);
      const older = await stretch(page.next, signal);
      page = { ...older, rows: [...page.rows, ...older.rows], changes: [...page.changes, ...older.changes] };
    }
    return page;
  }

  /**
   * Spares a long search from being made again, if the newest stretch leaves no gap and no row stale.
   * @param {Stretch} newest
   */
  function joined(newest) {
    if (!shown || newest.next === null || newest.rows.length >= PAGE_ROWS) return null;
    const hashes = new Set(newest.rows.map((row) => row.entry.hash));
    const kept = shown.rows.filter((row) => !hashes.has(row.entry.hash));
    const reachesBack = kept.length < shown.rows.length || Date.parse(newest.searched_to ?? "") < shownAt;
    const rows = [...newest.rows, ...kept];
    const changes = [...newest.changes, ...shown.changes.filter(({ time }) => time < (newest.searched_to ?? ""))];
    return reachesBack && rows.length < 2 * PAGE_ROWS && kept.every((row) => row.committed) ? { ...shown, rows, changes } : null;
  }

  return async (signal) => {
    const askedAt = Date.now();
    const newest = await stretch(filter.before, signal);
    shown = joined(newest) ?? (await filled(newest, signal));
    shownAt = askedAt;
    show(shown, false);
  };
}
