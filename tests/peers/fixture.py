"""The conformance suite's fixture, from the Python SDK's source archive.

The argument is `stdio`, or the eras that it is to speak over HTTP: `both`, `new` or `old`. Then it prints its port.
"""

import importlib
import logging
import socket
import sys
from pathlib import Path

import uvicorn
from starlette.responses import Response

sys.path.append(str(Path(sys.prefix, "sources/mcp/examples/servers/everything-server")))
fixture = importlib.import_module("mcp_everything_server.server")
logging.disable(logging.CRITICAL)
if sys.argv[1] == "stdio":
    sys.exit(fixture.mcp.run())
inner = fixture.mcp.streamable_http_app(event_store=fixture.event_store, retry_interval=100)


async def app(scope, receive, send):
    era = "new" if b"mcp-method" in dict(scope.get("headers", [])) else "old"
    is_spoken = scope["type"] != "http" or sys.argv[1] in ("both", era)
    await (inner if is_spoken else Response(status_code=400))(scope, receive, send)


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
