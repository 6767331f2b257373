"""The official Python client. It takes the arguments of client.js, and prints the same."""

import asyncio
import json
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(url, token, mode, calls):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60)
    async with Client(streamable_http_client(url, http_client=http), mode=mode) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = [await client.call_tool(call["name"], call["arguments"]) for call in json.loads(calls)]
        results = [result.model_dump(mode="json", by_alias=True) for result in results]
        print(json.dumps({"version": client.protocol_version, "tools": tools, "results": results}))


asyncio.run(main(*sys.argv[1:]))
