"""What a server behind the node sends."""

import json

import pytest

from messages import WILD, request, tool_call
from sizes import KIB, MIB
from waiting import until


@pytest.fixture
def listing(node, greedy):
    file = node.directory / "listing.json"

    def ask(shape):
        file.write_text(json.dumps(shape))
        return greedy.ask(WILD, request("tools/list"))

    yield ask
    file.unlink()


def notify(count, size):
    return tool_call("notify", {"count": count, "bytes": size}, _meta={"progressToken": 1})


def test_a_result_has_at_most_128_levels(greedy):
    assert greedy.ask(WILD, tool_call("deep", {"levels": 128})).has_succeeded
    assert greedy.ask(WILD, tool_call("deep", {"levels": 129})).refuses("128 levels")
    assert greedy.ask(WILD, tool_call("deep", {"levels": 200_000})).refuses("128 levels")


def test_a_notification_over_256_kib_is_dropped(greedy):
    under, over = (greedy.ask(WILD, notify(1, size)) for size in (255 * KIB, 256 * KIB))
    assert under.has_succeeded and under.says("notifications/progress")
    assert over.has_succeeded and not over.says("notifications/progress")


@pytest.mark.soak
def test_notifications_that_nobody_reads_do_not_pile_up(node, greedy):
    notified = node.directory / "notified"
    for _ in range(5):
        notified.unlink(missing_ok=True)
        greedy.begin(greedy.text(WILD, notify(1100, 255 * KIB)), is_narrow=True)
        until("the server has sent them all", lambda: notified.exists() or node.has_ended(), 300)


def test_a_list_has_at_most_10000_items(listing):
    assert len(listing({"tools": 10_000, "pages": 1}).result["tools"]) == 10_000
    assert listing({"tools": 10_001, "pages": 1}).refuses("10000")


@pytest.mark.soak
def test_a_list_has_at_most_1000_pages(listing):
    assert len(listing({"tools": 1000, "pages": 1000}).result["tools"]) == 1000
    assert listing({"tools": 1001, "pages": 1001}).refuses("1000")


@pytest.mark.soak
def test_a_list_has_at_most_64_mib(listing):
    assert len(listing({"tools": 63, "pages": 63, "description": MIB}).result["tools"]) == 63
    assert listing({"tools": 64, "pages": 64, "description": MIB}).refuses("64 MiB")


@pytest.mark.soak
def test_a_list_that_does_not_come_is_given_up(listing):
    assert listing(None).refuses("in time")


@pytest.mark.soak
def test_a_completion_that_does_not_come_is_given_up(greedy):
    params = {"ref": {"type": "ref/prompt", "name": "hang"}, "argument": {"name": "a", "value": ""}}
    assert greedy.ask(WILD, request("completion/complete", params)).refuses("in time")


@pytest.mark.soak
def test_a_reply_of_16_mib_is_passed_on(greedy):
    assert greedy.ask(WILD, tool_call("large", {"bytes": 16 * MIB})).has_succeeded


def test_a_reply_over_16_mib_fails_its_call_and_the_server_starts_again(greedy):
    assert greedy.ask(WILD, tool_call("large", {"bytes": 16 * MIB + 1})).refuses("16 MiB")
    until("the server is back", lambda: greedy.ask(WILD, tool_call("ok")).has_succeeded)


def test_the_log_is_intact(assert_intact):
    assert_intact()
