"""Sending job ids to the workers."""

import time
import uuid
from typing import Any

import structlog
from celery import Celery
from kombu.exceptions import ChannelError, KombuError
from redis import RedisError

RUN_JOB = "run-job"

TIMEOUT_S = 1.0
REST_S = 2.0
"""How long a broker that failed is left alone, so that it costs one request a timeout and not all of them."""

_BROKER_ERRORS = (KombuError, RedisError, OSError)

log = structlog.get_logger()


class Queue:
    def __init__(self, broker_url: str | None) -> None:
        """With no URL, the broker is this process's memory."""
        self._name = "sleepbounds" if broker_url else uuid.uuid4().hex
        self._rest_until = 0.0
        self.celery = Celery("sleepbounds", set_as_current=False, fixups=[])
        self.celery.conf.update(
            # Unlike broker_url, these two are not overridden by another program's CELERY_BROKER_URL.
            broker_read_url=broker_url or "memory://localhost",
            broker_write_url=broker_url or "memory://localhost",
            broker_transport=None if broker_url else "sleepbounds.queue.memory:Transport",
            broker_transport_options={
                "socket_connect_timeout": TIMEOUT_S,
                "socket_timeout": 2 * TIMEOUT_S,
                "socket_keepalive": True,
                "max_retries": 0,
            },
            result_backend_thread_safe=True,  # there is none, but each request thread would make a stand-in
            task_default_queue=self._name,
            task_ignore_result=True,
            task_publish_retry=False,
            worker_enable_remote_control=False,
            worker_prefetch_multiplier=1,
        )

    def send(self, job_id: str) -> None:
        """Tell a worker of a stored job. If the broker is down, the sweeper does so later."""
        if time.monotonic() < self._rest_until:
            return
        try:
            # Neither broker needs its queue declared, and nothing shows a message's arguments.
            self.celery.send_task(
                RUN_JOB, (job_id,), ignore_result=True, declare=[], argsrepr="", kwargsrepr=""
            )
        except _BROKER_ERRORS as error:
            self._rest_until = time.monotonic() + REST_S
            log.warning("broker unavailable", error=type(error).__name__)

    def depth(self) -> int | None:
        """How many messages wait, or None if the broker is down."""
        try:
            with self.celery.connection_for_write() as connection:
                channel: Any = connection.default_channel
                return int(channel.queue_declare(self._name, passive=True).message_count)
        except ChannelError:
            return 0  # an empty queue does not exist
        except _BROKER_ERRORS:
            return None

    def close(self) -> None:
        self.celery.close()
