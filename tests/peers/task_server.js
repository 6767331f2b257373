// A server of the official TypeScript SDK that speaks only 2026-07-28, over stdio. Its one tool runs as a task
// and asks for a name. It creates the file of its argument when a task is cancelled.
import { writeFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/server";
import { InMemoryTaskStore, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const store = new InMemoryTaskStore();

async function greet(task) {
  task.signal.addEventListener("abort", () => writeFileSync(process.argv[2], ""));
  const params = { message: "Who?", requestedSchema: { type: "object", properties: { name: { type: "string" } } } };
  const { who } = await task.requireInput({ who: { method: "elicitation/create", params } });
  await task.complete({ content: [{ type: "text", text: `Hello, ${who.content.name}` }] });
}

function server() {
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: 100 });
  const server = new McpServer({ name: "greeter", version: "1" }, { extensions: [tasks] });
  server.registerTool("greet", {}, async (context) => {
    const task = await tasks.create(context);
    greet(store.handle(task.taskId)).catch(() => {});
    return task;
  });
  return server;
}

serveStdio(server, { legacy: "reject" });
