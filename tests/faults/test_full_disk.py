"""A disk that fills up, and has room again."""

import errno
import os
import subprocess
from pathlib import Path

import pytest

from calls import Load
from judge import Judge
from node import Node
from waiting import until

CAUSE = "No space left on device"
MOUNT = 'mount -t tmpfs -o size=24m tmpfs "$0" && echo mounted && exec cat'


@pytest.fixture
def small_disk(tmp_path):
    """A tmpfs that only one process has mounted, as it is seen through that process's root."""
    (mount := tmp_path / "disk").mkdir()
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", MOUNT, mount]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as holder:
        if (said := holder.stdout.readline().decode().strip()) != "mounted":
            pytest.skip(f"cannot mount a tmpfs in a namespace: {said}")
        yield Path(f"/proc/{holder.pid}/root{mount}")


@pytest.fixture
def node(tmp_path, small_disk, busy_template):
    with Node(tmp_path) as node:
        (small_disk / "data").mkdir()
        node.data.symlink_to(small_disk / "data")
        # No mount can cover a directory of another namespace.
        node.serve(sandbox=False)
        yield node.copy(busy_template)
        print(node.log_tail())


def fill(disk, room_bytes=0):
    ballast, usage = disk / "ballast", os.statvfs(disk)
    try:
        ballast.write_bytes(bytes(max(0, usage.f_bavail * usage.f_frsize - room_bytes)))
    except OSError as error:
        # The node may have taken the room meanwhile.
        assert error.errno == errno.ENOSPC
    return ballast


def assert_says_why(node):
    status, health = node.request("/health")
    if status is None:
        assert until("the node exits", node.process.poll) == 2
        assert CAUSE in node.log().rpartition("\nerror: ")[2].splitlines()[0], node.log_tail()
    else:
        assert status == 503 and CAUSE in health["problem"], health


def test_a_full_disk_under_load_brings_no_false_success_and_a_restart_with_room_mends_it(
    node, small_disk, share, chance, counts
):
    judge, unexplained = Judge(node), []
    node.start()
    for _ in range(share(1, 15)):
        with Load(judge.caller) as load:
            load.until_answered(10)
            ballast = fill(small_disk, chance.randrange(200_000))
            until("the node gives up", lambda: node.health() != 200)
        assert not judge.caller.call().has_succeeded
        try:
            assert_says_why(node)
        except AssertionError as error:
            unexplained.append(str(error))
        counts["full disks"] += 1
        counts["that ended the node"] += node.has_ended()
        ballast.unlink()
        judge.caller.call()
        node.restart()
        judge.rule()
    counts.update(judge.counts())
    assert not unexplained, "\n\n".join(unexplained)


def test_a_start_on_a_full_disk_says_so_and_harms_nothing(node, small_disk, share, chance, counts):
    judge = Judge(node)
    node.start()
    for room_bytes in [0, *(chance.randrange(300_000) for _ in range(share(0, 9)))]:
        with Load(judge.caller) as load:
            load.until_answered(20)
            node.kill()
        ballast = fill(small_disk, room_bytes)
        node.launch()
        until("the node ends or serves", lambda: node.has_ended() or node.health())
        if node.has_ended():
            assert_says_why(node)
        counts.update({"starts": 1, "refused": node.has_ended()})
        judge.caller.call()
        node.kill()
        ballast.unlink()
        node.start()
        judge.rule()


def test_an_export_to_a_full_disk_fails_and_leaves_nothing(tmp_path, small_disk, busy_template):
    with Node(tmp_path).copy(busy_template) as node:
        node.start()
        ballast = fill(small_disk, 4096)
        export = node.command(*node.export_arguments(small_disk / "pack.json"))
        assert CAUSE in export.communicate()[1] and export.returncode == 2
        assert list(small_disk.iterdir()) == [ballast]
        Judge(node).rule()


def test_an_agent_that_floods_the_log_runs_out_long_before_the_disk_does(node, small_disk):
    judge = Judge(node.start())
    did = node.json("agent", "create", "flooder", "--allow", "*")["agent_did"]
    token = node.json("agent", "token", did)["access_token"]
    report = {"kind": "telemetry", "action": "x" * 256, "input_hash": "00" * 32, "output_hash": "00" * 32}
    batch = [{"jsonrpc": "2.0", "id": id, "method": "tenzro_recordAuditEntry", "params": report} for id in range(32)]
    refusal = until("it is refused", lambda: node.request("/", batch, token)[1][-1].get("error"), 300)
    assert refusal["code"] == -32005 and "share of the node's disk" in refusal["message"], refusal
    usage = os.statvfs(small_disk)
    assert usage.f_bavail > usage.f_blocks / 2
    judge.caller.succeed()
