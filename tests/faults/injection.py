"""Fails one file syscall of a process, whichever thread makes it.

strace's `when=` counts for each thread, and the node's tasks move between threads. So one strace stops the process
after each like syscall while we count, and hands it over, still stopped, to a second that fails the next one.
"""

import os
import re
from collections import Counter
from dataclasses import dataclass, field

from processes import release, until_held
from strace import FILE_SYSCALLS, OPENS, Strace, listed
from waiting import until

ERROR, KILL = "error=EIO", "signal=KILL"
NODE_ID = re.compile(r"(?<=/session-)[0-9a-f]+")
TEMPORARY = re.compile(r"\.tmp\w{6}$")


@dataclass(frozen=True)
class Point:
    syscall: str
    # From the directory that is watched. `#` stands for a random part: the third temporary file is `.tmp#3`.
    file: str
    number: int
    # The path by which strace knows the syscall, and how many files of any kind were opened before.
    path: str = field(compare=False)
    opens_before: int = field(compare=False)
    # It failed by itself, or opened for reading. A kill there leaves what a kill at the next point leaves.
    changes_nothing: bool = field(compare=False)

    def __str__(self):
        return f"{self.syscall} {self.number} of {self.file}"


def locate(syscalls, directory):
    """Each syscall that touches the directory, with its point."""
    numbers, temporaries, opens = Counter(), {}, 0
    for call in syscalls:
        if inside := [path for path in call.paths if f"{path}/".startswith(f"{directory}/")]:
            file = NODE_ID.sub("#", os.path.relpath(inside[0], directory))
            if TEMPORARY.search(file):
                file = TEMPORARY.sub(f".tmp#{temporaries.setdefault(file, len(temporaries) + 1)}", file)
            numbers[call.name, file] += 1
            path = os.path.relpath(call.paths[0], directory)
            changes_nothing = call.result is None or (call.name in OPENS and "O_RDONLY" in call.arguments)
            yield call, Point(call.name, file, numbers[call.name, file], path, opens, changes_nothing)
        opens += call.name in OPENS


def survey(process, directory, is_over):
    """Lets a held process run, and lists its points."""
    with Strace(process, FILE_SYSCALLS) as trace:
        release(process)
        until("the work is done", is_over)
    return [point for _, point in locate(trace.syscalls, directory)]


def inject(process, directory, point, fault, is_over):
    """Lets a held process run into the fault. True only if the trace shows that it struck at that very point."""

    def points(syscalls):
        return {found: call for call, found in locate(syscalls, directory)}

    def created(syscalls):
        return next((call for found, call in points(syscalls).items() if found.file == point.file), None)

    when, paths = 1, [os.path.normpath(directory / point.path)]
    if "#" not in point.file:
        before = _advance(process, {point.syscall}, paths, lambda calls: len(calls) >= point.number - 1, is_over)
    elif point.syscall in OPENS:
        before, paths = _advance(process, OPENS, [], lambda calls: len(calls) >= point.opens_before, is_over), []
    else:
        before = _advance(process, OPENS, [], created, is_over)
        when, paths = point.number, before and created(before).paths
    if before is None:
        return False

    with Strace(process, {point.syscall}, f"{point.syscall}:{fault}:when={when}", paths) as trace:
        release(process)
        until("the fault strikes", lambda: is_over() or any(call.is_injected for call in trace.read()))
        if fault == KILL and trace.count_begun() >= when:
            trace.until_ended()
    struck = points(before + trace.syscalls).get(point)
    return bool(struck) and (struck.is_injected if fault == ERROR else struck.outcome == "?" and _was_killed(process))


def _was_killed(process):
    return until("the process dies", process.poll) == -9


def _advance(process, syscalls, paths, is_there, is_over):
    """Runs to the syscall after which `is_there` holds, and returns those so far; or None if the work ends first."""
    if is_there([]):
        return []
    with Strace(process, syscalls, f"{listed(syscalls)}:signal=STOP", paths) as trace:
        while not is_there(trace.syscalls):
            trace.notices.clear()
            release(process)
            until("the next step", lambda: _has_stopped(trace) or is_over())
            if not _has_stopped(trace):
                return None
    until_held(process)
    return trace.syscalls


def _has_stopped(trace):
    trace.read()
    signalled = set()
    for thread, notice in trace.notices:
        if notice.startswith("--- SIGSTOP"):
            signalled.add(thread)
        elif notice.startswith("--- stopped") and thread in signalled:
            return True
    return False
