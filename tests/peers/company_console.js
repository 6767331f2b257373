// Three people sign in to the console at the provider, each with another role.
// Arguments: the node's URL, a token of Alice's, and `tenzro`. The environment points `tenzro` at the node.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { launch, logIn } from "./company_browser.js";
import { nodeAt } from "./console_node.js";
import { person } from "./console_person.js";

const [rpc, alice, tenzro] = process.argv.slice(2);
const node = nodeAt(rpc, tenzro);
const browser = await launch();
const sections = (who) => who.page.getByRole("navigation", { name: "Main" }).getByRole("link").evaluateAll((links) => links.map((link) => link.hash.slice(2)));
const status = async (who, path, body) => (await node.ask(await who.token(), `/console/api/${path}`, body)).status;

async function atDoor() {
  const who = await person(browser, node);
  await who.page.goto(`${node.origin}/console`);
  return who;
}

async function enter(who, login) {
  await who.page.getByRole("link", { name: "Sign in with your company account" }).click();
  await logIn(who.page, login);
  return who;
}

await (await enter(await atDoor(), "u-bob")).sees("none of your groups has a role");

// The approver makes a passkey of their own, which the root then names.
const adam = await atDoor();
await adam.press("Create a passkey");
const [approver] = (await adam.command("Command that funds the root")).match(/did:\S+/);
writeFileSync("desk.toml", `allow = ["*"]\nusers = ["*@example.com"]\nneeds_approval = ["echo"]\napprovers = ["${approver}"]`);
node.run("agent apply desk.toml --yes --force");
const { reference } = await node.call(alice, "echo", { amount: 50 });
await adam.page.reload();

const vera = await enter(await atDoor(), "u-vera");
await vera.open("Timeline");
assert.deepEqual(await sections(vera), ["overview", "agents", "timeline", "forensics"]);
await vera.page.getByLabel("Person").fill("bob@example.com");
await vera.sees("Nothing matches");
await vera.page.getByLabel("Person").fill("ALICE@example.com");
await vera.row("for alice@example.com").filter({ hasText: "echo" }).waitFor();
const [{ agent_did }] = JSON.parse(node.run("agent list --json"));
assert.equal(await status(vera, `approvals/${reference}`), 403);
assert.equal(await status(vera, "drafts", { rule: { reference, granted: true } }), 403);

await enter(adam, "u-adam");
await adam.open("Approvals");
assert.equal(await status(adam, "drafts", { rule: { reference, granted: true } }), 400, "a role alone signs nothing");
assert.equal(await status(adam, "stops", { agent_did, stopped: true }), 403);
await adam.press("Review");
await adam.sees("alice@example.com", adam.dialog);
await adam.press("Grant", adam.dialog);
await adam.sees("Granted.");
assert((await node.call(alice, "echo", { amount: 50 })).ran);

const olga = await enter(await atDoor(), "u-olga");
await olga.open("Agents");
for (const [verb, said, ran] of [["Stop", "is stopped", false], ["Resume", "is resumed", true]]) {
  await olga.press(`${verb} desk`);
  await olga.press(verb, olga.dialog);
  await olga.sees(said);
  assert.equal((await node.call(alice, "environment")).ran, ran);
}
await olga.open("People");
await olga.press("Stop vera@example.com");
await olga.press("Stop", olga.dialog);
await olga.sees("vera@example.com is stopped");
await vera.sees("You have been signed out");
await browser.close();
