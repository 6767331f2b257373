"""The same request on many connections at once, over and over until the block ends."""

import threading
from collections import Counter

from waiting import in_background, until
from wire import reply_on, send


class Flood:
    def __init__(self, client, text, connections):
        self.client, self.text, self.connections = client, text, connections
        self.replies, self.waves, self._is_over = Counter(), 0, threading.Event()

    def __enter__(self):
        self._running = in_background(self._run)
        return self

    def __exit__(self, *_):
        self._is_over.set()
        self._running.result()

    def beside(self, work, waves):
        """Repeats the work for as long as that many more waves take."""
        goal = self.waves + waves
        until("the waves are through", lambda: (work(), self.waves >= goal or self._running.done())[1], 300)

    def _run(self):
        connections = self.client.begin_many(self.connections, b"")
        while not self._is_over.is_set():
            for connection in connections:
                send(connection, self.text)
            for reply in map(reply_on, connections):
                assert reply, "the node hangs up"
                self.replies[reply.status, reply.code] += 1
            self.waves += 1
