// What a root changes in the console: an agent's Terms, its tokens, and the root's own passkeys.
import assert from "node:assert/strict";
import { person } from "./console_person.js";

const AGENT = "sales/desk";

async function termsGetANewVersion(node, { page, dialog, press, sees, open, closeDialog, row }, did, token) {
  assert((await node.call(token, "echo")).ran);
  await page.goto(`${node.origin}/console#/agents/${did}`);
  await press("Edit Terms");
  await dialog.getByLabel("Tools it may use").fill("");
  await dialog.getByLabel("A tool to allow", { exact: true }).selectOption("mock/echo");
  await press("Add: A tool to allow");
  await press("Sign the new Terms");
  await sees("Added Allow: mock/echo");
  await sees("Removed Allow: *");
  assert(!(await node.call(token, "environment")).ran);

  await open("Timeline");
  await row(AGENT).filter({ hasText: "Terms, version 2" }).waitFor();
  await press("mock/echo", row(AGENT));
  await press("Version 1 of its Terms");
  await sees("until", dialog);
  await page.keyboard.press("Escape");
  await page.getByRole("dialog", { name: "Version 1" }).waitFor({ state: "detached" });
  await closeDialog();
}

async function aGrantForAStoppedAgentSaysSo(node, { press, sees, open, row }, token) {
  await node.call(token, "echo");
  node.run("agent stop waiter");
  await open("Approvals");
  await press("Review", row("waiter"));
  await press("Grant");
  await sees("Granted. The agent's status is “Stopped”");
}

async function oneTokenIsRevoked(node, { press, sees, open, row, closeDialog, page }, token) {
  await open("Timeline");
  await press("Token issued", row(AGENT));
  await press("Revoke this token");
  await press("Sign and revoke");
  await sees("The token is revoked.");
  await page.getByRole("dialog", { name: "Revoke this token" }).waitFor({ state: "detached" });
  await closeDialog();
  assert.equal((await node.ask(token, "/mcp", { jsonrpc: "2.0", id: 1, method: "tools/list" })).status, 401);
}

async function aPhoneIsAddedAndDropped(browser, node, { page, dialog, press, sees }) {
  const phone = await person(browser, node);
  await phone.page.goto(`${node.origin}/console`);
  await phone.press("Create a passkey");
  const code = await phone.command("Command that adds the passkey");
  await page.getByTitle("Your root").click();
  await press("Add another device");
  await dialog.getByLabel("Code").fill(code);
  await press("Sign and add");
  await sees("Sign in with it on that device.");
  await phone.press("Sign in with a passkey");
  await phone.button("Sign out").waitFor();

  await page.getByTitle("Your root").click();
  await dialog.getByRole("button", { name: "Drop" }).last().click();
  await press("Sign and drop");
  await sees("The passkey is dropped.");
  await phone.sees("You have been signed out");
  await phone.page.close();
  await page.keyboard.press("Escape");
}

async function aNewTabIsSignedInAndAWrongAddressSaysSo(node, { page }) {
  const tab = await page.context().newPage();
  await tab.goto(`${node.origin}/console#/agents/nonsense`);
  await tab.getByText("Check that the link is whole").waitFor();
  await tab.close();
}

export async function changesAreSignedAndShown(browser, node, owner) {
  const did = node.run(`agent create ${AGENT} --allow *`);
  const token = node.run(`agent token ${AGENT}`);
  node.run("agent create waiter --allow * --needs-approval echo");
  await termsGetANewVersion(node, owner, did, token);
  await aGrantForAStoppedAgentSaysSo(node, owner, node.run("agent token waiter"));
  await oneTokenIsRevoked(node, owner, token);
  await aPhoneIsAddedAndDropped(browser, node, owner);
  await aNewTabIsSignedInAndAWrongAddressSaysSo(node, owner);
}
