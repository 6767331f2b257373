"""The official Python client with its own OAuth code. It takes the arguments of company_client.js, and makes one call."""

import asyncio
import json
import sys
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client


async def main(url, mode, login):
    browsers = []

    async def open_url(target):
        script = Path(__file__).with_name("company_browser.js")
        browsers.append(await asyncio.create_subprocess_exec("node", script, target, login))

    web = httpx2.AsyncClient(trust_env=False, timeout=60, auth=BrowserAuth("Python", open_url=open_url))
    async with Client(streamable_http_client(url, http_client=web), mode=mode) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        result = await client.call_tool("echo", {})
        print(json.dumps({"tools": tools, "results": [result.model_dump(mode="json", by_alias=True)]}))
    for browser in browsers:
        await browser.wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
