"""Calls through the gateway, and what their caller keeps of them."""

import hashlib
import itertools
import json
import threading
from dataclasses import dataclass

from waiting import in_background, until

CALLERS = 8


@dataclass
class Call:
    arguments: dict
    reply: dict | None = None

    @property
    def id(self):
        return self.arguments["id"]

    @property
    def digest(self):
        return hashlib.sha256(json.dumps(self.arguments, sort_keys=True, separators=(",", ":")).encode()).hexdigest()

    @property
    def has_succeeded(self):
        return "result" in (self.reply or {}) and not self.reply["result"].get("isError")

    @property
    def receipt(self):
        payload = self.reply and self.reply.get("result", self.reply.get("error"))
        return (payload or {}).get("_meta", {}).get("tenzro/receipt")


class Caller:
    """Makes calls that all differ, and asks for a receipt of each."""

    def __init__(self, node):
        self.node, self.calls, self._numbers = node, [], itertools.count()

    def continued_on(self, copy):
        """A caller of a copy of the node, who knows the calls so far."""
        caller = Caller(copy)
        caller.calls, caller._numbers = list(self.calls), itertools.count(len(self.calls))
        return caller

    def call(self, **arguments):
        call = Call({"id": f"call-{next(self._numbers):07}", **arguments})
        self.calls.append(call)
        params = {"name": "work", "arguments": call.arguments, "_meta": {"tenzro/receipt": True}}
        call.reply = self.node.rpc("tools/call", params, "/mcp")
        return call

    def succeed(self):
        call = self.call()
        assert call.has_succeeded, f"{call}\n{self.node.log_tail()}"
        return call


class Load:
    """Callers that go on until the node hangs up or the block ends. Every other one makes the tool take a moment."""

    def __init__(self, caller):
        self.caller, self.ended, self._is_over = caller, [], threading.Event()

    def __enter__(self):
        self._callers = [in_background(self._call, {"seconds": 0.01} if slow % 2 else {}) for slow in range(CALLERS)]
        return self

    def __exit__(self, *_):
        self._is_over.set()
        for caller in self._callers:
            caller.result()

    def until_answered(self, count):
        """Waits for that many more calls to succeed."""
        start = len(self.ended)
        until("calls succeed", lambda: sum(call.has_succeeded for call in self.ended[start:]) >= count)

    def _call(self, arguments):
        while not self._is_over.is_set():
            self.ended.append(call := self.caller.call(**arguments))
            if call.reply is None:
                return
