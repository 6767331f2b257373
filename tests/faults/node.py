"""A `tenzro node` in a directory of its own, and what a user would ask of it."""

import fcntl
import http.client
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from processes import HELD, until_held
from waiting import PATIENCE_SECONDS, in_background, until

HERE = Path(__file__).resolve().parent
BINARIES = Path(os.environ.get("TENZRO_BIN", HERE.parents[1] / "target/debug")).resolve()
LISTEN = ["--listen", "127.0.0.1:0"]
BUSY_EPOCH = "100ms"
# With this epoch a node commits only when it is asked to.
QUIET_EPOCH = "1h"


@dataclass(frozen=True)
class Agent:
    did: str
    token: str
    root_api_key: str


class Node:
    def __init__(self, directory, epoch=BUSY_EPOCH):
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory.resolve()
        self.data = self.directory / "data"
        self.arguments = ["--dev", *LISTEN, "--epoch", epoch]
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("TENZRO_")}
        self.environment["TENZRO_DATA_DIR"] = str(self.data)
        self.process = self.agent = None
        self.commands = []
        (self.directory / "seen").touch()
        self.serve()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in filter(None, [self.process, *self.commands]):
            process.kill()
            process.wait()

    def serve(self, *options, sandbox=True):
        """Puts the upstream behind the node; or nothing, given None."""
        server = {"command": sys.executable, "args": ["-I", "-S", str(HERE / "upstream.py"), *options]}
        server["sandbox"] = sandbox
        servers = {} if None in options else {"mock": server}
        (self.directory / "mcp.json").write_text(json.dumps({"mcpServers": servers}))

    def copy(self, other):
        """Takes the chain and the agent of a node that has stopped."""
        shutil.copytree(other.data, self.data, symlinks=True, dirs_exist_ok=True)
        self.agent, self.arguments = other.agent, other.arguments
        return self

    def launch(self, held=False):
        with open(self.directory / "banner", "w") as banner, open(self.directory / "log", "a") as log:
            arguments = ["node", "--json", "--mcp-config", "mcp.json", *self.arguments]
            self.process = self._spawn(arguments, held, stdout=banner, stderr=log)
        return self.process

    def start(self):
        self.launch()
        return self.until_serving()

    def until_serving(self):
        until("the node records", lambda: self.has_ended() or self.health() == 200)
        assert not self.has_ended(), f"the node exits with {self.process.returncode}:\n{self.log_tail()}"
        return self

    def enrol_agent(self):
        key = in_background(self.json, "access", "api-key", "--name", "judge")
        did = self.json("agent", "create", "worker", "--allow", "*")["agent_did"]
        token = self.json("agent", "token", did, "--expires-in", "7d")["access_token"]
        self.agent = Agent(did, token, key.result()["api_key"])
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
        with open(self.directory / "seen") as seen:
            fcntl.flock(seen, fcntl.LOCK_EX)

    def restart(self):
        self.kill()
        return self.start()

    def terminate(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def has_ended(self):
        return self.process.poll() is not None

    def banner(self):
        """None until the node has printed it."""
        text = (self.directory / "banner").read_text() if self.process else ""
        return json.loads(text) if text.endswith("\n") else None

    def log(self):
        return (self.directory / "log").read_text() if self.process else ""

    def log_tail(self):
        return "\n".join(self.log().splitlines()[-12:])

    def seen(self):
        return (self.directory / "seen").read_text().split()

    def health(self):
        return self.request("/health")[0]

    def request(self, path, body=None, bearer=None):
        """The status and the JSON of the reply, which are None if no whole reply came."""
        if self.has_ended() or not (banner := self.banner()):
            return None, None
        connection = http.client.HTTPConnection(banner["rpc"].removeprefix("http://"), timeout=PATIENCE_SECONDS)
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if bearer:
            headers["Authorization"] = f"Bearer {bearer}"
        try:
            connection.request("POST" if body else "GET", path, body and json.dumps(body).encode(), headers)
            response = connection.getresponse()
            return response.status, json.loads(response.read())
        except (ConnectionError, http.client.HTTPException):
            return None, None
        finally:
            connection.close()

    def rpc(self, method, params, path="/"):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.request(path, message, self.agent.token)[1]

    def forensics(self, path, body=None):
        return self.request(f"/v1/{path}", body, self.agent.root_api_key)

    def command(self, *arguments, held=False):
        """Starts `tenzro`."""
        process = self._spawn(arguments, held, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.commands.append(process)
        return process

    def json(self, *arguments):
        process = self.command(*arguments, "--json")
        output, errors = process.communicate(timeout=PATIENCE_SECONDS)
        assert process.returncode == 0, f"tenzro {' '.join(arguments)}: {errors}\n{self.log_tail()}"
        return json.loads(output)

    def export_arguments(self, pack):
        return ["agent", "audit", "evidence", "export", "--agent", self.agent.did, "--with-digests", "--out", str(pack)]

    def verify(self, file, *trusted):
        """The report of `tenzro-verify`, which trusts the chain's anchor unless it is given something else."""
        anchor = [f"--{name.replace('_', '-')}={value}" for name, value in self.banner()["anchor"].items()]
        command = [BINARIES / "tenzro-verify", file, "--json", *(trusted or anchor)]
        run = subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False)
        return json.loads(run.stdout) if run.stdout else {"verdict": "error", "summary": run.stderr}

    def _spawn(self, arguments, held, **streams):
        banner = self.banner()
        process = subprocess.Popen(
            [*(HELD if held else []), BINARIES / "tenzro", *arguments],
            cwd=self.directory,
            env=self.environment | ({"TENZRO_RPC": banner["rpc"]} if banner else {}),
            stdin=subprocess.DEVNULL,
            text=True,
            **streams,
        )
        return until_held(process) if held else process
