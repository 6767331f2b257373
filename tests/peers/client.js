// The official TypeScript client: lists the tools, makes some calls, and prints what it got.
// Arguments: URL, credentials, negotiation mode, and a JSON list of {name, arguments}.
import { Client } from "@modelcontextprotocol/client";
import { transport } from "./transport.js";

const [url, credentials, mode, calls] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" }, mode === "auto" ? { versionNegotiation: { mode } } : {});
await client.connect(await transport(url, credentials));
const { tools } = await client.listTools();
const results = [];
for (const call of JSON.parse(calls)) {
  results.push(await client.callTool(call));
}
const version = client.getNegotiatedProtocolVersion();
console.log(JSON.stringify({ version, tools: tools.map((tool) => tool.name), results }));
await client.close();
