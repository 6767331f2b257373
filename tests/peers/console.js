// The console in Chromium, from a dev node's first link to verified evidence.
// Arguments: the node's URL, its one-time link, `tenzro` and `tenzro-verify`. The environment points `tenzro` at the node.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { chromium } from "playwright-core";
import { anotherSiteGetsNothing, anotherTenantSeesNothing } from "./console_apart.js";
import { changesAreSignedAndShown } from "./console_changes.js";
import { nodeAt } from "./console_node.js";
import { person } from "./console_person.js";

const MARKUP = "<img src=x onerror=alert(1)>";
const AGENT = `clerk ${MARKUP}`;
const HELD_TOOL = `refund${MARKUP}`;

const [rpc, link, tenzro, verifier] = process.argv.slice(2);
const node = nodeAt(rpc, tenzro, verifier);
const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
const [owner, stranger] = [await person(browser, node), await person(browser, node)];
const { page, dialog, button, press, sees, row, open } = owner;

async function theLinkWorksOnce() {
  await page.goto(link.replace("localhost", "127.0.0.1"));
  await sees("Start with an agent");
  assert.equal(page.url(), `${node.origin}/console`);
  await stranger.page.goto(link);
  await stranger.page.getByRole("alert").waitFor();
  assert.equal(await stranger.token(), null);
}

async function aPasskeySignsIn() {
  await press("Add a passkey");
  await press("Create a passkey");
  await sees("The passkey is added");
  const token = await owner.token();
  await press("Sign out");
  await button("Sign in with a passkey").waitFor();
  assert.equal((await node.ask(token, "/console/api/me")).status, 401);
  await press("Sign in with a passkey");
  await sees("Start with an agent");
}

async function anAgentGetsAToken() {
  await open("Agents");
  await press("Create agent");
  await dialog.getByLabel("Name").fill(AGENT);
  await dialog.getByLabel("Tools it may use").fill("echo\nrefund*");
  await dialog.getByLabel("Tools that need approval").fill("refund*");
  await press("Sign and create");
  await dialog.getByText("matches no tool that the node serves").waitFor();
  await dialog.getByLabel("still to come").check();
  await press("Sign and create");
  await page.getByRole("heading", { level: 1, name: AGENT }).waitFor();
  await press("Get a token");
  await press("Sign and get the token");
  const settings = JSON.parse(await dialog.getByRole("group", { name: "MCP client settings" }).textContent()).mcpServers.tenzro;
  assert.equal(settings.url, `${node.origin}/mcp`);
  await press("Done");
  return { did: page.url().split("/").at(-1), token: settings.headers.Authorization.replace("Bearer ", "") };
}

async function aCodeAddsAnotherDevice() {
  const laptop = await person(browser, node);
  await laptop.page.goto(`${node.origin}/console#/agents`);
  await laptop.press("Create a passkey");
  node.run(await laptop.command("Command that adds the passkey"));
  await laptop.press("Sign in with a passkey");
  await laptop.row(AGENT).waitFor();
  laptop.assertNoFaults();
  await laptop.page.close();
}

async function callsArriveLiveWithProofs({ token }) {
  await open("Timeline");
  await sees("Token issued");
  const { ran, entry } = await node.call(token, "echo");
  assert(ran);
  assert(!(await node.call(token, `${MARKUP}\u202e`, {}, `ticket ${MARKUP}`)).ran);
  await press(`mock/${MARKUP}U+202E`);
  await sees(`ticket ${MARKUP}`, dialog);
  await owner.closeDialog();

  await page.getByLabel("Show").selectOption("refused");
  await page.reload();
  await row("Refused").waitFor();
  assert.equal(await page.locator("tbody tr").count(), 1);
  await page.getByLabel("Tool").fill("echo");
  await sees("Nothing matches");
  await page.getByLabel("Show").selectOption("allowed");
  await row("Committed").getByRole("button", { name: "mock/echo" }).click();
  await sees("Committed in block", dialog);
  const proof = await owner.download("Download proof");
  assert.equal(JSON.parse(readFileSync(proof)).audit.entry.hash, entry.hash);
  await owner.closeDialog();
  await sees("1 entry in all");
  await open("Forensics");
  assert.match(node.verify(proof, "--anchor", await owner.download("Download the anchor")), /VERIFIED/);
  return entry;
}

async function aRulingDecidesAHeldCall({ token }, ruling) {
  const given = `{"cents":12345678901234567890,"note":"${MARKUP}\u202e${ruling}","to":["\\u8fd4\\u91d1 €50 Müller"]}`;
  await open("Approvals");
  const { ran, reference } = await node.call(token, HELD_TOOL, given);
  assert(!ran);
  await page.getByRole("link", { name: "Approvals 1 waiting" }).waitFor();
  await press("Review", row(HELD_TOOL));
  const shown = await dialog.getByRole("group", { name: "Arguments", exact: true }).textContent();
  assert.equal(shown, `cents12345678901234567890note${MARKUP}U+202E${ruling}toItem 1返金 €50 Müller`);
  await press(ruling);
  await dialog.waitFor({ state: "detached" });
  await sees("Nothing is waiting");
  assert.equal((await node.call(token, HELD_TOOL, given, reference)).ran, ruling === "Grant");
  if (ruling === "Grant") return;
  await page.goto(`${node.origin}/console#/approvals/${reference}`);
  await sees("has been denied already", dialog);
  await owner.closeDialog();
}

async function stopRefusesUntilResumed({ token }) {
  await open("Agents");
  for (const [change, state] of [["Stop", "Stopped"], ["Resume", "Active"]]) {
    await press(`${change} ${AGENT}`);
    await press(`Sign and ${change.toLowerCase()}`);
    await dialog.waitFor({ state: "detached" });
    await row(state).waitFor();
    assert.equal((await node.call(token, "echo")).ran, state === "Active");
  }
}

async function exportsVerify() {
  await open("Forensics");
  for (const log of ["Agents' log", "Admin log"]) {
    const card = page.locator("section").filter({ has: button(`Check now: ${log}`) });
    await press(`Check now: ${log}`);
    await card.locator(".working").waitFor({ state: "detached" });
    await sees("Intact", card);
  }
  await press("Export evidence");
  await dialog.getByLabel("Purpose").fill(`Audit ${MARKUP}`);
  await press("Export");
  await press("Done");
  const file = await owner.download("Download", row(`Audit ${MARKUP}`));
  assert.match(node.verify(file, "--pubkey", await owner.download("Download the public key")), /VERIFIED/);

  await press("Export evidence");
  await dialog.getByLabel("Chain-proven pack").check();
  await dialog.getByLabel("Purpose").fill(`Dispute ${MARKUP}`);
  const report = JSON.parse(node.verify(await owner.download("Export"), ...node.run("genesis anchor").split(" "), "--json"));
  assert.equal(report.verdict, "verified");
  assert(report.entries > 10, `${report.entries} entries`);
  await press("Done");

  await press("Export evidence");
  await dialog.getByLabel("Purpose").fill("Backwards");
  await dialog.getByLabel("To (UTC)").fill("2001-01-01");
  await press("Export");
  await sees("The period ends before it begins.", dialog);
  await press("Cancel");
  await open("Timeline");
  await row(`Audit ${MARKUP}`).waitFor();
  await row(`Dispute ${MARKUP}`).waitFor();
  return file.replace(".json", "");
}

async function theKeyboardIsEnough({ token }) {
  const enter = async (target) => {
    await owner.tabTo(target);
    await page.keyboard.press("Enter");
  };
  const { reference } = await node.call(token, "refund");
  await page.reload();
  await enter(button("Skip to content"));
  assert(await owner.hasFocus(page.getByRole("heading", { level: 1 })));

  const entry = button("mock/refund");
  await owner.tabTo(entry);
  await node.call(token, "latecomer");
  await row("latecomer").waitFor();
  assert(await owner.hasFocus(entry), "a live refresh took the focus");
  await page.keyboard.press("Enter");
  await sees("Committed in block", dialog);
  await owner.closeDialog();
  assert(await owner.hasFocus(entry), "the dialog did not give the focus back");

  await enter(page.getByRole("link", { name: "Approvals" }));
  await enter(button("Review"));
  await enter(button("Grant"));
  await sees("Nothing is waiting");
  assert((await node.call(token, "refund", {}, reference)).ran);
}

try {
  await theLinkWorksOnce();
  await aPasskeySignsIn();
  const agent = await anAgentGetsAToken();
  await aCodeAddsAnotherDevice();
  const entry = await callsArriveLiveWithProofs(agent);
  await aRulingDecidesAHeldCall(agent, "Grant");
  await aRulingDecidesAHeldCall(agent, "Deny");
  await stopRefusesUntilResumed(agent);
  const packageId = await exportsVerify();
  await theKeyboardIsEnough(agent);

  const { reference } = await node.call(agent.token, "refund", { order: 7 });
  const token = await owner.token();
  const root = JSON.parse((await node.ask(token, "/console/api/me")).text).root_did;
  await anotherTenantSeesNothing(node, stranger, token, { root, did: agent.did, entry, reference, packageId });
  await open("Overview");
  await page.getByRole("img", { name: /4 allowed, 4 held, 4 refused/ }).waitFor();
  await changesAreSignedAndShown(browser, node, owner);
  owner.assertNoFaults();
  stranger.assertNoFaults();
  await anotherSiteGetsNothing(node, owner);
} catch (error) {
  for (const someone of [owner, stranger]) console.error(`A page shows:\n${await someone.page.locator("body").innerText()}\n`);
  throw error;
} finally {
  await browser.close();
}
