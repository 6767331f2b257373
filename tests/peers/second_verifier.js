// Asks the TypeScript verifier: one line of JSON in, with `pack` or `path` and `options`, and one out.
import { openAsBlob } from "node:fs";
import { createInterface } from "node:readline";
import { PackError, verifyPack } from "../../sdk/dist/index.js";

for await (const line of createInterface({ input: process.stdin })) {
  const { pack, path, options } = JSON.parse(line);
  try {
    console.log(JSON.stringify(await verifyPack(pack ?? (await openAsBlob(path)), options)));
  } catch (error) {
    if (!(error instanceof PackError)) throw error;
    console.log(JSON.stringify({ verdict: "error", summary: error.message }));
  }
}
