"""Clients that hold connections, and send or read next to nothing."""

import resource

import pytest

from messages import CHECK, WILD, request, tool_call
from sizes import KIB, MIB, compact, padded
from waiting import until
from wire import OVER_LIMIT, answered, reply_on, send

HALF_A_HEAD = b"GET /pubkey HTTP/1.1\r\nHost: localhost\r\n"
BLOCK_NUMBER = compact(request("tenzro_blockNumber"))
needs_files = pytest.mark.skipif(
    resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 18_432, reason="the limit on open files is under 18,432"
)


def hold_bodies(client, count):
    """Each lacks only its last byte."""
    return client.begin_many(count, client.text("/", padded(BLOCK_NUMBER, 4 * MIB))[:-1])


def assert_are_shed(connections):
    for reply in map(reply_on, connections):
        assert reply and reply.code == OVER_LIMIT and reply.says("too many large requests"), reply


def test_thousands_of_half_sent_heads_keep_nobody_out_and_can_still_be_finished(stranger, new_stranger, judge, share):
    slow = stranger.begin_many(share(1000, 8000), HALF_A_HEAD + b"Filler: " + b"x" * 30 * KIB)
    judge.caller.succeed()
    assert new_stranger().ask("/pubkey").status == 200
    assert not answered(slow)
    send(slow[0], b"\r\n\r\n")
    assert reply_on(slow[0]).status == 200


def test_thousands_of_dribbled_bodies_keep_nobody_out_not_even_their_own_sender(stranger, greedy, judge, share):
    slow = [
        connection
        for client, path in [(stranger, "/"), (stranger, "/mcp"), (stranger, "/oauth/token"), (greedy, WILD)]
        for connection in client.begin_many(share(250, 1500), client.head(path, 16 * KIB))
    ]
    for _ in range(3):
        for connection in slow:
            send(connection, b" ")
        judge.caller.succeed()
    assert stranger.ask("/", BLOCK_NUMBER).has_succeeded
    assert greedy.ask(WILD, tool_call("ok")).has_succeeded
    assert not answered(slow)


def test_an_address_holds_at_most_16_mib_of_bodies_and_small_requests_go_on(stranger, new_stranger):
    held = hold_bodies(stranger, 4)
    large = padded(BLOCK_NUMBER, MIB)
    until("its share is full", lambda: stranger.ask("/", large).code == OVER_LIMIT or answered(held))
    assert_are_shed(answered(held) or hold_bodies(stranger, 1))
    assert stranger.ask("/", padded(BLOCK_NUMBER, 8 * KIB)).has_succeeded
    assert new_stranger().ask("/", large).has_succeeded
    stranger.close()
    until("its share is free again", lambda: stranger.ask("/", large).has_succeeded)


def test_all_strangers_hold_at_most_64_mib_of_bodies_and_agents_have_their_own_room(new_stranger, greedy):
    held = [connection for _ in range(12) for connection in hold_bodies(new_stranger(), 2)]
    until("all but sixteen are refused", lambda: len(answered(held)) >= len(held) - 16)
    assert_are_shed(answered(held))
    assert len(answered(held)) < len(held)
    assert greedy.ask("/", padded(BLOCK_NUMBER, 4 * MIB)).has_succeeded


def test_readers_that_never_read_keep_nobody_out(stranger, new_stranger, share):
    deaf = stranger.begin_many(share(100, 2000), stranger.text("/", request("rpc.discover")) * 4, is_narrow=True)
    until("each has a reply waiting", lambda: len(answered(deaf)) == len(deaf))
    assert new_stranger().ask("/", BLOCK_NUMBER).has_succeeded


@pytest.mark.soak
def test_large_replies_that_a_stranger_never_reads_do_not_pile_up(node, stranger):
    batch = stranger.text("/", [request("rpc.discover")] * 32)
    for _ in range(20):
        deaf = stranger.begin_many(100, batch, is_narrow=True)
        until("each has a reply waiting", lambda deaf=deaf: len(answered(deaf)) == len(deaf))
        if node.is_bloated():
            break


@needs_files
@pytest.mark.usefixtures("restarted")
def test_two_addresses_that_fill_the_connections_lose_their_oldest_and_shut_nobody_out(new_stranger, greedy):
    early, crowd = greedy.connect(), [new_stranger(), new_stranger()]
    slow = [connection for client in crowd for connection in client.begin_many(8300, HALF_A_HEAD)]
    until("the oldest are closed", lambda: slow[0] in answered(slow))
    for client in [new_stranger(), *crowd]:
        assert client.ask("/health").status == 200
        assert client.ask("/mcp", tool_call("verify_evidence", CHECK)).has_succeeded
    send(early, greedy.text(WILD, tool_call("ok")))
    assert reply_on(early).has_succeeded


def test_the_log_is_intact(assert_intact):
    assert_intact()
