"""A kill keeps the page cache, and a power cut does not."""

import time

import pytest

from calls import Load
from disk import DATA_BYTES, TRACED, Disk
from processes import release
from strace import SYNCS, Strace, listed
from waiting import until

SLOW_DISK = f"{listed(SYNCS)}:delay_enter=3ms"
LYING_DISK = f"{listed(SYNCS)}:retval=0"


def lose_power(node, run, inject=SLOW_DISK, tear=None):
    """Starts the node, and cuts the power when `run` has killed it."""
    disk = Disk(node.data)
    with Strace(node.launch(held=True), TRACED, inject, data_bytes=DATA_BYTES) as trace:
        release(node.process)
        run(trace)
        trace.until_ended()
    disk.follow(trace.syscalls)
    return disk.cut_power(tear)


@pytest.mark.parametrize("is_torn", [False, pytest.param(True, marks=pytest.mark.soak)], ids=["synced", "torn"])
def test_a_power_cut_under_load_loses_nothing(node, judge, is_torn, share, chance, counts):
    def run(_):
        node.until_serving()
        with Load(judge.caller) as load:
            load.until_answered(10)
            time.sleep(chance.uniform(0, 0.3))
            node.kill()

    while counts["that dropped writes"] < share(1, 15):
        assert counts["power cuts"] < 100, "the cuts meet no write that is not synced"
        cut = lose_power(node, run, tear=chance if is_torn else None)
        counts.update({"power cuts": 1, "that dropped writes": bool(cut), "of votes": "consensus.wal" in cut})
        node.start()
        judge.rule()
        node.kill()
    counts.update(judge.counts())


@pytest.mark.soak
@pytest.mark.parametrize("is_torn", [False, True], ids=["synced", "torn"])
def test_a_power_cut_during_recovery_loses_nothing(node, judge, is_torn, chance, counts):
    def run(trace):
        syncs = chance.randint(1, 25)
        until(
            "recovery is under way", lambda: sum(call.name in SYNCS for call in trace.read()) >= syncs or node.banner()
        )
        node.kill()

    for _ in range(10):
        node.start()
        with Load(judge.caller) as load:
            load.until_answered(20)
            node.kill()
        cut = lose_power(node, run, tear=chance if is_torn else None)
        counts.update({"power cuts": 1, "that dropped writes": bool(cut)})
    node.start()
    judge.rule()
    counts.update(judge.counts())


def test_the_simulated_cut_does_lose_calls_whose_syncs_were_skipped(node, judge):
    def run(_):
        node.until_serving()
        judge.caller.succeed()
        node.kill()

    assert lose_power(node, run, LYING_DISK)
    with pytest.raises(AssertionError, match="lost: |the node exits"):
        node.start()
        judge.rule()
