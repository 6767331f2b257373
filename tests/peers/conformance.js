// Runs the official conformance suite through a relay that adds the token, which the suite cannot send.
// Arguments: URL, token, and the revision whose requirements count.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { pipeline } from "node:stream";
import { fileURLToPath } from "node:url";

const [url, token, revision] = process.argv.slice(2);
const relay = createServer((incoming, outgoing) => {
  const headers = { ...incoming.headers, authorization: `Bearer ${token}` };
  const onward = request(url, { method: incoming.method, headers }, (reply) => {
    outgoing.writeHead(reply.statusCode, reply.headers).flushHeaders();
    pipeline(reply, outgoing, () => {});
  });
  onward.on("error", () => outgoing.destroy());
  incoming.pipe(onward);
});
await once(relay.listen(0, "127.0.0.1"), "listening");
const suite = fileURLToPath(new URL("node_modules/@modelcontextprotocol/conformance/dist/index.js", import.meta.url));
const options = ["server", "--url", `http://127.0.0.1:${relay.address().port}/mcp`, "--requirements", revision];
const [code] = await once(spawn(process.execPath, [suite, ...options], { stdio: "inherit" }), "exit");
process.exit(code);
