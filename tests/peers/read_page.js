// Opens an HTML file in Chromium, and prints its text, and how many requests, scripts and bars of a chart it has.
import { execSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
const page = await browser.newPage();
let requests = 0;
page.on("request", () => requests++);
await page.goto(pathToFileURL(process.argv[2]).href);
const [scripts, bars] = await Promise.all(["script", "svg rect"].map((selector) => page.locator(selector).count()));
console.log(JSON.stringify({ requests, scripts, bars, text: await page.innerText("body") }));
await browser.close();
