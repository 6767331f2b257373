// An incident on a phone's screen, behind a TLS proxy, under a host name that only this browser resolves.
// Arguments: `chromium` or `firefox`, the node's URL, its public URL, `tenzro` and `tenzro-verify`.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { chromium, firefox } from "playwright-core";
import { nodeAt } from "./console_node.js";
import { person } from "./console_person.js";

const SCREEN = { width: 375, height: 667 };
const THUMB_PX = 44;

const [kind, rpc, origin, tenzro, verifier] = process.argv.slice(2);
const node = { ...nodeAt(rpc, tenzro, verifier), origin };
const host = new URL(origin).hostname;
const executablePath = execSync(`command -v ${kind}`).toString().trim();
const firefoxUserPrefs = {
  "network.dns.localDomains": host,
  "network.proxy.type": 0,
  "security.webauthn.allow_with_certificate_override": true,
  "security.webauth.webauthn_enable_softtoken": true,
  "security.webauth.webauthn_enable_usbtoken": false,
};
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

try {
  node.run("agent create clerk --allow * --needs-approval echo");
  const token = node.run("agent token clerk");
  await node.call(token, "echo", { path: "plan.txt" });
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

  await press("Add a passkey");
  await press("Create a passkey");
  node.run(await owner.command("Command that adds the passkey"));
  await press("I have run it");
  await press("Review");
  await press("Grant");
  await sees("Nothing is waiting");
  assert((await node.call(token, "echo", { path: "plan.txt" })).ran);

  await open("Timeline");
  await page.getByLabel("Agent", { exact: true }).selectOption({ label: "clerk" });
  await press("mock/echo", row("granted by"));
  await sees("Version 1 of its Terms", dialog);
  const proof = await owner.download("Download proof");
  await dialog.getByRole("link", { name: "clerk" }).click();
  await press("Stop clerk");
  await press("Sign and stop");
  await sees("is stopped.");
  assert(!(await node.call(token, "environment")).ran);
  await open("Forensics");
  assert.match(node.verify(proof, "--anchor", await owner.download("Download the anchor")), /VERIFIED/);
  owner.assertNoFaults();
} catch (error) {
  console.error(`The page shows:\n${await page.locator("body").innerText()}\n`);
  throw error;
} finally {
  await browser.close();
}
