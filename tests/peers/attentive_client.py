"""The official Python client, as attentive_client.js is the TypeScript one."""

import asyncio
import json
import sys

from mcp import Client, types

from client import transport

heard = []


def hearing(what, answer=None):
    async def callback(*_):
        heard.append(what)
        return answer

    return callback


async def main(url, credentials, mode, calls):
    form = types.ElicitResult(action="accept", content={"name": "Ada", "response": "yes", "color": "teal"})
    text = types.CreateMessageResult(role="assistant", model="m", content=types.TextContent(type="text", text="Paris"))
    roots = types.ListRootsResult(roots=[types.Root(uri="file:///tmp", name="scratch")])
    async with Client(
        transport(url, credentials),
        mode=mode,
        elicitation_callback=hearing("elicitation/create", form),
        sampling_callback=hearing("sampling/createMessage", text),
        list_roots_callback=hearing("roots/list", roots),
        logging_callback=hearing("log"),
        log_level="info",
    ) as client:
        results = []
        for call in json.loads(calls):
            heard.clear()
            result = await client.call_tool(call["name"], call["arguments"], progress_callback=hearing("progress"))
            results.append({**result.model_dump(mode="json", by_alias=True), "heard": heard.copy()})
        print(json.dumps({"version": client.protocol_version, "results": results}))


asyncio.run(main(*sys.argv[1:]))
