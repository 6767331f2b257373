"""What a disk holds after a power cut, worked out from a trace.

A file keeps the changes that had ended before a successful sync of it began. Names are taken as they were at the kill.
"""

import math
import re
from dataclasses import dataclass, field

from strace import FILE_SYSCALLS, OPENS, RENAMES, SYNCS, WRITES

TRACED = FILE_SYSCALLS | {"lseek", "read"}
# More than any one write, since the model needs every byte.
DATA_BYTES = 1 << 22


@dataclass
class File:
    content: bytes = b""
    # (the line on which it ended, offset, bytes). Without bytes it sets the length.
    changes: list = field(default_factory=list)
    synced_before: int = 0

    def after(self, changes):
        content = bytearray(self.content)
        for _, offset, data in changes:
            content.extend(bytes(max(0, offset - len(content))))
            if data is None:
                del content[offset:]
            else:
                content[offset : offset + len(data)] = data
        return bytes(content)

    def surviving(self, tear):
        """With `tear`, a source of chance, a first part of what was not synced survives too."""
        kept = [change for change in self.changes if change[0] < self.synced_before]
        pending = self.changes[len(kept) :]
        if tear and pending:
            *whole, (line, offset, data) = pending[: tear.randint(1, len(pending))]
            kept += [*whole, (line, offset, data and data[: tear.randrange(1, max(2, len(data)))])]
        return self.after(kept)


class Disk:
    """All that is in the directory at first counts as synced."""

    def __init__(self, directory):
        self.directory = directory
        self.files = {str(path): File(path.read_bytes()) for path in self._regular_files()}
        self._offsets, self._in_doubt = {}, set()

    def follow(self, syscalls):
        # What strace says of the syscall in which a thread was killed cannot be relied on.
        for call in {call.thread: call for call in syscalls}.values():
            if call.name not in SYNCS:
                self._in_doubt.update(call.paths)
        for call in sorted(syscalls, key=lambda call: call.ended or math.inf):
            if not any(path.startswith(f"{self.directory}/") for path in call.paths):
                continue
            if call.outcome.startswith("?"):
                self._in_doubt.update(call.paths)
            elif call.result is not None:
                self._apply(call)

    def cut_power(self, tear=None):
        """Returns the names of the files that lost something."""
        cut = []
        for path in self._regular_files():
            file, present = self.files.get(str(path)), path.read_bytes()
            if str(path) not in self._in_doubt:
                assert file and file.after(file.changes) == present, f"the trace does not account for {path}"
            if file and (surviving := file.surviving(tear)) != present:
                path.write_bytes(surviving)
                cut.append(path.name)
        return cut

    def _regular_files(self):
        return [path for path in self.directory.rglob("*") if path.is_file() and not path.is_symlink()]

    def _apply(self, call):
        path = call.paths[0]
        if call.name in OPENS and "O_CREAT" in call.arguments:
            self.files.setdefault(path, File())
        if not (file := self.files.get(path)):
            return
        if call.name in RENAMES:
            self.files[call.paths[1]] = self.files.pop(path)
        elif call.name.startswith("unlink"):
            del self.files[path]
        elif call.name in SYNCS:
            file.synced_before = max(file.synced_before, call.began)
        elif call.name.endswith("truncate"):
            file.changes.append((call.ended, int(re.search(r"\d+$", call.arguments)[0]), None))
        elif call.name == "pwrite64":
            offset = int(re.search(r"\d+$", call.arguments)[0])
            file.changes.append((call.ended, offset, call.data[: call.result]))
        elif call.name in OPENS | WRITES | {"read", "lseek"}:
            self._move(call, file)

    def _move(self, call, file):
        if call.name in OPENS:
            if "O_TRUNC" in call.arguments:
                file.changes.append((call.ended, 0, None))
            offset = len(file.after(file.changes)) if "O_APPEND" in call.arguments else 0
        elif call.name == "lseek":
            offset = call.result
        else:
            if call.name in WRITES:
                file.changes.append((call.ended, self._offsets[call.descriptor], call.data[: call.result]))
            offset = self._offsets[call.descriptor] + call.result
        self._offsets[call.descriptor] = offset
