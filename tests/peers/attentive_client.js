// The official TypeScript client, answering all that it is asked. It takes the arguments of client.js, and a mode
// "tasks" as well. For each call it prints the result, and what it heard before that.
import { Client } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { transport } from "./transport.js";

const [url, credentials, mode, calls] = process.argv.slice(2);
const tasks = new TasksClientExtension();
const client = new Client(
  { name: "test", version: "1" },
  {
    capabilities: { elicitation: { form: {} }, sampling: {}, roots: { listChanged: true } },
    extensions: mode === "tasks" ? [tasks] : [],
    ...(mode === "legacy" ? {} : { versionNegotiation: { mode: "auto" } }),
  },
);
const answers = {
  "elicitation/create": { action: "accept", content: { name: "Ada", response: "yes", color: "teal", interpretation: "snake" } },
  "sampling/createMessage": { role: "assistant", model: "m", content: { type: "text", text: "Paris" } },
  "roots/list": { roots: [{ uri: "file:///tmp", name: "scratch" }] },
};
let heard = [];
for (const [method, answer] of Object.entries(answers)) {
  client.setRequestHandler(method, () => (heard.push(method), answer));
}
client.setNotificationHandler("notifications/message", () => heard.push("log"));
await client.connect(await transport(url, credentials));

async function asTask(call) {
  const { task } = await tasks.callTool(call);
  const onUpdate = async ({ status, inputRequests = {} }) => {
    heard.push(status);
    for (const [key, { method }] of Object.entries(inputRequests)) {
      await tasks.update(task.taskId, { [key]: answers[method] });
    }
  };
  return (await tasks.waitFor(task.taskId, { onUpdate })).result;
}

const results = [];
for (const call of JSON.parse(calls)) {
  heard = [];
  const _meta = mode === "legacy" ? {} : { "io.modelcontextprotocol/logLevel": "info" };
  const result = await (mode === "tasks" ? asTask(call) : client.callTool({ ...call, _meta }, { onprogress: () => heard.push("progress") }));
  results.push({ ...result, heard });
}
console.log(JSON.stringify({ version: client.getNegotiatedProtocolVersion(), results }));
await client.close();
