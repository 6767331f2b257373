"""A node under a cap on memory, with a modest agent whose calls must always succeed, and two that try the limits."""

import json
import re
import resource
import sys
from pathlib import Path

from node import Agent, Node
from processes import release
from sizes import MIB
from waiting import PATIENCE_SECONDS

# An allocation past this fails. It counts what is only reserved too, such as the stacks of threads.
NODE_CAP_BYTES = 3072 * MIB
# What may be resident at any moment of a test.
NODE_PEAK_BYTES = 1024 * MIB
WILD_SERVER = Path(__file__).resolve().with_name("wild.py")
PEAKS = {}


def check_peak(what, peak_bytes, bound_bytes):
    PEAKS[what] = max(PEAKS.get(what, 0), peak_bytes)
    assert peak_bytes < bound_bytes, f"{what} took {peak_bytes // MIB} MiB"


class CappedNode(Node):
    def serve(self, *options):
        super().serve(*options)
        config = json.loads((self.directory / "mcp.json").read_text())
        config["mcpServers"]["wild"] = {"command": sys.executable, "args": ["-I", "-S", str(WILD_SERVER)]}
        (self.directory / "mcp.json").write_text(json.dumps(config))

    def copy(self, other):
        self.greedy, self.accomplice = other.greedy, other.accomplice
        return super().copy(other)

    def enrol_agents(self):
        self.greedy, self.accomplice, self.agent = (self._enrol(name) for name in ["greedy", "accomplice", "modest"])
        return self

    def launch(self):
        process = super().launch(held=True)
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (NODE_CAP_BYTES, NODE_CAP_BYTES))
        resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
        release(process)
        return process

    def rpc(self, method, params, path="/"):
        """The modest agent calls the tame server."""
        return super().rpc(method, params, "/mcp/mock" if path == "/mcp" else path)

    def refusal(self, *arguments):
        """What `tenzro` says if it fails, or None."""
        process = self.command(*arguments)
        _, errors = process.communicate(timeout=PATIENCE_SECONDS)
        assert process.returncode in (0, 2), f"it exits with {process.returncode}: {errors}"
        return errors if process.returncode else None

    def peak_bytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) << 10

    def is_bloated(self):
        return self.has_ended() or self.peak_bytes() >= NODE_PEAK_BYTES

    def hanging_calls(self):
        """How many have reached the wild server, since `forget_hanging_calls`."""
        return (self.directory / "hanging").stat().st_size

    def forget_hanging_calls(self):
        (self.directory / "hanging").write_bytes(b"")

    def _enrol(self, name):
        did = self.json("agent", "create", name, "--allow", "*")["agent_did"]
        token = self.json("agent", "token", did, "--expires-in", "7d")["access_token"]
        return Agent(did, token, self.json("access", "api-key", "--name", name)["api_key"])
