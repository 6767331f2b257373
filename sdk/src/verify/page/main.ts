import type { Progress } from "../options.js";
import { verifyPack } from "../verify-pack.js";
import { anchorFields } from "./anchor-text.js";
import { input, readForm } from "./form.js";
import { clearResult, showError, showProgress, showReport } from "./result.js";

const form = document.querySelector("form") as HTMLFormElement;
let running = new AbortController();

function discardResult(): void {
  running.abort();
  clearResult();
}

/** Timers would crawl in a background tab. */
function letPageDraw(): Promise<unknown> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(null);
  }).finally(() => port1.close());
}

async function verify(): Promise<void> {
  discardResult();
  running = new AbortController();
  const { signal } = running;
  async function onProgress(progress: Progress): Promise<void> {
    signal.throwIfAborted();
    showProgress(progress);
    await letPageDraw();
  }

  try {
    const { pack, options } = readForm();
    const report = await verifyPack(pack, { ...options, onProgress });
    if (!signal.aborted) showReport(report, pack.name);
  } catch (error) {
    if (!signal.aborted) showError(error instanceof Error ? error.message : String(error));
  }
}

function pasteAnchor(event: ClipboardEvent): void {
  const fields = anchorFields(event.clipboardData?.getData("text") ?? "");
  if (fields === null) return;
  event.preventDefault();
  for (const [id, value] of fields) input(id).value = value;
  discardResult();
}

function dropFiles(event: DragEvent): void {
  const files = event.dataTransfer?.files;
  if (!files?.length) return;
  event.preventDefault();
  discardResult();
  const areCheckpoints = event.target instanceof Element && event.target.closest("#checkpoint-zone") !== null;
  if (areCheckpoints || files.length === 1) input(areCheckpoints ? "checkpoints" : "pack").files = files;
  else showError("drop one pack at a time");
}

form.addEventListener("input", discardResult);
form.addEventListener("reset", discardResult);
// Picking the same file again fires only this event, though the file may have changed.
form.addEventListener("cancel", discardResult, { capture: true });
form.addEventListener("submit", (event) => {
  event.preventDefault();
  void verify();
});
document.getElementById("anchor")?.addEventListener("paste", pasteAnchor);
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", dropFiles);
