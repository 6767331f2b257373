// Saves files.

/** @import {Progress} from "./task.js" */
import { element } from "./dom.js";

// The browser reads the blob some time after the click.
const KEPT_MS = 60_000;

/**
 * @param {string} name
 * @param {Blob} blob
 */
export function save(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
}

/**
 * Saves the bytes as they came, and nothing if they break off.
 * @param {string} name
 * @param {Response} response
 * @param {Progress} progress
 */
export async function saveResponse(name, response, progress) {
  let bytes = 0;
  const counter = new TransformStream({
    transform(chunk, output) {
      bytes += chunk.length;
      progress(`Downloading: ${(bytes / 1e6).toFixed(1)} MB so far…`);
      output.enqueue(chunk);
    },
  });
  const blob = await new Response(response.body?.pipeThrough(counter)).blob().catch((cause) => {
    throw new Error("The download broke off, and nothing was saved. Try again.", { cause });
  });
  save(name, blob);
}
