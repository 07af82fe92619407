"""Ending a request that was refused before its body was read."""

import time
from collections.abc import Callable
from contextlib import suppress

from flask import request

REFUSAL = "sleepbounds.refusal"
"""Where in the WSGI environment a server puts its reason for not taking the body."""
DRAIN_S = 10.0
SILENCE_S = 1.0


def raise_refusal() -> None:
    if error := request.environ.get(REFUSAL):
        raise error


def drain(read: Callable[[int], bytes]) -> None:
    """Discard what the client is still sending, for a while.

    Most clients send the whole body before they read. Closing on them would show as a broken
    connection, and they would never see the answer.
    """
    deadline = time.monotonic() + DRAIN_S
    with suppress(OSError):
        while time.monotonic() < deadline and read(2**20):
            pass
