"""One node, as one agent sees it. Neither client repeats a request."""

import functools
import inspect
import logging
import os
from collections.abc import Awaitable, Callable, Collection, Coroutine
from typing import Any, ParamSpec, TypeVar

import httpx

from . import messages
from .errors import RpcError
from .messages import Guarded, Json

P = ParamSpec("P")
R = TypeVar("R")

# Longer than a node waits for a block or a ruling, so that its own answer arrives.
_PATIENCE_SECONDS = 90
_UNRECORDED = "the node has not recorded the result of %s: %s"
_log = logging.getLogger("tenzro_evidence")


class _Connection:
    def __init__(self, url: str | None, token: str | Callable[[], str] | None) -> None:
        self.url = (url or os.environ.get("TENZRO_RPC") or "http://127.0.0.1:8545").rstrip("/")
        self._token = token or os.environ.get("TENZRO_TOKEN", "")
        # A proxy from the environment cannot reach this machine's loopback.
        self._uses_proxy = httpx.URL(self.url).host not in ("localhost", "127.0.0.1", "::1")

    def token(self) -> str:
        """The agent's access token, which is also its API key for models."""
        return self._token() if callable(self._token) else self._token

    def model_url(self, name: str) -> str:
        """The base URL of the provider that `node.toml` has as `[models.NAME]`."""
        return f"{self.url}/llm/{name}"

    def _headers(self) -> dict[str, str]:
        token = self.token()
        return {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})


class Client(_Connection):
    """`url` and `token` default to TENZRO_RPC and TENZRO_TOKEN. A function as `token` is asked at each request."""

    def __init__(self, url: str | None = None, token: str | Callable[[], str] | None = None) -> None:
        super().__init__(url, token)
        self._http = httpx.Client(timeout=_PATIENCE_SECONDS, trust_env=self._uses_proxy)

    def call(self, method: str, /, **params: Any) -> Any:
        """Any JSON-RPC method, on the node's word."""
        try:
            response = self._http.post(self.url, content=messages.request(method, params), headers=self._headers())
        except httpx.HTTPError as error:
            raise messages.unanswered(error) from error
        return messages.result_of(response)

    def guard(
        self, tool: str | None = None, *, exclude: Collection[str] = (), wait: bool = True
    ) -> Callable[[Callable[P, R]], Callable[P, R]]:
        """The function runs only once the node has allowed it, as `client/TOOL`. Otherwise it raises CallStopped."""

        def decorate(function: Callable[P, R]) -> Callable[P, R]:
            if inspect.iscoroutinefunction(function):
                raise TypeError("guard an async function with AsyncClient")
            guarded = Guarded(function, tool, exclude, wait)

            @functools.wraps(function)
            def wrapper(*positional: P.args, **named: P.kwargs) -> R:
                call = messages.allowed_call(self.call("tenzro_beginCall", **guarded.beginning(positional, named)))
                try:
                    result = function(*positional, **named)
                except Exception as error:
                    self._report(guarded, messages.failure(call, error))
                    raise
                self._report(guarded, messages.ending(call, result))
                return result

            return wrapper

        return decorate

    def close(self) -> None:
        self._http.close()

    def _report(self, guarded: Guarded, ending: Json) -> None:
        """A failure here must not look like one of the tool, which would then be run again."""
        try:
            self.call("tenzro_endCall", **ending)
        except RpcError as error:
            _log.warning(_UNRECORDED, guarded.tool, error)


class AsyncClient(_Connection):
    """The same as Client, for async functions."""

    def __init__(self, url: str | None = None, token: str | Callable[[], str] | None = None) -> None:
        super().__init__(url, token)
        self._http = httpx.AsyncClient(timeout=_PATIENCE_SECONDS, trust_env=self._uses_proxy)

    async def call(self, method: str, /, **params: Any) -> Any:
        try:
            response = await self._http.post(
                self.url, content=messages.request(method, params), headers=self._headers()
            )
        except httpx.HTTPError as error:
            raise messages.unanswered(error) from error
        return messages.result_of(response)

    def guard(
        self, tool: str | None = None, *, exclude: Collection[str] = (), wait: bool = True
    ) -> Callable[[Callable[P, Awaitable[R]]], Callable[P, Coroutine[Any, Any, R]]]:
        def decorate(function: Callable[P, Awaitable[R]]) -> Callable[P, Coroutine[Any, Any, R]]:
            if not inspect.iscoroutinefunction(function):
                raise TypeError("guard a plain function with Client")
            guarded = Guarded(function, tool, exclude, wait)

            @functools.wraps(function)
            async def wrapper(*positional: P.args, **named: P.kwargs) -> R:
                begun = await self.call("tenzro_beginCall", **guarded.beginning(positional, named))
                call = messages.allowed_call(begun)
                try:
                    result: R = await function(*positional, **named)
                except Exception as error:
                    await self._report(guarded, messages.failure(call, error))
                    raise
                await self._report(guarded, messages.ending(call, result))
                return result

            return wrapper

        return decorate

    async def close(self) -> None:
        await self._http.aclose()

    async def _report(self, guarded: Guarded, ending: Json) -> None:
        try:
            await self.call("tenzro_endCall", **ending)
        except RpcError as error:
            _log.warning(_UNRECORDED, guarded.tool, error)
