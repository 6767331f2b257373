// The official TypeScript client with its own OAuth code, given only a URL. It prints its tools, and the results of two calls.
// Between those it forgets its access token, and so has to refresh.
// Arguments: the URL, the negotiation mode, the account, and optionally the URL of the client's metadata document.
import { once } from "node:events";
import { createServer } from "node:http";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { allowAndLogIn } from "./company_browser.js";

const [url, mode, login, clientMetadataUrl] = process.argv.slice(2);
const kept = {};
const listener = createServer((request, response) => {
  kept.answer ??= new URL(request.url, "http://127.0.0.1").searchParams;
  response.end();
});
await once(listener.listen(0, "127.0.0.1"), "listening");
const redirectUrl = `http://127.0.0.1:${listener.address().port}/callback`;
const authProvider = {
  redirectUrl,
  clientMetadataUrl,
  clientMetadata: { client_name: "TypeScript", redirect_uris: [redirectUrl] },
  redirectToAuthorization: (target) => allowAndLogIn(target.href, login),
};
for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
  authProvider[name] = () => kept[name];
  authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (kept[name] = value);
}

const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const newClient = () => new Client({ name: "test", version: "1" }, mode === "auto" ? { versionNegotiation: { mode } } : {});
const first = newTransport();
const refusal = await newClient().connect(first).catch((error) => error);
if (!(refusal instanceof UnauthorizedError) && !kept.answer) throw refusal;
await first.finishAuth(kept.answer);
listener.close().closeAllConnections();

const client = newClient();
await client.connect(newTransport());
const { tools } = await client.listTools();
const results = [await client.callTool({ name: "echo", arguments: {} })];
kept.tokens.access_token = "gone";
results.push(await client.callTool({ name: "echo", arguments: {} }));
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), results }));
await client.close();
