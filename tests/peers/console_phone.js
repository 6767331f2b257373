// An incident on a phone's screen, behind a TLS proxy, under a host name that only this browser resolves.
// Arguments: `chromium` or `firefox`, the node's URL, its public URL, `tenzro` and `tenzro-verify`.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { chromium, firefox } from "playwright-core";
import { nodeAt } from "./console_node.js";
import { person } from "./console_person.js";

const SCREEN = { width: 375, height: 667 };
const THUMB_PX = 44;

const [kind, rpc, origin, tenzro, verifier] = process.argv.slice(2);
const node = { ...nodeAt(rpc, tenzro, verifier), origin };
const host = new URL(origin).hostname;
const executablePath = execSync(`command -v ${kind}`).toString().trim();
const firefoxUserPrefs = { "network.dns.localDomains": host, "network.proxy.type": 0 };
// Only Chromium can be given a virtual authenticator here.
const canSign = kind === "chromium";
const browser = await (kind === "firefox"
  ? firefox.launch({ executablePath, channel: "moz-firefox", firefoxUserPrefs })
  : chromium.launch({ executablePath, args: [`--host-resolver-rules=MAP ${host} 127.0.0.1`, "--no-proxy-server"] }));
const owner = await person(browser, node, { viewport: SCREEN, ignoreHTTPSErrors: true });
const { page, dialog, press, sees, open, row } = owner;

async function assertFitsAPhone() {
  const misfits = await page.evaluate((least) => {
    const { document, innerWidth } = globalThis;
    const targets = [...document.querySelectorAll("main button:not(.link), dialog button:not(.link), nav a, a.button, select")];
    const small = targets.filter((target) => target.checkVisibility() && target.getBoundingClientRect().height < least - 0.5);
    return [...small.map((target) => target.outerHTML), ...(document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : [])];
  }, THUMB_PX);
  assert.deepEqual(misfits, []);
}

async function grantWithANewPasskey() {
  await press("Add a passkey");
  await press("Create a passkey");
  node.run(await owner.command("Command that adds the passkey"));
  await press("I have run it");
  await press("Review");
  await press("Grant");
}

// The driver of Firefox reports no downloads, so this takes the file as the page hands it to the browser.
async function download(name) {
  await page.evaluate(() => {
    globalThis.saved = new Promise((resolve) => {
      globalThis.HTMLAnchorElement.prototype.click = function () {
        resolve(this.download);
      };
    });
    globalThis.URL.createObjectURL = (blob) => (globalThis.blob = blob);
  });
  await press(name);
  const [file, text] = await page.evaluate(async () => [await globalThis.saved, await globalThis.blob.text()]);
  writeFileSync(file, text);
  return file;
}

async function stop() {
  await press("Stop clerk");
  await press("Sign and stop");
}

try {
  node.run("agent create clerk --allow * --needs-approval echo");
  const token = node.run("agent token clerk");
  const { reference } = await node.call(token, "echo", { path: "plan.txt" });
  const link = node.run("access console-link");
  assert(link.startsWith(`${origin}/console#link=`), link);
  await page.goto(link);
  for (const section of ["Overview", "Agents", "Timeline", "Forensics", "Approvals"]) {
    await open(section);
    await page.locator("main .working").first().waitFor({ state: "detached" });
    await assertFitsAPhone();
  }
  await press("Review");
  await sees("plan.txt", dialog);
  await assertFitsAPhone();
  await owner.closeDialog();

  await (canSign ? grantWithANewPasskey() : node.run(`approval grant ${reference} --yes`));
  await sees("Nothing is waiting");
  assert((await node.call(token, "echo", { path: "plan.txt" })).ran);

  await open("Timeline");
  await page.getByLabel("Agent", { exact: true }).selectOption({ label: "clerk" });
  await press("mock/echo", row("granted by"));
  await sees("Version 1 of its Terms", dialog);
  const proof = await download("Download proof");
  await dialog.getByRole("link", { name: "clerk" }).click();
  await (canSign ? stop() : node.run("agent stop clerk"));
  await sees("until an operator resumes it");
  assert(!(await node.call(token, "environment")).ran);
  await open("Forensics");
  assert.match(node.verify(proof, "--anchor", await download("Download the anchor")), /VERIFIED/);
  owner.assertNoFaults();
} catch (error) {
  console.error(`The page shows:\n${await page.locator("body").innerText()}\n`);
  throw error;
} finally {
  await browser.close();
}
