// The official TypeScript client: lists the tools, makes some calls, and prints what it got.
// Arguments: URL, credentials, negotiation mode, and a JSON list of {name, arguments}.
// The credentials are a token, or JSON: {client_id, client_secret, dpop?} for OAuth, or {command, args} for stdio.
import { Client, ClientCredentialsProvider, DpopSession, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [url, credentials, mode, calls] = process.argv.slice(2);

async function transport() {
  if (!credentials.startsWith("{")) {
    return new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${credentials}` } } });
  }
  const given = JSON.parse(credentials);
  if (given.command) {
    return new StdioClientTransport(given);
  }
  const authProvider = new ClientCredentialsProvider({ clientId: given.client_id, clientSecret: given.client_secret });
  if (given.dpop) {
    const session = await DpopSession.create();
    authProvider.dpop = () => session;
  }
  return new StreamableHTTPClientTransport(new URL(url), { authProvider });
}

const client = new Client({ name: "test", version: "1" }, mode === "auto" ? { versionNegotiation: { mode } } : {});
await client.connect(await transport());
const { tools } = await client.listTools();
const results = [];
for (const call of JSON.parse(calls)) {
  results.push(await client.callTool(call));
}
const version = client.getNegotiatedProtocolVersion();
console.log(JSON.stringify({ version, tools: tools.map((tool) => tool.name), results }));
await client.close();
