"""The official Python A2A client. Arguments: the agent's URL, a token, a version, and the parts of a message.

It sends them blocking, streaming, and then twice without waiting, to poll and to subscribe. It prints the last of each.
"""

import asyncio
import json
import sys

import httpx
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.types import GetTaskRequest, SendMessageRequest, SubscribeToTaskRequest, TaskState
from google.protobuf.json_format import MessageToDict, ParseDict


async def last(events):
    return [event async for event in events][-1]


async def main(url, token, version, parts):
    http = httpx.AsyncClient(trust_env=False, timeout=60, headers={"Authorization": f"Bearer {token}"})
    card = await A2ACardResolver(http, url).get_agent_card()
    (interface,) = [interface for interface in card.supported_interfaces if interface.protocol_version == version]
    del card.supported_interfaces[:]
    card.supported_interfaces.append(interface)

    async def send(**options):
        client = await create_client(card, ClientConfig(httpx_client=http, **options))
        message = {"messageId": "m", "role": "ROLE_USER", "parts": json.loads(parts)}
        return await last(client.send_message(ParseDict({"message": message}, SendMessageRequest())))

    got = [await send(streaming=False), await send(streaming=True)]
    if got[0].HasField("task"):
        client = await create_client(card, ClientConfig(httpx_client=http))
        task = (await send(streaming=False, polling=True)).task
        while task.status.state != TaskState.TASK_STATE_COMPLETED:
            await asyncio.sleep(0.1)
            task = await client.get_task(GetTaskRequest(id=task.id))
        later = (await send(streaming=False, polling=True)).task
        got += [task, await last(client.subscribe(SubscribeToTaskRequest(id=later.id)))]
    print(json.dumps([MessageToDict(event) for event in got]))


asyncio.run(main(*sys.argv[1:]))
