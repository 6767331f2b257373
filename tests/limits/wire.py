"""HTTP over bare sockets, so that a client can choose its address, stop half way, or never read."""

import http.client
import json
import select
import socket
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from sizes import compact
from waiting import PATIENCE_SECONDS

OVER_LIMIT = -32005
# Fewer than the listener's backlog, so that no connection waits for a repeated SYN.
CONNECTIONS_AT_ONCE = 100
# The socket module has it from Python 3.12. Without it, each bind searches all ports that are in use.
IP_BIND_ADDRESS_NO_PORT = 24


@dataclass(repr=False)
class Reply:
    status: int
    body: bytes

    def __repr__(self):
        return f"<{self.status} {self.body[:300]}>"

    @property
    def json(self):
        """Of a stream of events, the last; of a batch, the first. It is empty if the body is no JSON object."""
        text = self.body.rpartition(b"data: ")[2] if self.body.startswith((b"data: ", b":")) else self.body
        with suppress(ValueError, RecursionError):
            value = json.loads(text)
            value = value[0] if value and isinstance(value, list) else value
            return value if isinstance(value, dict) else {}
        return {}

    @property
    def result(self):
        assert "result" in self.json, self
        return self.json["result"]

    @property
    def has_succeeded(self):
        result = self.json.get("result")
        return result is not None and not (isinstance(result, dict) and result.get("isError"))

    @property
    def code(self):
        error = self.json.get("error")
        return error.get("code") if isinstance(error, dict) else None

    def says(self, words):
        return words.encode() in self.body

    def refuses(self, words):
        return not self.has_succeeded and self.says(words)


class Client(ExitStack):
    """Its connections stay open until it is closed."""

    def __init__(self, node, address="127.0.0.1", bearer=None):
        super().__init__()
        self.node, self.address, self.bearer = node, address, bearer
        self._port = urlsplit(node.banner()["rpc"]).port

    def connect(self, is_narrow=False):
        """A narrow connection leaves in the node what it does not read, instead of in the kernel's buffers."""
        connection = self.enter_context(socket.socket())
        connection.settimeout(PATIENCE_SECONDS)
        if is_narrow:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1024)
        connection.setsockopt(socket.IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1)
        connection.bind((self.address, 0))
        connection.connect(("127.0.0.1", self._port))
        return connection

    def head(self, path, length=None, headers=None):
        """Of a GET, unless it has a length."""
        fields = {
            "Host": f"localhost:{self._port}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/x-www-form-urlencoded" if path.startswith("/oauth") else "application/json",
            "Content-Length": None if length == "chunked" else length,
            "Transfer-Encoding": length if length == "chunked" else None,
            "Authorization": self.bearer and f"Bearer {self.bearer}",
        } | (headers or {})
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value is not None)
        return f"{'GET' if length is None else 'POST'} {path} HTTP/1.1\r\n{lines}\r\n".encode()

    def text(self, path, body=None, headers=None):
        if body is None:
            return self.head(path, None, headers)
        body = body if isinstance(body, bytes) else compact(body)
        return self.head(path, len(body), headers) + body

    def begin(self, text, is_narrow=False):
        connection = self.connect(is_narrow)
        send(connection, text)
        return connection

    def begin_many(self, count, text, is_narrow=False):
        """Returns once the node has accepted them all."""
        connections = []
        while len(connections) < count:
            more = min(CONNECTIONS_AT_ONCE, count - len(connections))
            connections += [self.begin(text, is_narrow) for _ in range(more)]
            self.node.health()
        return connections

    def exchange(self, text):
        with self.begin(text) as connection:
            return reply_on(connection)

    def ask(self, path, body=None, headers=None):
        reply = self.exchange(self.text(path, body, headers))
        assert reply, f"the node hangs up on a request to {path}"
        return reply


def send(connection, text):
    """The node may answer, and hang up, before all of it is sent."""
    with suppress(ConnectionError):
        connection.sendall(text)


def reply_on(connection):
    """None if the node hangs up instead."""
    with suppress(ConnectionError, http.client.HTTPException), http.client.HTTPResponse(connection) as response:
        response.begin()
        return Reply(response.status, response.read())
    return None


def answered(connections):
    """Those that have something to read, or have been hung up on."""
    poll = select.poll()
    for connection in connections:
        poll.register(connection, select.POLLIN)
    ready = {descriptor for descriptor, _ in poll.poll(0)}
    return [connection for connection in connections if connection.fileno() in ready]
