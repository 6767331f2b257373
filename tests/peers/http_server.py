"""A server of the official Python SDK over Streamable HTTP. It prints its port."""

import socket

import uvicorn
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("sums", log_level="ERROR")


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


@server.tool()
def authorization(context: Context) -> str:
    return context.request_context.request.headers.get("authorization", "none")


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
