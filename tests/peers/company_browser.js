// Chromium, as a person whose client has opened a sign-in. As a program it takes the URL and the account.
import { execSync } from "node:child_process";
import { chromium } from "playwright-core";

export const launch = () => chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });

export async function logIn(page, login) {
  await page.getByLabel("Account").fill(login);
  await page.getByRole("button", { name: "Sign in" }).click();
}

export async function allowAndLogIn(url, login) {
  const browser = await launch();
  const page = await browser.newPage();
  await page.goto(url);
  await page.getByText("a program on this computer").waitFor();
  await page.getByRole("button", { name: "Allow" }).click();
  const back = page.waitForResponse((response) => new URL(response.url()).pathname === "/callback");
  await logIn(page, login);
  await back;
  await browser.close();
}

if (process.argv[1] === import.meta.filename) await allowAndLogIn(...process.argv.slice(2));
