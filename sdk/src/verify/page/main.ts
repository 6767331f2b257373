import type { Progress } from "../options.js";
import { verifyPack } from "../verify-pack.js";
import { verifyPackage } from "../verify-package.js";
import { anchorFields } from "./anchor-text.js";
import { chosenFile, input, packageOptions, packOptions } from "./form.js";
import { chosenKind, followFile, showFields } from "./kind.js";
import { clearResult, showBusy, showError, showPackageReport, showProgress, showReport } from "./result.js";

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
    const file = chosenFile();
    if (chosenKind() === "package") {
      showBusy();
      const report = await verifyPackage(file, packageOptions());
      if (!signal.aborted) showPackageReport(report, file.name);
    } else {
      const report = await verifyPack(file, { ...packOptions(), onProgress });
      if (!signal.aborted) showReport(report, file.name);
    }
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
  const zone = event.target instanceof Element ? event.target.closest(".zone") : null;
  const picker = zone?.querySelector("input") ?? input("pack");
  if (files.length > 1 && !picker.multiple) return showError("drop one file at a time");
  picker.files = files;
  picker.dispatchEvent(new Event("change"));
}

form.addEventListener("input", discardResult);
form.addEventListener("reset", discardResult);
form.addEventListener("reset", () => showFields("pack"));
form.addEventListener("input", () => showFields(chosenKind()));
// Picking the same file again fires only this event, though the file may have changed.
form.addEventListener("cancel", discardResult, { capture: true });
form.addEventListener("submit", (event) => {
  event.preventDefault();
  void verify();
});
input("pack").addEventListener("change", () => void followFile());
// The key and the fingerprint are two ways to say one thing, and a picked file is hard to take back.
input("key").addEventListener("change", () => (input("fingerprint").value = ""));
input("fingerprint").addEventListener("input", () => (input("key").value = ""));
document.getElementById("anchor")?.addEventListener("paste", pasteAnchor);
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", dropFiles);
