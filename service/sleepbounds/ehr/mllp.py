"""Sending one HL7 message over MLLP. Errors give only the codes of an answer: its text may name a patient."""

import socket
import ssl
import time

from sleepbounds.ehr.failures import RefusedError, TransientError
from sleepbounds.errors import InputError
from sleepbounds.hl7.ack import Ack, read_ack
from sleepbounds.hl7.framing import Frames, frame
from sleepbounds.hl7.parsing import parse_header

MAX_ACK_BYTES = 1024 * 1024

_ACCEPTED = ("AA", "CA")
# CR refuses a message's type, version or processing id. Any other failure to store it is CE.
_REFUSED = ("AE", "CR")
_TEMPORARY = ("AR", "CE")


def send(
    message: bytes, host: str, port: int, *, tls: ssl.SSLContext | None = None, timeout_s: float = 30.0
) -> None:
    """Send on a connection of its own, and raise an EhrError unless this very message is accepted.

    Connecting may take `timeout_s`, and so may the rest.
    """
    control_id = parse_header(message).whole(10).text
    try:
        with _connect(host, port, tls, timeout_s) as connection:
            deadline = time.monotonic() + timeout_s
            connection.sendall(frame(message))
            ack = _await_ack(connection, deadline)
    except TimeoutError:
        raise TransientError(f"no acknowledgement within {timeout_s:g} s") from None
    except OSError as error:
        raise TransientError(f"the connection failed: {error.strerror or error}") from None
    except InputError:
        raise TransientError("the answer is not an HL7 acknowledgement") from None
    if ack.control_id != control_id:
        raise TransientError("the acknowledgement is for another message (MSA-2)")
    if ack.code in _ACCEPTED:
        return
    if ack.code not in _REFUSED + _TEMPORARY:
        raise TransientError("the acknowledgement has no known code (MSA-1)")
    reason = f"the receiver answered {ack.code}" + (f" with error {ack.error_code}" if ack.error_code else "")
    raise RefusedError(reason) if ack.code in _REFUSED or ack.is_unsupported else TransientError(reason)


def _connect(host: str, port: int, tls: ssl.SSLContext | None, timeout_s: float) -> socket.socket:
    connection = socket.create_connection((host, port), timeout_s)
    return tls.wrap_socket(connection, server_hostname=host) if tls else connection


def _await_ack(connection: socket.socket, deadline: float) -> Ack:
    frames = Frames(MAX_ACK_BYTES)
    while (answer := frames.take()) is None:
        if (left_s := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        connection.settimeout(left_s)
        if not (data := connection.recv(65536)):
            raise ConnectionError("closed before the acknowledgement")
        frames.feed(data)
    return read_ack(answer)
