"""The client of a Tenzro Evidence node, and a guard for an agent's own functions."""

from .clients import AsyncClient, Client
from .errors import CallStopped, RpcError
from .runs import run

__all__ = ["AsyncClient", "CallStopped", "Client", "RpcError", "run"]
