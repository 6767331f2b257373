"""The Python A2A SDK's sample agent, from its source archive, under the path /team/x. It prints its port.

Its card also gets a signature, and links to the agent's own host.
"""

import importlib
import socket
import sys
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

sys.path.append(str(Path(sys.prefix, "sources/a2a_sdk/samples")))
sample = importlib.import_module("hello_world_agent")
listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
base = f"http://127.0.0.1:{port}/team/x"
make_card = sample.AgentCard


def card(**members):
    made = make_card(**members, documentation_url=f"{base}/docs", signatures=[{"protected": "e30", "signature": "AA"}])
    for interface in made.supported_interfaces:
        interface.url = interface.url.replace(f"http://127.0.0.1:{port}", base)
    return made


class Server(uvicorn.Server):
    def __init__(self, config):
        super().__init__(uvicorn.Config(Starlette(routes=[Mount("/team/x", config.app)]), log_level="critical"))

    async def serve(self):
        await super().serve([listener])


sample.AgentCard, sample.uvicorn.Server = card, Server
print(port, flush=True)
sample.asyncio.run(sample.serve(port=port, grpc_port=0, compat_grpc_port=0))
