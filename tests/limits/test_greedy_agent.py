"""One agent takes all that it can, and another's calls all succeed."""

import pytest

from flood import Flood
from messages import REPORT, WILD, request, tool_call
from sizes import KIB, MIB, compact, padded
from waiting import until
from wire import OVER_LIMIT, answered, reply_on

OK = compact(tool_call("ok"))
HANG = tool_call("hang")


def hang(node, client, count):
    before, calls = node.hanging_calls(), client.begin_many(count, client.text(WILD, HANG))
    until("they have reached the server", lambda: node.hanging_calls() + len(answered(calls)) >= before + count)
    return calls


def hang_up(*clients):
    """Returns once the node has noticed."""
    for client in clients:
        client.close()
    for client in clients:
        until("its calls are taken again", lambda client=client: client.ask(WILD, OK).has_succeeded)


def test_an_agent_holds_at_most_64_mib_of_bodies(greedy, accomplice):
    held = greedy.begin_many(8, greedy.text(WILD, padded(OK, 16 * MIB))[:-1])
    until("all but four are refused", lambda: len(answered(held)) >= 4)
    refusals = [reply_on(connection) for connection in answered(held)]
    assert [(reply.status, reply.code) for reply in refusals] == [(503, OVER_LIMIT)] * 4
    assert greedy.ask(WILD, OK).has_succeeded
    assert accomplice.ask(WILD, padded(OK, MIB)).has_succeeded


@pytest.mark.soak
def test_huge_arguments_hold_up_no_other_agent(greedy, judge):
    with Flood(greedy, greedy.text(WILD, tool_call("ok", {"text": "x" * 15 * MIB})), 4) as flood:
        flood.beside(judge.caller.succeed, waves=2)
    assert set(flood.replies) == {(200, None)}


def test_a_flood_of_reports_holds_up_no_other_agent(greedy, judge, share):
    with Flood(greedy, greedy.text("/", request("tenzro_recordAuditEntry", REPORT)), share(100, 2500)) as flood:
        flood.beside(judge.caller.succeed, waves=2)
    assert (200, None) in flood.replies and set(flood.replies) <= {(200, None), (200, OVER_LIMIT)}


def test_an_agent_has_at_most_768_calls_in_flight(node, greedy, judge):
    calls = hang(node, greedy, 768)
    refusal = greedy.ask(WILD, OK)
    assert (refusal.status, refusal.code) == (503, OVER_LIMIT) and refusal.says("its share of calls")
    judge.caller.succeed()
    assert not answered(calls)
    hang_up(greedy)


@pytest.mark.soak
@pytest.mark.usefixtures("restarted")
def test_two_agents_together_leave_room_for_anothers_calls(node, greedy, accomplice, judge):
    calls = hang(node, greedy, 768) + hang(node, accomplice, 640)
    refusal = accomplice.ask(WILD, OK)
    assert (refusal.status, refusal.code) == (503, OVER_LIMIT) and refusal.says("its share of calls")
    judge.caller.succeed()
    assert not answered(calls)
    hang_up(greedy, accomplice)


@pytest.mark.usefixtures("restarted")
def test_large_results_that_are_all_asked_for_at_once_do_not_pile_up(greedy):
    calls = greedy.begin_many(200, greedy.text(WILD, tool_call("large", {"bytes": 8 * MIB})), is_narrow=True)
    until("each is answered", lambda: len(answered(calls)) == len(calls), 300)


@pytest.mark.usefixtures("restarted")
def test_large_notifications_that_an_agent_never_reads_do_not_pile_up(node, greedy):
    chatter = tool_call("notify", {"count": 60, "bytes": 250 * KIB}, _meta={"progressToken": 1})
    calls = greedy.begin_many(120, greedy.text(WILD, chatter), is_narrow=True)
    until("each is answered", lambda: len(answered(calls)) == len(calls) or node.is_bloated(), 300)


@pytest.mark.usefixtures("restarted")
def test_pages_of_records_that_are_all_asked_for_at_once_do_not_pile_up(node, greedy):
    for _ in range(32):
        assert greedy.ask("/", [request("tenzro_recordAuditEntry", REPORT)] * 32).has_succeeded
    pages = [request("tenzro_getToolCallRecords", {"agent_did": node.greedy.did, "limit": 1000})] * 16
    calls = greedy.begin_many(100, greedy.text("/", pages), is_narrow=True)
    until("each is answered", lambda: len(answered(calls)) == len(calls) or node.is_bloated(), 300)


@pytest.mark.soak
@pytest.mark.parametrize("params", [{"_meta": {"progressToken": 1}}, {"task": {}}], ids=["streams", "tasks"])
@pytest.mark.usefixtures("restarted")
def test_large_calls_that_hang_after_their_reply_has_begun_do_not_pile_up(node, greedy, params):
    text = greedy.text(WILD, tool_call("hang", {"text": "x" * 4 * MIB}, **params), {"Mcp-Session-Id": "s"})
    for count in range(1, 300):
        call = greedy.begin(text)
        until("it is answered", lambda call=call: answered([call]))
        if call.recv(KIB).startswith(b"HTTP/1.1 503") or node.is_bloated():
            break
        until("it has reached the server", lambda count=count: node.hanging_calls() >= count)


@pytest.mark.soak
@pytest.mark.usefixtures("restarted")
def test_large_results_that_an_agent_never_reads_do_not_pile_up(node, greedy):
    for _ in range(300):
        call = greedy.begin(greedy.text(WILD, tool_call("large", {"bytes": 4 * MIB})), is_narrow=True)
        until("it is answered", lambda call=call: answered([call]))
        if node.is_bloated():
            break


def test_the_log_is_intact(assert_intact):
    assert_intact()
