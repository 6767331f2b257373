"""The run that guarded calls belong to."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

current: ContextVar[str | None] = ContextVar("tenzro_run", default=None)


@contextmanager
def run(name: str | None = None) -> Iterator[dict[str, str]]:
    """Guarded calls in this block belong to one run. It gives the header that puts model calls into that run too."""
    name = name or uuid.uuid4().hex
    earlier = current.set(name)
    try:
        yield {"Tenzro-Run": name}
    finally:
        current.reset(earlier)
