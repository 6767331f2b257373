"""Someone who follows a page: one bash, and a terminal of its own for each command that keeps running.

Three things differ from what a person does. The home directory is a temporary one. The pages' ports, which begin at
the default 8545, become free ones. And `npx` runs the copy of a package in tests/peers, so nothing is downloaded.
"""

import os
import random
import re
import shlex
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from output import first_missing
from pages import REPOSITORY

BINARIES = Path(os.environ.get("TENZRO_BIN", REPOSITORY / "target/debug")).resolve()
PATIENCE_SECONDS = 60
DEFAULT_PORT = 8545
PORT_COUNT = 10
NPX = """#!/bin/sh
[ "$1 $2" = "-y @modelcontextprotocol/server-filesystem" ] || {{ echo "no local copy for: npx $*" >&2; exit 1; }}
shift 2
exec {server} "$@"
"""


def free_ports():
    """The first of a run of free ports. They lie below those that the system hands out by itself."""
    while True:
        first = random.randrange(20000, 30000)
        with ExitStack() as held, suppress(OSError):
            for port in range(first, first + PORT_COUNT):
                held.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return first


def until(what, condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what()}"
        time.sleep(0.02)


class Reader:
    def __init__(self, directory):
        self.work, self.logs = directory / "work", directory / "logs"
        home, shims = directory / "home", directory / "bin"
        for path in [self.work, self.logs, home, shims]:
            path.mkdir()
        server = REPOSITORY / "tests/peers/node_modules/.bin/mcp-server-filesystem"
        (shims / "npx").write_text(NPX.format(server=shlex.quote(str(server))))
        (shims / "npx").chmod(0o755)
        self.port = free_ports()
        self.environment = {
            "HOME": str(home),
            "PATH": os.pathsep.join([str(shims), str(BINARIES), os.environ["PATH"]]),
            "TENZRO_RPC": f"http://127.0.0.1:{self.port}",
        } | {name: os.environ[name] for name in ["LD_LIBRARY_PATH", "TMPDIR"] if name in os.environ}
        self.terminals = []
        self.shell = self._spawn([], stdin=subprocess.PIPE, text=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in [self.shell, *self.terminals]:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        with suppress(BrokenPipeError):
            self.shell.stdin.close()

    def follow(self, step):
        log = self.logs / f"{Path(step.page).stem}-{step.line}.log"
        log.touch()
        match step.kind:
            case "file":
                file = self.work / step.path
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(self._on_free_ports(step.text))
            case "commands":
                self._run(step, log)
            case "background":
                self._start(step, log)
            case "interrupt":
                os.killpg(self.terminals[-1].pid, signal.SIGINT)
                self.terminals[-1].wait(PATIENCE_SECONDS)
                self.terminals.pop()

    def _run(self, step, log):
        script, done = log.with_suffix(".sh"), log.with_suffix(".done")
        script.write_text(self._on_free_ports(step.text))
        script, output, mark = (shlex.quote(str(path)) for path in [script, log, done])
        print(f"source {script} </dev/null >{output} 2>&1; touch {mark}", file=self.shell.stdin, flush=True)
        until(lambda: f"{step} ends:\n{log.read_text()}", lambda: done.exists() or self.shell.poll() is not None)
        assert done.exists(), f"{step}: a command exits with {self.shell.returncode}:\n{log.read_text()}"
        missing = self._missing(step, log)
        assert missing is None, f"{step} does not print\n    {missing}\nbut:\n{log.read_text()}"

    def _start(self, step, log):
        assert step.output, f"{step}: state the output by which a reader knows that it is ready"
        with open(log, "w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            terminal = self._spawn(["-c", self._on_free_ports(step.text)], **streams)
        self.terminals.append(terminal)
        until(
            lambda: f"{step} prints\n    {self._missing(step, log)}\nafter:\n{log.read_text()}",
            lambda: terminal.poll() is not None or self._missing(step, log) is None,
        )
        assert terminal.poll() is None, f"{step} exits with {terminal.returncode}:\n{log.read_text()}"

    def _missing(self, step, log):
        return first_missing(self._renumbered(step.output or ""), log.read_text())

    def _renumbered(self, text):
        ports = {str(DEFAULT_PORT + offset): str(self.port + offset) for offset in range(PORT_COUNT)}
        return re.sub(r"\b\d{4}\b", lambda number: ports.get(number[0], number[0]), text)

    def _on_free_ports(self, text):
        text = re.sub(r"\btenzro (node --dev|init)\b(?!.*--listen)", rf"\g<0> --listen 127.0.0.1:{DEFAULT_PORT}", text)
        text = re.sub(r"\btenzro devnet\b(?!.*--base-port)", rf"\g<0> --base-port {DEFAULT_PORT}", text)
        return self._renumbered(text)

    def _spawn(self, arguments, **streams):
        bash = ["bash", "-euo", "pipefail", "-O", "inherit_errexit", *arguments]
        return subprocess.Popen(bash, cwd=self.work, env=self.environment, start_new_session=True, **streams)
