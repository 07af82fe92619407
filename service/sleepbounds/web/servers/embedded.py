"""The embedded set-up's server: waitress, in a thread of the one process."""

import logging
import select
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from waitress.task import ErrorTask, WSGITask
from waitress.utilities import Error
from werkzeug import Response
from werkzeug.exceptions import RequestEntityTooLarge

from sleepbounds.app import Service
from sleepbounds.study.limits import MAX_BYTES
from sleepbounds.web.application import create_app
from sleepbounds.web.context import FHIR_JSON
from sleepbounds.web.middleware.errors import outcome_for
from sleepbounds.web.routes.analyze import THREADS
from sleepbounds.web.servers.early_refusal import REFUSAL, SILENCE_S, drain

GRACE_S = 5


class _RefusalTask(ErrorTask):
    """Waitress refuses a broken or oversized request by itself, and would do so in plain text."""

    def execute(self) -> None:
        request: Any = self.request
        error = request.error
        is_about_body = error.code in (413, 503)
        if is_about_body:
            response = self._ask_application(error.cause if error.code == 503 else RequestEntityTooLarge())
        else:
            headers = {"Content-Type": FHIR_JSON, "Cache-Control": "no-store"}
            response = Response(outcome_for(error.code, error.reason), error.code, headers)
        self.status, self.response_headers = response.status, response.headers.to_wsgi_list()
        self.set_close_on_finish()
        self.write(response.get_data())
        if is_about_body:
            drain(self._read)

    def _ask_application(self, refusal: Exception) -> Response:
        """The headers are sound, so the application can answer as suits the caller: a page, or FHIR."""
        request: Any = self.request
        channel: Any = self.channel
        request.close()
        request.body_rcv = None
        environ = {**WSGITask(channel, request).get_environment(), REFUSAL: refusal}
        return Response.from_app(channel.server.application, environ, buffered=True)

    def _read(self, size: int) -> bytes:
        client: Any = self.channel.socket
        return client.recv(size) if select.select([client], [], [], SILENCE_S)[0] else b""


class _NoRoom(Error):
    code, reason = 503, "Service Unavailable"

    def __init__(self, cause: OSError) -> None:
        super().__init__(self.reason)
        self.cause = cause


class _Parser(HTTPRequestParser):
    """Waitress keeps a large body in a temporary file, and would hang up if it could not."""

    def received(self, data: bytes) -> int:
        try:
            return super().received(data)
        except OSError as error:
            self.error, self.completed = _NoRoom(error), True
            return len(data)

    def close(self) -> None:
        with suppress(OSError):  # closing the file tries once more to write what did not fit
            super().close()


class _Channel(HTTPChannel):
    parser_class = _Parser
    error_task_class = _RefusalTask


@contextmanager
def serving(service: Service, listener: socket.socket) -> Iterator[None]:
    """Answer on `listener` until the block ends, and then finish the requests in hand."""
    # It counts threads that are still starting as busy, and would warn of that at every start.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    channels: dict[int, Any] = {}
    server: Any = create_server(
        create_app(service),
        map=channels,
        sockets=[listener],
        threads=THREADS,
        connection_limit=2 * THREADS,
        asyncore_use_poll=True,
        ident="sleepbounds",
        clear_untrusted_proxy_headers=False,  # the application decides whether to trust them
        max_request_body_size=MAX_BYTES + 2**20,  # waitress counts a chunked body's framing too
        inbuf_overflow=2**20,
        outbuf_overflow=2**30,  # an answer is in memory already, and needs no temporary file
        recv_bytes=2**18,
    )
    server.channel_class = _Channel
    loop = threading.Thread(target=server.run, name="http", daemon=True)
    loop.start()
    try:
        yield
    finally:
        server.accepting = False
        _wait_until_idle(server)
        service.job_notifications.close()  # posts that still wait get their 202
        _wait_until_idle(server)
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        loop.join(GRACE_S)


def _wait_until_idle(server: Any) -> None:
    deadline = time.monotonic() + GRACE_S
    while time.monotonic() < deadline and any(
        channel.request or channel.requests or channel.total_outbufs_len
        for channel in list(server.active_channels.values())
    ):
        time.sleep(0.02)
