"""JSON that is small as text, and deep or wide as a tree."""

import pytest

from messages import CHECK, REPORT, WILD, letter, request, tool_call
from sizes import KIB, MIB, nested, repeated, spliced
from wire import reply_on

# The sender, the path, a body with a place for the shape, and the room that the route gives it.
PLACES = {
    "rpc": ("stranger", "/", "@", 4 * MIB),
    "rpc id": ("stranger", "/", request("tenzro_blockNumber", id="@"), 4 * MIB),
    "rpc params": ("stranger", "/", request("tenzro_getState", "@"), 4 * MIB),
    "rpc items": ("stranger", "/", request("tenzro_verifyEvidence", {"items": "@"}), 4 * MIB),
    "rpc item": (
        "stranger",
        "/",
        request("tenzro_verifyEvidence", {"items": [{"audit": {"entry": {"x": "@"}}}]}),
        4 * MIB,
    ),
    "rpc report": ("greedy", "/", request("tenzro_recordAuditEntry", REPORT | {"action": "@"}), 4 * MIB),
    "open tool": ("stranger", "/mcp", tool_call("verify_evidence", {"items": "@"}), MIB),
    "open skill": ("stranger", "/a2a", letter(parts="@"), MIB),
    "console": ("stranger", "/console/api/session", {"link": "@"}, 4 * MIB),
    "export": ("tenant", "/v1/forensics/export", {"purpose": "@"}, 64 * KIB),
    "pack": ("tenant", "/v1/evidence/pack", {"agent_did": "@"}, 2 * MIB),
    "search": ("greedy", "/mcp/compact", tool_call("search", {"query": "@"}), 16 * MIB),
    "recorded tool": ("greedy", "/mcp", tool_call("verify_evidence", {"items": "@"}), 16 * MIB),
    "recorded skill": ("greedy", "/a2a", letter(parts="@"), 16 * MIB),
}


@pytest.fixture
def place(request, name):
    sender, *rest = PLACES[name]
    return request.getfixturevalue(sender), *rest


def assert_is_refused_briefly(reply):
    assert reply, "the node hangs up"
    assert not reply.has_succeeded and reply.status != 500, reply
    assert 0 < len(reply.body) < 4 * KIB, reply


def test_arguments_have_at_most_128_levels(greedy):
    call = tool_call("ok", {"deep": "@"})
    assert greedy.ask(WILD, spliced(call, nested(127))).has_succeeded
    assert greedy.ask(WILD, spliced(call, nested(128))).refuses("128 levels")


def test_an_a2a_message_has_at_most_128_levels(greedy):
    message = letter(metadata={"deep": "@"})
    assert greedy.ask("/a2a", spliced(message, nested(125))).has_succeeded
    assert greedy.ask("/a2a", spliced(message, nested(126))).refuses("128 levels")


def test_an_object_of_the_protocol_has_at_most_4096_members(greedy):
    def ping(count):
        return greedy.ask(WILD, request("ping", {f"m{number}": 0 for number in range(count)}))

    assert ping(4096).has_succeeded
    assert ping(4097).refuses("4096")


@pytest.mark.parametrize("name", PLACES)
def test_nesting_by_the_ten_thousand_is_refused(place):
    client, path, body, room = place
    reply = client.ask(path, spliced(body, nested(min(room // 2 - KIB, 200_000))))
    assert not reply.has_succeeded and reply.status != 500 and reply.body, reply


@pytest.mark.soak
@pytest.mark.parametrize("path", ["/mcp", WILD])
def test_nesting_in_what_is_only_passed_on_does_no_harm(greedy, path):
    capabilities = {"protocolVersion": "2025-11-25", "capabilities": {"experimental": "@"}}
    for body in [request("initialize", capabilities), tool_call("verify_evidence", CHECK, _meta={"deep": "@"})]:
        assert greedy.ask(path, spliced(body, nested(200_000))).status < 500


@pytest.mark.soak
@pytest.mark.parametrize("item", [b"0", b"{}", b'{"":0}'])
@pytest.mark.parametrize("name", PLACES)
def test_bodies_full_of_tiny_items_are_refused_in_bounded_memory(place, item):
    client, path, body, room = place
    for connection in client.begin_many(3, client.text(path, spliced(body, repeated(item, room - KIB)))):
        connection.settimeout(300)
        assert_is_refused_briefly(reply_on(connection))


def test_the_log_is_intact(assert_intact):
    assert_intact()
