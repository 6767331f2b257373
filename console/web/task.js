// Work that a person starts and waits for.

/** @import {Child} from "./dom.js" */
import { element } from "./dom.js";
import { redraw } from "./redraw.js";
import { alarm } from "./toast.js";
import { problem, working } from "./widgets.js";

/** @typedef {(...label: Child[]) => void} Progress */

/**
 * @param {unknown} error
 * @returns {boolean}
 */
const isWithdrawn = (error) => error instanceof Error && (error.name === "AbortError" || isWithdrawn(error.cause));

/** `status` shows the progress of what `run` runs, and then its error. One piece of work runs at a time. */
export function task() {
  const status = element("div", { class: "status" });
  let isRunning = false;

  /** @param {(progress: Progress) => Promise<unknown>} work */
  async function run(work) {
    if (isRunning) return;
    isRunning = true;
    // A button that is really disabled would lose the focus.
    const pressed = document.activeElement?.closest("button");
    pressed?.setAttribute("aria-disabled", "true");
    redraw(status);
    try {
      await work((...label) => redraw(status, working(...label)));
      redraw(status);
    } catch (error) {
      redraw(status, problem(error));
      status.scrollIntoView({ block: "nearest" });
      // Its dialog was closed meanwhile, and the person may think that it is done.
      if (!status.isConnected && !isWithdrawn(error)) alarm(error);
    } finally {
      isRunning = false;
      pressed?.removeAttribute("aria-disabled");
    }
  }
  return { status, run };
}
