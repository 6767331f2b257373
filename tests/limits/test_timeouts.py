"""Connections that stand still are ended. All begin together, so that the module takes as long as the longest."""

import time
from pathlib import Path

import pytest

from messages import request
from waiting import PATIENCE_SECONDS, in_background, until
from wire import OVER_LIMIT, Client, answered, reply_on, send

pytestmark = pytest.mark.soak


def is_open_in(node, connection):
    """Asks the kernel, since a client that does not read cannot tell."""
    host, port = connection.getsockname()
    peer = f"{bytes(map(int, host.split('.')))[::-1].hex().upper()}:{port:04X}"
    rows = map(str.split, Path(f"/proc/{node.process.pid}/net/tcp").read_text().splitlines())
    return any(row[2] == peer and row[3] == "01" for row in rows)


def watch(connection, has_ended, drop=b""):
    """Gives the connection once it has ended, and a time that is no less than it lasted."""
    while not has_ended(connection):
        send(connection, drop)
        time.sleep(1)
    return connection, time.monotonic()


@pytest.fixture(scope="module")
def ended(node, addresses):
    def has_input(connection):
        return answered([connection])

    def is_closed(connection):
        return not is_open_in(node, connection)

    with Client(node, next(addresses)) as client:
        start = time.monotonic()
        large_replies = client.text("/", [request("rpc.discover")] * 32) * 4
        watches = {
            "silent": in_background(watch, client.connect(), has_input),
            "head": in_background(watch, client.begin(b"GET /pubkey HTTP/1.1\r\nFiller: "), has_input, b"x"),
            "idle": in_background(watch, client.begin(client.head("/pubkey")), is_closed),
            "deaf": in_background(watch, client.begin(large_replies, is_narrow=True), is_closed),
        } | {
            path: in_background(watch, client.begin(client.head(path, 1000)), has_input, b" ")
            for path in ["/", "/mcp", "/a2a", "/oauth/token", "/console/api/session", "/v1/evidence/pack"]
        }

        def wait(name, seconds):
            until("the node ends it", watches[name].done, seconds + PATIENCE_SECONDS)
            connection, end = watches[name].result()
            assert end - start >= seconds, "it was ended early"
            return connection

        yield wait


@pytest.mark.parametrize("path", ["/", "/mcp", "/a2a", "/oauth/token", "/console/api/session", "/v1/evidence/pack"])
def test_a_dribbled_body_is_refused_after_a_minute(ended, path):
    reply = reply_on(ended(path, 60))
    assert (reply.status, reply.code) == (200 if path == "/" else 408, OVER_LIMIT)
    assert reply.says("over a minute")


@pytest.mark.parametrize("name", ["silent", "head", "idle"])
def test_a_connection_without_a_whole_head_ends_after_100_seconds(ended, name):
    ended(name, 100)


def test_a_client_that_reads_nothing_is_dropped_after_120_seconds(ended):
    ended("deaf", 120)


def test_the_log_is_intact(assert_intact):
    assert_intact()
