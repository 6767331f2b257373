/* global document, ClipboardEvent, DataTransfer, DragEvent, window */
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, before, test } from "node:test";
import { chromium } from "playwright-core";
import { anchorFlags, plainCase, vectorPath } from "./cases.js";
import { cosigner, forgeCosigned, policyOf } from "./forge/cosigning.js";
import { forgeDisclosure, secretCall } from "./forge/disclosure.js";
import { anchor, forgePack, node } from "./forge/pack.js";
import { fingerprint, forgePackage, key, stranger } from "./forge/package.js";
import { forgeProof } from "./forge/single-proof.js";
import { forgeStory } from "./forge/story.js";

const address = new URL("../dist/verify.html", import.meta.url).href;
const executablePath = process.env.PATH.split(delimiter).map((directory) => join(directory, "chromium")).find(existsSync);
const forged = JSON.stringify(forgePack({ terms: { name: "<img src=x>\u202e" } }));
let browser;

before(async () => (browser = await chromium.launch({ executablePath })));
after(() => browser.close());

async function open(context) {
  const page = await browser.newPage();
  const surprises = [];
  page.on("request", (request) => request.url() === address || surprises.push(request.url()));
  page.on("console", (message) => surprises.push(message.text()));
  page.on("pageerror", (error) => surprises.push(error.message));
  context.after(() => assert.deepEqual(surprises, []));
  await page.goto(address);
  return page;
}

function paste(page, text) {
  return page.evaluate((text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    document.getElementById("genesis-hash").dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
  }, text);
}

function drop(page, text) {
  return page.evaluate((text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "pack.json"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
  }, text);
}

async function verdict(page) {
  await page.click("button[type=submit]");
  return page.textContent(".verdict h2");
}

test("shows each verdict, and none once another pack is picked", async (context) => {
  const page = await open(context);
  for (const expected of ["verified", "failed", "incomplete"]) {
    const { pack, anchor } = plainCase(expected);
    await page.setInputFiles("#pack", vectorPath(pack));
    assert.equal(await page.textContent("#result"), "");
    await paste(page, anchorFlags(anchor).join(" "));
    assert.equal(await verdict(page), expected.toUpperCase());
  }
});

test("takes no anchor from a pack, and keeps a pack's text as text", async (context) => {
  const page = await open(context);
  await drop(page, forged);
  await paste(page, forged);
  assert.equal(await page.inputValue("#chain-id"), "");
  await paste(page, JSON.stringify(anchor, null, 2));
  assert.equal(await verdict(page), "VERIFIED");
  assert.ok((await page.textContent("#result")).includes("<img src=x>\\u202e"));
  assert.match(await page.getAttribute("meta[http-equiv]", "content"), /^default-src 'none'/);
});

test("any change takes the result away, and what was asked for counts", async (context) => {
  const page = await open(context);
  await drop(page, forged);
  await paste(page, JSON.stringify(anchor));
  for (const [change, expected] of [
    [() => page.fill("#to", "2026-01-01"), "INCOMPLETE"],
    [() => page.fill("#to", "2025-12-31"), "VERIFIED"],
    [() => paste(page, JSON.stringify(anchor)), "VERIFIED"],
    [() => page.fill("#agent", node), "FAILED"],
    [() => drop(page, "not a pack"), "NO VERDICT"],
  ]) {
    await change();
    assert.equal(await page.textContent("#result"), "");
    assert.equal(await verdict(page), expected);
  }
});

test("a verification that is under way shows nothing after a change", async (context) => {
  const page = await open(context);
  await drop(page, forged);
  await paste(page, JSON.stringify(anchor));
  await page.evaluate(() => {
    document.querySelector("form").requestSubmit();
    document.getElementById("agent").dispatchEvent(new Event("input", { bubbles: true }));
  });
  await page.waitForTimeout(1000);
  assert.equal(await page.textContent("#result"), "");
});

const signed = forgePackage({ package_id: "<img src=x>\u202e" });
const pick = (page, picker, content) => page.setInputFiles(picker, { name: "file", mimeType: "text/plain", buffer: Buffer.from(content) });

test("takes a single proof and disclosures, and keeps what they show as text", async (context) => {
  const page = await open(context);
  const proof = forgeProof({ entries: [{}, secretCall] });
  const disclosure = JSON.stringify(forgeDisclosure(proof.audit.entry));
  await paste(page, JSON.stringify(anchor));
  for (const [picker, content, expected, words] of [
    ["#pack", JSON.stringify({ audit: proof.audit }), "NO VERDICT", /tenzro agent audit proof DID SEQ --out FILE/],
    ["#pack", JSON.stringify(proof), "VERIFIED", /one entry only/],
    ["#disclosures", disclosure, "VERIFIED", /<img src=x>\\u202e\\u009b.*Refused\\u000aVERIFIED/],
    ["#disclosures", disclosure.replace("Refused", "Allowed"), "FAILED", /disclosure 1: .*its text/],
  ]) {
    await pick(page, picker, content);
    assert.equal(await page.textContent("#result"), "");
    assert.equal(await verdict(page), expected);
    assert.match(await page.textContent("#result"), words);
    assert.equal(await page.locator("img").count(), 0);
  }
});

test("takes an anchor file and a witness policy, picked or pasted, and says who vouches", async (context) => {
  const page = await open(context);
  const [witness, absent] = [cosigner("w1", 6), cosigner("w2", 4)];
  const policy = (quorum) => policyOf([witness, absent], `quorum ${quorum}`);
  await drop(page, JSON.stringify(forgeCosigned({ heads: [{ by: [witness] }] })));
  for (const [change, expected, words] of [
    [() => pick(page, "#anchor-file", JSON.stringify({ ...anchor, witness_policy: policy("w1") })), "VERIFIED", /The witness w1 vouches/],
    [() => paste(page, JSON.stringify({ ...anchor, witness_policy: policy("w2") })), "FAILED", /witnesses: the quorum "w2"/],
    [() => paste(page, JSON.stringify({ ...anchor, witness_polcy: policy("w2") })), "NO VERDICT", /"witness_polcy" is unknown/],
    [() => paste(page, JSON.stringify(anchor)), "VERIFIED", /The operator alone vouches/],
    [() => pick(page, "#policy-file", policy("w2")), "FAILED", /witnesses: the quorum "w2"/],
    [() => page.fill("#policy-text", policy("w1")), "VERIFIED", /The witness w1 vouches/],
    [() => paste(page, JSON.stringify({ ...anchor, witness_policy: policy("w1") })), "NO VERDICT", /no second one/],
  ]) {
    await change();
    assert.equal(await page.textContent("#result"), "");
    assert.equal(await verdict(page), expected);
    assert.match(await page.textContent("#result"), words);
  }
});

async function openReport(context, pack) {
  const page = await open(context);
  await drop(page, JSON.stringify(pack));
  await paste(page, JSON.stringify(anchor));
  await page.press("#chain-id", "Enter");
  await page.waitForSelector(".verdict");
  return page;
}

const longStory = forgeStory({ more: Array(242).fill({}), node: { closed_through: "2026-01-02T00:00:00Z" } });

test("the report has its parts in order, keeps a pack's text as text, and fits a phone", async (context) => {
  const page = await openReport(context, forgeStory());
  const titles = ["Subject and period", "What is missing", "What it rests on", "What you gave", "What no pack proves", "Findings", "Terms", "Policies", "Calls"];
  assert.deepEqual(await page.locator("#result h3").allTextContents(), titles);
  const text = await page.textContent("#result");
  for (const words of ['allow: ["*"]', "resource);\n// </pre><img src=x>\\u202e", "its text is not in the pack", "ada<img src=x>\\u200b", "approval granted by"]) {
    assert.ok(text.includes(words), words);
  }
  assert.deepEqual([await page.locator("img").count(), await page.locator(".calls tbody tr").count()], [0, 8]);
  await page.setViewportSize({ width: 340, height: 700 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= window.innerWidth));
});

test("a failed pack has its reason, and shows nothing of its content", async (context) => {
  const pack = forgeStory();
  pack.log.at(-2).entry.tool = "write";
  const page = await openReport(context, pack);
  assert.match(await page.textContent(".verdict"), /^FAILEDThis pack was changed/);
  assert.match(await page.textContent("#result"), /its hash is not that of its content/);
  assert.equal(await page.locator("#result :is(table, pre, button)").count(), 0);
});

test("the keyboard alone turns pages and filters calls", async (context) => {
  const page = await openReport(context, longStory);
  const status = () => page.textContent("[role=status]");
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  assert.equal(await status(), "Calls 1 to 100 of 250.");
  await press("Tab", "Tab", "Tab", "Tab", "Tab", "Tab", "Enter", "Enter", "Enter");
  assert.equal(await status(), "Calls 201 to 250 of 250.");
  await press("Shift+Tab", "Shift+Tab", "Shift+Tab");
  await page.keyboard.type("GRANTED delete");
  assert.deepEqual([await status(), await page.locator(".calls tbody tr").count()], ['Calls 1 to 2 of 2 that match "GRANTED delete".', 2]);
});

test("a printed and a saved report have more than the page of calls, and the saved one has no script", async (context) => {
  const page = await openReport(context, longStory);
  for (const [event, rows] of [["beforeprint", 250], ["afterprint", 100]]) {
    await page.evaluate((event) => window.dispatchEvent(new Event(event)), event);
    assert.equal(await page.locator(".calls tbody tr").count(), rows);
  }
  await page.fill("#filter", "delete");
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("text=Save the report")]);
  const saved = await browser.newPage();
  await saved.setContent(readFileSync(await download.path(), "utf8"));
  assert.deepEqual([await saved.locator(".calls tbody tr").count(), await saved.locator("script, img, button, input").count()], [250, 0]);
  assert.match(await saved.textContent("#result"), /^VERIFIED.*The operator alone vouches/);
});

test("a signed package needs the key or its fingerprint, and any change takes the result away", async (context) => {
  const page = await open(context);
  await drop(page, JSON.stringify(signed));
  await page.waitForSelector("#fingerprint");
  assert.ok(await page.isHidden("#anchor"));
  assert.equal(await verdict(page), "NO VERDICT");
  for (const [change, expected, words] of [
    [() => pick(page, "#key", key), "VERIFIED", /<img src=x>\\u202e/],
    [() => page.fill("#fingerprint", signed.signature.package_hash), "FAILED", /hash in place of the key's fingerprint/],
    [() => pick(page, "#key", fingerprint), "NO VERDICT", /is a fingerprint/],
    [() => page.fill("#fingerprint", fingerprint), "VERIFIED", /operator's key/],
    [() => page.fill("#expect-hash", "0".repeat(64)), "FAILED", /\(expected-hash\)/],
    [() => page.fill("#expect-hash", signed.signature.package_hash), "VERIFIED", /expected-hash/],
    [() => pick(page, "#pack", JSON.stringify(forgePackage({}, stranger))), "FAILED", /another key/],
  ]) {
    await change();
    assert.equal(await page.textContent("#result"), "");
    assert.equal(await verdict(page), expected);
    assert.match(await page.textContent("#result"), words);
  }
});

test("the fields follow the file, and a file of the other kind is named", async (context) => {
  const page = await open(context);
  await page.check("#is-package");
  await pick(page, "#pack", forged);
  await page.waitForSelector("#anchor");
  await page.check("#is-package");
  assert.equal(await verdict(page), "NO VERDICT");
  assert.match(await page.textContent("#result"), /is a pack, which needs the chain's anchor/);
  await page.click("button[type=reset]");
  assert.deepEqual([await page.isVisible("#anchor"), await page.isVisible("#key")], [true, false]);
});
