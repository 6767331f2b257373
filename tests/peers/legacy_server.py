"""A server of the official Python SDK on the old HTTP+SSE transport. It prints its port."""

import socket

import uvicorn
from mcp.server.mcpserver import MCPServer

server = MCPServer("legacy")


@server.tool()
def echo(text: str) -> str:
    return text


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(server.sse_app(), log_level="error")).run([listener])
