"""The official Python client. It takes the arguments of client.js, and prints the same."""

import asyncio
import json
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider
from mcp.client.streamable_http import streamable_http_client


class NoStorage:
    async def nothing(self, *_):
        return None

    get_tokens = set_tokens = get_client_info = set_client_info = nothing


def transport(url, credentials):
    if not credentials.startswith("{"):
        options = {"headers": {"Authorization": f"Bearer {credentials}"}}
    elif "command" in (given := json.loads(credentials)):
        return StdioServerParameters(**given)
    else:
        options = {"auth": ClientCredentialsOAuthProvider(url, NoStorage(), given["client_id"], given["client_secret"])}
    return streamable_http_client(url, http_client=httpx2.AsyncClient(trust_env=False, timeout=60, **options))


async def main(url, credentials, mode, calls):
    async with Client(transport(url, credentials), mode=mode) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = [await client.call_tool(call["name"], call["arguments"]) for call in json.loads(calls)]
        results = [result.model_dump(mode="json", by_alias=True) for result in results]
        print(json.dumps({"version": client.protocol_version, "tools": tools, "results": results}))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
