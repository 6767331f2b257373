// Someone at the console: a browser profile with its own authenticator, watched for whatever a page must never do.
import assert from "node:assert/strict";

const PATIENCE_MS = 30_000;
const MOST_TABS = 40;

async function addAuthenticator(context, page) {
  const tools = await context.newCDPSession(page);
  await tools.send("WebAuthn.enable");
  await tools.send("WebAuthn.addVirtualAuthenticator", {
    options: { protocol: "ctap2", transport: "internal", hasResidentKey: true, hasUserVerification: true, isUserVerified: true },
  });
}

export async function person(browser, node, options = {}) {
  const context = await browser.newContext(options);
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  if (browser.browserType().name() === "chromium") await addAuthenticator(context, page);

  const faults = [];
  const origins = [node.origin, node.origin.replace("localhost", "127.0.0.1")];
  context.on("request", (request) => origins.includes(new URL(request.url()).origin) || faults.push(request.url()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a script opened ${dialog.type()}`));
  await context.exposeFunction("reportFault", (fault) => faults.push(fault));
  await context.addInitScript(() => {
    const { addEventListener, document, MutationObserver, reportFault } = globalThis;
    addEventListener("securitypolicyviolation", (event) => reportFault(`${event.violatedDirective} ${event.blockedURI}`));
    const look = () => document.querySelector("[onerror]") && reportFault("markup became an element");
    new MutationObserver(look).observe(document, { childList: true, subtree: true });
  });

  const dialog = page.getByRole("dialog").last();
  const button = (name, within = page) => within.getByRole("button", { name, exact: true });
  const hasFocus = (target) => target.evaluate((element) => element === element.ownerDocument.activeElement);
  return {
    page,
    dialog,
    button,
    hasFocus,
    press: (name, within) => button(name, within).click(),
    sees: (text, within = page) => within.getByText(text).first().waitFor(),
    row: (text) => page.getByRole("row").filter({ hasText: text }),
    command: async (name) => (await page.getByRole("group", { name }).textContent()).replace("tenzro ", ""),
    token: () => page.evaluate(() => globalThis.localStorage.getItem("tenzro-console-token")),
    assertNoFaults: () => assert.deepEqual(faults, []),

    async open(section) {
      await page.getByRole("navigation", { name: "Main" }).getByRole("link", { name: section }).click();
      await page.getByRole("heading", { level: 1, name: section }).waitFor();
    },

    async closeDialog() {
      await page.keyboard.press("Escape");
      await dialog.waitFor({ state: "detached" });
    },

    // Saves what the button downloads in the working directory, and returns the file's name.
    async download(name, within) {
      const [download] = await Promise.all([page.waitForEvent("download"), button(name, within).click()]);
      await download.saveAs(download.suggestedFilename());
      return download.suggestedFilename();
    },

    async tabTo(target) {
      await target.waitFor();
      for (let tabs = 0; !(await hasFocus(target)); tabs++) {
        assert(tabs < MOST_TABS, `Tab never reaches ${target}`);
        await page.keyboard.press("Tab");
      }
    },
  };
}
