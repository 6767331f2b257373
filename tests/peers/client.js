// The official TypeScript client: lists the tools, makes some calls, and prints what it got.
// Arguments: URL, token, negotiation mode, and a JSON list of {name, arguments}.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, token, mode, calls] = process.argv.slice(2);
const options = mode === "auto" ? { versionNegotiation: { mode } } : {};
const client = new Client({ name: "test", version: "1" }, options);
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));

const { tools } = await client.listTools();
const results = [];
for (const call of JSON.parse(calls)) {
  results.push(await client.callTool(call));
}
const version = client.getNegotiatedProtocolVersion();
console.log(JSON.stringify({ version, tools: tools.map((tool) => tool.name), results }));
await client.close();
