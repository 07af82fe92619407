"""MLLP framing: wrapping a message, and finding messages in a stream that arrives in arbitrary pieces."""

from sleepbounds.errors import MalformedError, TooLargeError

_START, _END = b"\x0b", b"\x1c\r"


def frame(message: bytes) -> bytes:
    return _START + message + _END


class Frames:
    """What one connection has received and not yet used."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._buffer = bytearray()
        self._searched = 0

    @property
    def pending(self) -> bytes:
        """The start of the frame that has begun, if one has."""
        return bytes(self._buffer[1:4096])

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> bytes | None:
        """The next whole message, if there is one."""
        buffer = self._buffer
        start = buffer.find(_START)
        between = slice(len(buffer) if start < 0 else start)
        # Only padding is skipped. Skipping HTTP headers would let a web page post a frame to loopback.
        if buffer[between].strip(b"\0 \t\r\n"):
            raise MalformedError("not MLLP: there are bytes outside a frame")
        del buffer[between]
        end = buffer.find(_END, self._searched)
        if (len(buffer) - len(_END) if end < 0 else end - len(_START)) > self._max_bytes:
            raise TooLargeError(f"the frame is over the limit of {self._max_bytes:,} bytes")
        if end < 0:
            self._searched = max(len(buffer) - 1, 0)
            return None
        # A sender that gave up on a frame begins the next without ending it.
        message = bytes(buffer[buffer.rfind(_START + b"MSH", 0, end) + 1 or 1 : end])
        del buffer[: end + len(_END)]
        self._searched = 0
        return message
