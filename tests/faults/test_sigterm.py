"""SIGTERM drains calls, records the rest, and leaves no process behind."""

import os
import signal

import pytest

from calls import Load
from judge import Judge
from node import Node
from processes import running_in
from strace import Strace
from waiting import PATIENCE_SECONDS, in_background, until

# Slowed down like this, one reading of the long log takes a minute: far more than the ten seconds of a drain.
READ_DELAY = "200ms"
LONG_LOG_CALLS = 2500


@pytest.fixture
def descendants(node):
    """Gives the node an upstream that, like its child, has to be killed. Returns a function that lists them."""
    node.serve("--stubborn")

    def living():
        return running_in(node.directory, "--stubborn")

    yield living
    for pid in living():
        os.kill(pid, signal.SIGKILL)


def start_calls(node, caller, gate):
    """Calls that have reached the tool, and end when the file exists."""
    calls = [in_background(lambda: caller.call(gate=gate)) for _ in range(4)]

    def have_arrived():
        ids = {call.id for call in caller.calls if call.arguments.get("gate") == gate}
        return len(ids.intersection(node.seen())) == len(calls)

    until("the tool has the calls", have_arrived)
    return calls


def test_sigterm_under_load_drains_slow_calls_interrupts_endless_ones_and_leaves_no_process(node, judge, descendants):
    node.start()
    with Load(judge.caller) as load:
        load.until_answered(20)
        slow, endless = start_calls(node, judge.caller, "gate"), start_calls(node, judge.caller, "never")
        assert len(descendants()) >= 2
        node.process.terminate()
        until("the node stops listening", lambda: node.health() is None)
        (node.directory / "gate").touch()
        assert node.process.wait(PATIENCE_SECONDS) == 0
    until("no child or grandchild is left", lambda: not descendants())
    assert all(call.result().has_succeeded for call in slow)
    # The receipts show that the node recorded them before it ended, and left nothing to recovery.
    assert [call.result().receipt["completion"] for call in endless] == ["interrupted"] * len(endless)
    node.serve()
    node.start()
    judge.rule()
    assert judge.counts()["calls interrupted"] == len(endless)


@pytest.mark.soak
def test_sigterm_at_random_moments_cuts_no_quick_call_short(node, judge, descendants, chance, counts):
    for _ in range(15):
        node.start()
        with Load(judge.caller) as load:
            load.until_answered(chance.randrange(100))
            assert node.terminate() == 0
        until("no child or grandchild is left", lambda: not descendants())
        counts["stops"] += 1
    node.serve()
    node.start()
    judge.rule()
    counts.update(judge.counts())
    assert not counts["calls interrupted"]


def check(node):
    return in_background(node.forensics, "forensics/verify")


def package(node):
    return in_background(node.forensics, "forensics/export", {"purpose": "a test"})


def pack(node):
    return in_background(node.command(*node.export_arguments(node.directory / "out.json")).wait)


def tables_of_entries(node, calls):
    signatures = [bytes.fromhex(call.receipt["signature"]["ed25519"]) for call in calls[:: len(calls) // 10]]
    tables = {table: table.read_bytes() for table in node.data.glob("db/*.sst")}
    return [table for table, content in tables.items() if any(signature in content for signature in signatures)]


def stop_while_reading(node, reader, tables):
    """What the reader got from a node that was told to stop, and that did so before it had read all of the log."""
    with Strace(node.process, {"pread64"}, f"pread64:delay_enter={READ_DELAY}", tables) as trace:
        work = reader(node)
        until("the log is being read", lambda: len(trace.read()) > 3)
        assert not work.done()
        assert node.terminate() == 0, node.log_tail()
    assert sum(call.result or 0 for call in trace.syscalls) < 0.75 * sum(table.stat().st_size for table in tables)
    return work.result()


@pytest.mark.soak
def test_sigterm_does_not_wait_for_a_long_check_or_export(tmp_path, quiet_template, counts):
    with Node(tmp_path).copy(quiet_template) as node:
        judge, results = Judge(node.start()), {}
        with Load(judge.caller) as load:
            load.until_answered(LONG_LOG_CALLS)
        assert node.terminate() == 0
        for reader in [check, package, pack]:
            # A start moves the entries into tables, of which no cache holds anything yet.
            results[reader] = stop_while_reading(node.start(), reader, tables_of_entries(node, judge.caller.calls))
            counts["stops"] += 1
        assert results[check][0] != 200 and results[package][0] != 201 and results[pack] == 2, results
        assert not [*node.data.glob("packages/*/*"), *node.directory.glob("out.json")]
        assert "panicked at" not in node.log()
        node.start()
        judge.rule()
