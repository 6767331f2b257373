"""strace, attached to every thread of a process, and its output as syscalls."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from waiting import PATIENCE_SECONDS, until

SYNCS = {"fsync", "fdatasync"}
WRITES = {"write", "writev", "pwrite64", "pwritev", "pwritev2"}
RENAMES = {"rename", "renameat", "renameat2"}
OPENS = {"open", "openat", "openat2", "creat"}
ON_DESCRIPTORS = SYNCS | WRITES | {"ftruncate", "fallocate", "sync_file_range", "flock", "fchmod"}
ON_NAMES = OPENS | RENAMES | {"truncate", "rmdir"}
ON_NAMES |= {name + suffix for name in ["mkdir", "link", "symlink", "unlink"] for suffix in ["", "at"]}
FILE_SYSCALLS = ON_DESCRIPTORS | ON_NAMES

QUOTED = re.compile(r'"([\\x0-9a-f]*)"')
DESCRIPTOR = re.compile(r"(\d+)<([\\x0-9a-f]*)>")
UNFINISHED = " <unfinished ...>"
DETACH_SECONDS = 10


def listed(syscalls):
    """With a question mark strace passes over a syscall that this architecture lacks."""
    return ",".join(f"?{name}" for name in sorted(syscalls))


def unescape(text):
    return bytes.fromhex(text.replace("\\x", ""))


@dataclass
class Syscall:
    thread: int
    name: str
    arguments: str
    # Line numbers. A thread stands still while strace writes of it, so they order the syscalls of all threads.
    began: int
    ended: int | None = None
    outcome: str = "?"

    @property
    def result(self):
        """None if it failed, never returned or never ran."""
        number = re.match(r"\d+", self.outcome)
        return int(number[0]) if number and not self.is_injected else None

    @property
    def is_injected(self):
        return "(INJECTED)" in self.outcome

    @property
    def paths(self):
        if self.name in ON_NAMES:
            return [unescape(text).decode() for text in QUOTED.findall(self.arguments)]
        descriptor = DESCRIPTOR.match(self.arguments)
        return [unescape(descriptor[2]).decode() if descriptor else ""]

    @property
    def descriptor(self):
        return self.result if self.name in OPENS else int(re.match(r"\d+", self.arguments)[0])

    @cached_property
    def data(self):
        return unescape("".join(QUOTED.findall(self.arguments)))


class Strace:
    def __init__(self, process, syscalls, inject=None, paths=(), data_bytes=0):
        self.syscalls, self.notices = [], []
        self._open, self._rest, self._lines = {}, "", 0
        self._directory = tempfile.TemporaryDirectory()
        output, errors = Path(self._directory.name, "output"), Path(self._directory.name, "errors")
        command = ["strace", "-f", "-y", "-xx", f"-s{data_bytes}", f"-o{output}", f"-p{process.pid}"]
        command += [f"--trace={listed(syscalls)}", *(f"-P{path}" for path in paths)]
        command += [f"--inject={inject}"] if inject else []
        with open(errors, "w") as file:
            self._process = subprocess.Popen(command, stderr=file)
        until("strace attaches", lambda: " attached" in errors.read_text() or self._process.poll() is not None)
        assert " attached" in errors.read_text(), errors.read_text()
        self._output = output.open()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.terminate()
        try:
            self._process.wait(DETACH_SECONDS)
        except subprocess.TimeoutExpired:
            # strace can hang for good while it detaches from a process that is dying.
            self._process.kill()
            self._process.wait()
        self.read()
        self._output.close()
        self._directory.cleanup()

    def until_ended(self):
        """Waits until strace has written of the end of all that it traced."""
        self._process.wait(PATIENCE_SECONDS)

    def count_begun(self):
        """With the one whose line strace has not ended yet."""
        return len(self.read()) + ("(" in self._rest)

    def read(self):
        """All syscalls so far. `notices` has the threads' signals and ends."""
        *lines, self._rest = (self._rest + self._output.read()).split("\n")
        for line in lines:
            self._lines += 1
            thread, text = line.split(maxsplit=1)
            self._take(int(thread), text)
        return self.syscalls

    def _take(self, thread, text):
        if text.startswith(("---", "+++")):
            self.notices.append((thread, text))
            return
        if text.startswith("<..."):
            call, text = self._open.pop(thread, None), text.partition("resumed>")[2]
        else:
            name, _, text = text.partition("(")
            call = Syscall(thread, name, "", self._lines)
            # strace cannot name a syscall that a dying thread was entering.
            self.syscalls += [call] if name.isidentifier() else []
        if not call:
            return
        if ending := re.search(r"\) += (.*)$", text[-200:] if call.name in WRITES else text):
            call.arguments += text[: -len(ending[0])].removesuffix(UNFINISHED)
            call.outcome, call.ended = ending[1], self._lines
        else:
            call.arguments += text.removesuffix(UNFINISHED)
            self._open[thread] = call
