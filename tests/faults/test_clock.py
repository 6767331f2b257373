"""The system's clock steps, and the monotonic one does not. docs/guides/runbook.md says what the node does then."""

import time
from datetime import datetime
from pathlib import Path

import pytest

from calls import Load

HOUR = 3600
DAY = 24 * HOUR
JUMPED = "the system's clock has jumped"
STANDS_STILL = "its own stands still"
# The node follows a step of up to ten seconds.
SMALL_STEP = 5


@pytest.fixture
def set_clock(node):
    """Sets how far the node, and the commands beside it, see the clock ahead."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    assert library, "install Debian's package faketime"
    file = node.directory / "clock"
    node.environment |= {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(file),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }

    def set_clock(seconds):
        file.with_suffix(".new").write_text(f"{seconds:+}\n")
        file.with_suffix(".new").replace(file)

    set_clock(0)
    return set_clock


def time_of(entry):
    return datetime.fromisoformat(entry["time"]).timestamp()


def assert_dated(judge, ahead):
    """A call is dated by the true clock plus this, give or take a second."""
    before = time.time()
    dated = time_of(judge.caller.succeed().receipt) - ahead
    assert before - 1 <= dated <= time.time() + 1


def rule_with_order(judge):
    judge.rule()
    times = [time_of(entry) for entry in judge.log]
    assert times == sorted(times)


def step_under_load(judge, set_clock, seconds):
    with Load(judge.caller) as load:
        load.until_answered(10)
        set_clock(seconds)
        load.until_answered(20)
    assert all(call.has_succeeded for call in load.ended)


@pytest.mark.parametrize("seconds", [pytest.param(-HOUR, marks=pytest.mark.soak), 400 * DAY], ids=["back", "forward"])
def test_a_running_node_keeps_its_own_time_through_a_jump_and_logs_that(node, judge, set_clock, seconds):
    node.start()
    step_under_load(judge, set_clock, seconds)
    assert JUMPED in node.log()
    assert_dated(judge, ahead=0)
    rule_with_order(judge)
    step_under_load(judge, set_clock, 0)
    node.restart()
    assert_dated(judge, ahead=0)
    rule_with_order(judge)


def test_a_small_step_is_followed_and_time_still_never_goes_back(node, judge, set_clock):
    node.start()
    step_under_load(judge, set_clock, SMALL_STEP)
    assert_dated(judge, ahead=SMALL_STEP)
    step_under_load(judge, set_clock, 0)
    assert JUMPED not in node.log()
    rule_with_order(judge)


def test_a_node_that_starts_behind_holds_its_time_still(node, judge, set_clock):
    node.start()
    with Load(judge.caller) as load:
        load.until_answered(10)
        node.kill()
    killed = time.time()
    set_clock(-DAY)
    node.start()
    assert STANDS_STILL in node.log()
    for _ in range(2):
        # Each commit moves it on by a millisecond.
        assert time_of(judge.caller.succeed().receipt) < killed + 0.5
        rule_with_order(judge)
    set_clock(0)
    node.restart()
    assert_dated(judge, ahead=0)
    rule_with_order(judge)


@pytest.mark.soak
def test_a_node_that_starts_ahead_dates_calls_so_for_good(node, judge, set_clock):
    node.start()
    step_under_load(judge, set_clock, DAY)
    node.restart()
    assert_dated(judge, ahead=DAY)
    rule_with_order(judge)
    ahead = time_of(judge.log[-1])
    set_clock(0)
    node.restart()
    assert STANDS_STILL in node.log()
    assert time_of(judge.caller.succeed().receipt) >= ahead
    rule_with_order(judge)
