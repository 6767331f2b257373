"""SIGKILL at random moments."""

import time

from calls import Load
from waiting import until

KILLS_BETWEEN_RULINGS = 50


def kill_while_starting(node, chance, start_seconds):
    """Returns when it struck. Most of a start passes before the lock is taken, and recovery comes after."""
    lock = node.data / "lock"
    before = lock.stat().st_mtime_ns
    node.launch()
    until("the node takes its directory", lambda: lock.stat().st_mtime_ns != before or node.has_ended())
    time.sleep(chance.uniform(0, start_seconds))
    assert not node.has_ended(), node.log_tail()
    node.kill()
    return "just after a start" if node.banner() else "during start-up and recovery"


def kill_under_load(node, caller, chance):
    with Load(caller) as load:
        # Now and then the kill meets the first calls, and the commit of what the last run left.
        load.until_answered(chance.choice([0, 1, 20, 40]))
        time.sleep(chance.uniform(0, 0.3))
        assert not node.has_ended(), node.log_tail()
        node.kill()


def test_kills_at_random_moments_lose_and_double_nothing(node, judge, share, chance, counts):
    start_seconds, kills = 0, share(8, 200)
    for kill in range(1, kills + 1):
        if kill % 4 == 3:
            counts[f"kills {kill_while_starting(node, chance, start_seconds)}"] += 1
            continue
        began = time.monotonic()
        node.start()
        start_seconds = time.monotonic() - began
        if kill % KILLS_BETWEEN_RULINGS == 0:
            judge.rule()
        kill_under_load(node, judge.caller, chance)
        counts["kills under load"] += 1
    node.start()
    judge.rule()
    counts.update(judge.counts())
    assert counts["calls interrupted"], "no kill met a call in flight"
    assert "panicked at" not in node.log()
