// The official JavaScript A2A client. It takes the arguments of a2a_client.py, and prints the same.
import { setTimeout } from "node:timers/promises";
import { Message, SendMessageRequest, StreamResponse, Task, TaskState } from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";

const [url, token, version, parts] = process.argv.slice(2);
const fetchImpl = (to, init) => fetch(to, { ...init, headers: { ...init.headers, Authorization: `Bearer ${token}` } });
const card = await new DefaultAgentCardResolver().resolve(`${url}/`);
card.supportedInterfaces = card.supportedInterfaces.filter(({ protocolVersion }) => protocolVersion === version);
const transports = [new JsonRpcTransportFactory({ fetchImpl, legacyCompat: { enabled: true } })];
const client = await new ClientFactory({ transports }).createFromAgentCard(card);
const request = (configuration) =>
  SendMessageRequest.fromJSON({ message: { messageId: "m", role: "ROLE_USER", parts: JSON.parse(parts) }, configuration });

async function last(events) {
  let latest;
  for await (const event of events) {
    latest = event;
  }
  return StreamResponse.toJSON(latest);
}

const first = await client.sendMessage(request());
const got = [first.status ? { task: Task.toJSON(first) } : { message: Message.toJSON(first) }, await last(client.sendMessageStream(request()))];
if (first.status) {
  let task = await client.sendMessage(request({ returnImmediately: true }));
  while (task.status.state !== TaskState.TASK_STATE_COMPLETED) {
    await setTimeout(100);
    task = await client.getTask({ id: task.id });
  }
  const later = await client.sendMessage(request({ returnImmediately: true }));
  got.push(Task.toJSON(task), await last(client.resubscribeTask({ id: later.id })));
}
console.log(JSON.stringify(got));
