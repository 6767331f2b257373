// The official TypeScript client, which calls `echo` until the file `stop` exists. It prints a line for each call.
// Arguments: URL, token, negotiation mode, and a name for its calls.
import { existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/client";
import { transport } from "./transport.js";

const [url, token, mode, name] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" }, mode === "auto" ? { versionNegotiation: { mode } } : {});
await client.connect(await transport(url, token));
for (let number = 0; !existsSync("stop"); number++) {
  const id = `${name}-${number}`;
  const result = await client.callTool({ name: "echo", arguments: { id } }).catch((error) => ({ isError: true, error: String(error) }));
  console.log(JSON.stringify(result.isError ? { id, failure: result } : { id, hash: result._meta["tenzro/entry"].hash }));
  await setTimeout(40);
}
await client.close();
