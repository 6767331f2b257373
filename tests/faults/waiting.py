"""Tests wait on conditions. The deadline only keeps one that hangs from hanging for ever."""

import threading
import time
from concurrent.futures import Future

PATIENCE_SECONDS = 60


def until(what, condition, seconds=PATIENCE_SECONDS):
    """Returns the first true value of the condition."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, f"gave up waiting until {what}"
        time.sleep(min(0.001 + waited / 20, 0.05))
    return value


def in_background(work, *arguments):
    future = Future()

    def run():
        try:
            future.set_result(work(*arguments))
        except Exception as error:  # noqa: BLE001 - whoever asks for the result gets it
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
