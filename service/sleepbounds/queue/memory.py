"""Kombu's in-memory transport, made to wait for a message where it would poll for one."""

from typing import Any

from kombu.transport import memory

WAIT_S = 0.5


class Channel(memory.Channel):
    def _get(self, queue: str, timeout: float | None = None) -> Any:
        return self._queue_for(queue).get(timeout=WAIT_S)


class Transport(memory.Transport):
    Channel = Channel
    polling_interval = 0.001
