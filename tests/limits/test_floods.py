"""Floods without credentials, on every route that is open."""

import socket
from itertools import pairwise

import pytest

from flood import Flood
from messages import CHECK, letter, request, tool_call
from waiting import until
from wire import OVER_LIMIT, Client, answered, reply_on

# The path, the body, and the status and error code of the usual reply.
FLOODS = {
    "rpc": ("/", request("tenzro_getNodeInfo"), (200, None)),
    "rpc checks": ("/", request("tenzro_verifyEvidence", CHECK | {"proof": True}), (200, None)),
    "rpc junk": ("/", request("tenzro_submitTransaction", {"transaction": "00"}), (200, -32602)),
    "mcp": ("/mcp", tool_call("verify_evidence", CHECK), (200, None)),
    "mcp without a token": ("/mcp/mock", tool_call("work"), (401, -32001)),
    "a2a": ("/a2a", letter(), (200, None)),
    "oauth": ("/oauth/token", b"grant_type=client_credentials&client_id=a&client_secret=b", (401, None)),
    "console challenge": ("/console/api/challenge", None, (200, None)),
    "console sign-in": ("/console/api/session", {"link": "tzl_none"}, (403, -32001)),
    "pubkeys": ("/pubkeys", None, (200, None)),
    "metrics": ("/metrics", None, (200, None)),
    "health": ("/health", None, (200, None)),
}
QUICK = ["rpc", "mcp", "a2a", "oauth", "console challenge", "pubkeys", "metrics"]
SHED = {(status, OVER_LIMIT) for status in (200, 429, 503)}
# Anyone may ask for it, and the request stays under way while the node waits for the agent.
SLOW_CARD = "/a2a/mute/.well-known/agent-card.json"


@pytest.fixture(scope="module")
def node_options():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        yield ["--a2a", f"mute=http://127.0.0.1:{mute.getsockname()[1]}"]


def without_chain_options(arguments):
    """The chain is made already."""
    values = dict(pairwise(arguments))
    return [word for option in ["--listen", "--a2a"] for word in (option, values[option])]


def assert_are_shed(connections, count):
    """The refusals come while the others still wait."""
    until("the surplus is refused", lambda: len(answered(connections)) >= count)
    replies = [reply_on(connection) for connection in answered(connections)]
    assert len(replies) == count
    assert all(reply.status == 503 and reply.says("too many requests are under way") for reply in replies), replies[0]


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.soak) for name in FLOODS]
)
def test_calls_are_recorded_and_other_strangers_served_during_a_flood(name, stranger, new_stranger, judge, share):
    path, body, usual = FLOODS[name]
    other = new_stranger()

    def go_on():
        judge.caller.succeed()
        assert other.ask("/", request("tenzro_blockNumber")).has_succeeded

    with Flood(stranger, stranger.text(path, body), share(100, 300)) as flood:
        flood.beside(go_on, waves=share(1, 10))
    assert usual in flood.replies and set(flood.replies) <= {usual, *SHED}, flood.replies


@pytest.mark.usefixtures("restarted")
def test_an_address_has_at_most_256_requests_under_way(stranger, new_stranger):
    assert_are_shed(stranger.begin_many(300, stranger.head(SLOW_CARD)), 300 - 256)
    assert stranger.ask("/pubkey").status == 503
    assert new_stranger().ask("/pubkey").status == 200


@pytest.mark.usefixtures("restarted")
def test_a_crowd_of_addresses_leaves_room_for_another_strangers_check(new_stranger):
    for allowed in [256, 256, 256, 128, 64]:
        greedy = new_stranger()
        assert_are_shed(greedy.begin_many(260, greedy.head(SLOW_CARD)), 260 - allowed)
    late = new_stranger()
    assert late.ask("/mcp", tool_call("verify_evidence", CHECK)).has_succeeded
    assert late.ask("/health").status == 200
    assert late.ask("/metrics").says('tenzro_requests_shed_total{limit="requests"}')


def test_two_floods_of_checks_keep_nobody_else_from_one(new_stranger):
    checks = [request("tenzro_verifyEvidence", {"items": CHECK["items"] * 16, "proof": True})]
    first, second, other = new_stranger(), new_stranger(), new_stranger()

    def check():
        assert other.ask("/mcp", tool_call("verify_evidence", CHECK)).has_succeeded

    with Flood(first, first.text("/", checks), 200) as flood, Flood(second, second.text("/", checks), 200):
        flood.beside(check, waves=5)


def test_clients_behind_a_trusted_proxy_have_shares_of_their_own(node, new_stranger):
    settings = node.directory / "proxied.toml"
    settings.write_text('trusted_proxies = ["127.9.0.0/16"]')
    arguments, node.arguments = node.arguments, ["--config", str(settings), *without_chain_options(node.arguments)]
    node.restart()
    node.arguments = arguments
    with Client(node, "127.9.0.1") as proxy:
        for client, is_believed in [(proxy, True), (new_stranger(), False)]:
            head = client.head(SLOW_CARD, headers={"X-Forwarded-For": "192.0.2.9, 192.0.2.1"})
            assert_are_shed(client.begin_many(257, head), 1)
            assert client.ask("/pubkey", headers={"X-Forwarded-For": "192.0.2.2, 192.0.2.1"}).status == 503
            assert (client.ask("/pubkey", headers={"X-Forwarded-For": "192.0.2.2"}).status == 200) == is_believed


@pytest.mark.soak
@pytest.mark.usefixtures("restarted")
def test_an_agent_has_at_most_2048_requests_under_way(greedy):
    assert_are_shed(greedy.begin_many(2100, greedy.head(SLOW_CARD)), 2100 - 2048)


def test_the_log_is_intact(assert_intact):
    assert_intact()
