import { Ledger } from "../ledger/ledger.js";
import type { Progress } from "../options.js";
import { verifyObserved } from "../verify-pack.js";
import { verifyPackage } from "../verify-package.js";
import { anchorInputs } from "./anchor-text.js";
import { chosenFile, input, packageOptions, packOptions } from "./form.js";
import { chosenKind, followFile, showFields } from "./kind.js";
import { pasteAnchor } from "./pasting.js";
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
      const [given, ledger] = [await packOptions(), new Ledger()];
      const report = await verifyObserved(file, { ...given, onProgress }, ledger);
      if (!signal.aborted) showReport(report, ledger, given, file.name);
    }
  } catch (error) {
    if (!signal.aborted) showError(error instanceof Error ? error.message : String(error));
  }
}

function paste(event: ClipboardEvent): void {
  if (!pasteAnchor(event.clipboardData?.getData("text") ?? "")) return;
  event.preventDefault();
  discardResult();
}

function dropFiles(event: DragEvent): void {
  const files = event.dataTransfer?.files;
  if (!files?.length) return;
  event.preventDefault();
  discardResult();
  const zone = event.target instanceof Element ? event.target.closest(".zone, #anchor, #witnesses") : null;
  const picker = zone?.querySelector("input") ?? input("pack");
  if (files.length > 1 && !picker.multiple) return showError("drop one file at a time");
  picker.files = files;
  picker.dispatchEvent(new Event("change"));
}

/** A file and its fields are two ways to say one thing, and a picked file is hard to take back. */
function keepEither(picker: string, fields: string[]): void {
  for (const id of fields) {
    input(picker).addEventListener("change", () => (input(id).value = ""));
    input(id).addEventListener("input", () => (input(picker).value = ""));
  }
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
keepEither("key", ["fingerprint"]);
keepEither("anchor-file", anchorInputs);
keepEither("policy-file", ["policy-text"]);
document.getElementById("anchor")?.addEventListener("paste", paste);
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", dropFiles);
