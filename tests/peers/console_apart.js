// What the console keeps apart: one tenant from another, and other sites from a signed-in browser.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";

export async function anotherTenantSeesNothing(node, stranger, ownersToken, { root, did, entry, reference, packageId }) {
  const { page, press, sees, open } = stranger;
  await page.goto(`${node.origin}/console`);
  await press("Create a passkey");
  node.run(await stranger.command("Command that funds the root"));
  await press("Sign in with a passkey");
  await sees("Start with an agent");
  const nothing = {
    Agents: "No agents yet",
    Timeline: "Nothing is recorded yet",
    Approvals: "Nothing is waiting",
    Forensics: "No packages yet",
  };
  for (const [section, text] of Object.entries(nothing)) {
    await open(section);
    await sees(text);
  }

  const token = await stranger.token();
  assert.deepEqual(JSON.parse((await node.ask(token, `/console/api/timeline?agent=${did}`)).text).rows, []);
  const requests = [
    [`/console/api/agents/${did}`],
    [`/console/api/agents/${did}/history`],
    [`/console/api/entries/${entry.session}/${entry.seq}`],
    [`/console/api/approvals/${reference}`],
    [`/v1/forensics/packages/${packageId}/download`],
    ["/v1/forensics/export", { purpose: "A look", sequence_id: entry.session }],
    ["/v1/evidence/pack", { agent_did: did, tool_calls: true, purpose: "A look" }],
    ["/v1/evidence/pack", { root_did: root, tool_calls: true, purpose: "A look" }],
    ["/console/api/drafts", { quarantine: { agent_did: did } }],
    ["/console/api/drafts", { token: { agent_did: did, expires_in: 60 } }],
    ["/console/api/drafts", { rule: { reference, granted: true } }],
  ];
  for (const [path, body] of requests) {
    const [refused, served] = [await node.ask(token, path, body), await node.ask(ownersToken, path, body)];
    const asked = `${path} ${JSON.stringify(body)}`;
    assert([403, 404].includes(refused.status), `${asked} gave the stranger ${refused.status} ${refused.text}`);
    assert([200, 201].includes(served.status), `${asked} gave the owner ${served.status} ${served.text}`);
  }
}

// The other site is in the tab that is signed in, and differs only in its port: a cookie would be sent, and a frame
// of the console would have the token.
export async function anotherSiteGetsNothing(node, owner) {
  const { page } = owner;
  const token = await owner.token();
  const packages = () => node.ask(token, "/v1/forensics/packages");
  const before = await packages();
  const html = `<iframe src="${node.origin}/console"></iframe>
    <form method="post" enctype="text/plain" action="${node.origin}/v1/forensics/export">
      <input name='{"purpose": "' value='"}'><button>Post</button>
    </form>`;
  const server = createServer((_, response) => response.setHeader("Content-Type", "text/html").end(html)).listen(0, "127.0.0.1");
  await once(server, "listening");

  const framing = page.waitForEvent("requestfailed", (request) => request.url() === `${node.origin}/console`);
  await page.goto(`http://localhost:${server.address().port}`);
  assert.equal((await framing).failure().errorText, "net::ERR_BLOCKED_BY_RESPONSE");

  const outcomes = await page.evaluate(async (origin) => {
    const attempt = (path, options) =>
      fetch(origin + path, { credentials: "include", ...options }).then((response) => response.ok, () => false);
    return [
      await attempt("/console/api/me"),
      await attempt("/console/api/timeline"),
      await attempt("/v1/forensics/packages"),
      await attempt("/console/api/session", { method: "DELETE" }),
      await attempt("/v1/forensics/export", { method: "POST", mode: "no-cors", body: '{"purpose": "Forged"}' }),
    ];
  }, node.origin);
  assert(!outcomes.includes(true), `${outcomes}`);

  const [posted] = await Promise.all([page.waitForResponse("**/v1/forensics/export"), owner.press("Post")]);
  assert([401, 403].includes(posted.status()), `the form got ${posted.status()}`);
  await page.waitForURL("**/v1/forensics/export");
  server.close().closeAllConnections();

  assert.deepEqual(await packages(), before);
  await page.goto(`${node.origin}/console`);
  await owner.button("Sign out").waitFor();
}
