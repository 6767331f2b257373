"""What /proc says of a process, and how to hold one still."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from waiting import until

# Goes before a command, which then waits for SIGCONT before its first instruction.
HELD = ["sh", "-c", 'kill -STOP $$; exec "$@"', "sh"]


def thread_states(pid):
    states = set()
    with suppress(FileNotFoundError, ProcessLookupError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(FileNotFoundError, ProcessLookupError):
                states.add(Path(f"/proc/{pid}/task/{thread}/stat").read_text().rpartition(") ")[2][0])
    return states


def is_alive(pid):
    return bool(thread_states(pid) - {"Z", "X"})


def until_held(process):
    until("the process stands still", lambda: thread_states(process.pid) == {"T"})
    return process


def hold(process):
    process.send_signal(signal.SIGSTOP)
    return until_held(process)


def release(process):
    process.send_signal(signal.SIGCONT)


def running_in(directory, argument):
    """By the ids that they have here, which are not those that they see in a sandbox."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if argument in (process / "cmdline").read_text() and (process / "cwd").readlink() == directory:
                found.append(int(process.name))
    return found
