// Asks before an act, carries it out, and says that it is done.

/** @import {Child} from "./dom.js" */
/** @import {Progress} from "./task.js" */
import { footer, openDialog } from "./dialog.js";
import { task } from "./task.js";
import { toast } from "./toast.js";
import { button, paragraph } from "./widgets.js";

/**
 * @param {{question: Child, effect: string, answer: string, style: "danger" | "primary", done: Child}} words
 * @param {(progress: Progress, signal: AbortSignal) => Promise<unknown>} act
 */
export function confirm({ question, effect, answer, style, done }, act) {
  const dialog = openDialog(question);
  const { status, run } = task();

  /** @param {Progress} progress */
  async function carryOut(progress) {
    await act(progress, dialog.signal);
    dialog.close();
    toast(done);
  }
  dialog.show(paragraph(effect), status, footer(button("Cancel", dialog.close), button(answer, () => run(carryOut), { class: style, autofocus: true })));
}
