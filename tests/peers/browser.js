// Chromium with a virtual authenticator: opens a signing page, presses a button, and prints what the page showed.
// Arguments: the URL, a file that stands for one device and keeps its passkeys, and the button's id.
import { execSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { chromium } from "playwright-core";

const [url, device, button] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
const page = await browser.newPage();
const tools = await page.context().newCDPSession(page);
await tools.send("WebAuthn.enable");
const { authenticatorId } = await tools.send("WebAuthn.addVirtualAuthenticator", {
  options: { protocol: "ctap2", transport: "internal", hasResidentKey: true, hasUserVerification: true, isUserVerified: true },
});
for (const credential of existsSync(device) ? JSON.parse(readFileSync(device)) : []) {
  await tools.send("WebAuthn.addCredential", { authenticatorId, credential });
}

await page.goto(url);
await page.click(`#${button}`);
if (!(await page.locator("#status:not(:empty)").textContent()).startsWith("Done")) {
  await page.click("#decline");
  await page.getByText("Done.").waitFor();
}
console.log(await page.textContent("#what"));
const { credentials } = await tools.send("WebAuthn.getCredentials", { authenticatorId });
writeFileSync(device, JSON.stringify(credentials));
await browser.close();
