"""The size of a request's head and body, on every route."""

import gzip

import pytest

from messages import CHECK, WILD, letter, request, tool_call
from sizes import KIB, MIB, compact, padded, spliced
from wire import reply_on, send

GET_ROUTES = [
    "/health",
    "/metrics",
    "/pubkey",
    "/pubkeys",
    "/console/api/challenge",
    "/.well-known/agent-card.json",
    "/.well-known/oauth-authorization-server",
]
OTHER_ROUTES = ["/", "/mcp", WILD, "/mcp/compact", "/a2a", "/oauth/token", "/v1/evidence/pack", "/v1/audit/verify"]
OPEN_CALL = compact(tool_call("verify_evidence", CHECK))
BLOCK_NUMBER = compact(request("tenzro_blockNumber"))
# The sender, the path, a body, its limit, and words that show that the route has read the body.
BODIES = [
    ("stranger", "/", BLOCK_NUMBER, 4 * MIB, '"result"'),
    ("greedy", "/", BLOCK_NUMBER, 4 * MIB, '"result"'),
    ("stranger", "/mcp", OPEN_CALL, MIB, "verified_on_chain"),
    ("stranger", "/mcp/", OPEN_CALL, MIB, "verified_on_chain"),
    ("greedy", "/mcp", OPEN_CALL, 16 * MIB, "verified_on_chain"),
    ("greedy", WILD, compact(tool_call("ok")), 16 * MIB, "tenzro/entry"),
    ("greedy", "/mcp/compact", compact(tool_call("search", {"query": "ok"})), 16 * MIB, "matches"),
    ("stranger", "/a2a", compact(letter()), MIB, "verified_on_chain"),
    ("greedy", "/a2a", compact(letter()), 16 * MIB, "verified_on_chain"),
    ("stranger", "/oauth/token", b"grant_type=password&rest=x", 16 * KIB, "unsupported_grant_type"),
    ("stranger", "/oauth/revoke", b"token=none&rest=x", 16 * KIB, ""),
    ("stranger", "/console/api/session", b'{"link":"tzl_none"}', 4 * MIB, '"code":-32001'),
    ("tenant", "/v1/forensics/export", b'{"purpose":"limits"}', 64 * KIB, "package_id"),
    ("tenant", "/v1/evidence/pack", b"{}", 2 * MIB, "agent_did"),
]
on_every_route = pytest.mark.parametrize(
    ("sender", "path", "body", "limit", "words"), [pytest.param(*row, id=f"{row[0]} {row[1]}") for row in BODIES]
)


@pytest.fixture
def client(request, sender):
    return request.getfixturevalue(sender)


def head_of(client, path, size):
    return client.head(path, headers={"Filler": "x" * (size - len(client.head(path, headers={"Filler": ""})))})


def is_too_large(reply):
    return reply and reply.status in (200, 400, 413) and any(map(reply.says, ["limit", "too big", "at most"]))


@pytest.mark.parametrize("path", GET_ROUTES + OTHER_ROUTES)
def test_a_head_has_at_most_32_kib(stranger, path):
    assert stranger.exchange(head_of(stranger, path, 32 * KIB - 1)).status == stranger.ask(path).status
    for size in [64 * KIB + 1, MIB]:
        assert stranger.exchange(head_of(stranger, path, size)).status == 431


def test_a_head_has_at_most_100_fields(stranger):
    usual = stranger.head("/pubkey").count(b"\r\n") - 2
    fields = [{f"Field-{number}": "x" for number in range(count - usual)} for count in (100, 101)]
    assert [stranger.ask("/pubkey", headers=headers).status for headers in fields] == [200, 431]


def test_a_path_counts_towards_the_head(stranger):
    assert stranger.ask("/pubkey?" + "x" * 31 * KIB).status == 200
    assert stranger.ask("/pubkey?" + "x" * MIB).status in (414, 431)


@on_every_route
def test_a_body_at_the_limit_is_read_and_one_byte_more_is_refused(client, path, body, limit, words):
    reply = client.ask(path, padded(body, limit))
    assert reply.says(words) and not is_too_large(reply), reply
    assert is_too_large(client.ask(path, padded(body, limit + 1)))


@on_every_route
def test_a_body_that_claims_a_terabyte_is_refused_before_its_end(client, path, body, limit, words):
    assert is_too_large(client.exchange(client.head(path, 1 << 40) + padded(body, 17 * MIB)))


@on_every_route
def test_chunks_without_end_are_refused(client, path, body, limit, words):
    connection = client.begin(client.head(path, "chunked"))
    send(connection, b"%x\r\n%s\r\n" % (MIB, padded(body, MIB)) * 17)
    assert is_too_large(reply_on(connection))


@pytest.mark.parametrize("path", GET_ROUTES)
def test_a_route_that_takes_no_body_does_not_wait_for_a_huge_one(stranger, path):
    assert stranger.exchange(stranger.head(path, headers={"Content-Length": 1 << 40}) + b" " * 5 * MIB).status < 500


def test_a_compressed_body_is_not_unpacked(stranger):
    assert not stranger.ask("/", gzip.compress(BLOCK_NUMBER), {"Content-Encoding": "gzip"}).has_succeeded


@pytest.mark.soak
def test_arguments_that_fill_a_request_reach_the_tool(greedy):
    call = tool_call("ok", {"text": "@"})
    text = b'"%s"' % (b"x" * (16 * MIB - len(compact(call)) + 1))
    assert greedy.ask(WILD, spliced(call, text)).has_succeeded


def test_the_log_is_intact(assert_intact):
    assert_intact()
