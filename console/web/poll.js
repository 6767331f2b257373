// Keeps a part of the page current.

import { redraw } from "./redraw.js";
import { problem } from "./widgets.js";

/**
 * Runs `work` now and after each pause, until `signal` ends. A hidden tab asks the node for nothing.
 * @param {{every_ms: number, signal: AbortSignal, problems?: Element}} options
 * @param {(signal: AbortSignal) => Promise<void>} work
 * @returns {() => Promise<void>} Runs it again at once, in place of a run that is under way.
 */
export function poll({ every_ms, signal, problems }, work) {
  let turn = new AbortController();
  async function run() {
    turn.abort();
    turn = new AbortController();
    const ended = AbortSignal.any([signal, turn.signal]);
    try {
      await work(ended);
      if (problems) redraw(problems);
    } catch (error) {
      if (problems && !ended.aborted) redraw(problems, problem(error));
    }
    const wait = () => setTimeout(() => ended.aborted || (document.hidden ? wait() : run()), every_ms);
    wait();
  }
  run();
  return run;
}
