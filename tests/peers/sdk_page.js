// The SDK in Chromium. Arguments: the node's URL, the port of an allowed origin, and the next port, which is not allowed.
import { execSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { chromium } from "playwright-core";
import { buildSync } from "../../sdk/node_modules/esbuild/lib/main.js";

const [endpoint, ...ports] = process.argv.slice(2);
const given = { endpoint, anchor: JSON.parse(readFileSync("given.json", "utf8")).anchor, key: readFileSync("data/keys/root.key", "utf8") };
const [bundle] = buildSync({ stdin: { contents: 'export * from "tenzro-sdk"', resolveDir: "." }, bundle: true, write: false, globalName: "sdk" }).outputFiles;
const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });

for (const port of ports) {
  const page = await browser.newPage();
  const server = createServer((_, response) => response.end()).listen(port, "127.0.0.1");
  await once(server, "listening");
  await page.goto(`http://127.0.0.1:${port}`);
  await page.addScriptTag({ content: bundle.text });
  const outcome = page.evaluate(async ({ endpoint, anchor, key }) => {
    const [tz, root] = [new globalThis.sdk.TenzroClient({ endpoint, anchor }), await globalThis.sdk.MachineKey.fromFile(key)];
    const { payment_id } = await tz.payments().pay(root, { to: root.did, amount: 3n });
    const { proven, items } = await tz.duty().verifyEvidence([{ settlement: { payment_id } }]);
    return `${proven} ${items[0].facts.amount}`;
  }, given);
  console.log(await outcome.catch((error) => error.message.split("\n")[0]));
  server.close().closeAllConnections();
}
await browser.close();
