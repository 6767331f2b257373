"""The requests and replies that the two clients have in common."""

import dataclasses
import datetime
import decimal
import enum
import inspect
import json
import pathlib
import uuid
from collections.abc import Callable, Collection
from typing import Any

import httpx

from . import runs
from .errors import CallStopped, RpcError

Json = dict[str, Any]

_WRITTEN_AS_TEXT = (decimal.Decimal, pathlib.PurePath, uuid.UUID)


def request(method: str, params: Json) -> bytes:
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return json.dumps(message, default=_plain, allow_nan=False).encode()


def result_of(response: httpx.Response) -> Any:
    try:
        reply = response.json()
        if error := reply.get("error"):
            raise RpcError(error["code"], error["message"])
        return reply["result"]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise RpcError(
            None, f"{response.url.host} does not answer as a node does: HTTP {response.status_code}"
        ) from None


def unanswered(error: httpx.HTTPError) -> RpcError:
    return RpcError(None, f"no answer from the node: {error}")


class Guarded:
    """What the node is told of one function's calls."""

    def __init__(self, function: Callable[..., object], tool: str | None, exclude: Collection[str], wait: bool) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a generator works after it has returned, so it cannot be guarded")
        self.signature = inspect.signature(function)
        self.tool = tool or function.__name__
        self.exclude = {"self", *exclude}
        self.wait = wait

    def beginning(self, positional: tuple[object, ...], named: dict[str, object]) -> Json:
        arguments: Json = {}
        for name, value in self.signature.bind(*positional, **named).arguments.items():
            is_spread = self.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
            arguments |= value if is_spread else {name: value}
        shown = {name: value for name, value in arguments.items() if name not in self.exclude}
        return {"tool": self.tool, "arguments": shown, "run": runs.current.get(), "wait": self.wait}


def allowed_call(begun: Json) -> str:
    if begun["outcome"]["status"] != "allowed":
        raise CallStopped(begun["message"], begun["outcome"], begun.get("reference"))
    return str(begun["call"])


def ending(call: str, result: object) -> Json:
    """The tool has run, so a result that has no JSON is recorded by its `repr`."""
    try:
        json.dumps(result, default=_plain, allow_nan=False)
    except (TypeError, ValueError):
        return {"call": call, "result": repr(result)}
    return {"call": call, "result": result}


def failure(call: str, error: Exception) -> Json:
    return {"call": call, "result": repr(error), "is_error": True}


def _plain(value: Any) -> object:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, _WRITTEN_AS_TEXT):
        return str(value)
    raise TypeError(f"a {type(value).__name__} has no JSON; name its parameter in `exclude`")
