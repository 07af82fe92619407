"""The service as real processes, with its log on and its writes durable, and a light client for it."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import median
from timeit import repeat

import msgspec
import pytest

from tests.support.faults import site
from tests.support.servers import Postgres, started, until
from tests.support.service import ANALYZE

SETUPS = ("embedded", "cluster")
NAME = "0" * 12
Missing = pytest.skip.Exception
"""PostgreSQL or Redis is not installed."""


class DurablePostgres(Postgres):
    FSYNC = "on"


@contextmanager
def running(setup):
    """A new `Deployment`. A cluster has two web processes, and a worker for each core up to four."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database = stack.enter_context(started(DurablePostgres)) if setup == "cluster" else None
        deployment = stack.enter_context(site(setup, folder, database)).deployment
        workers = min(os.cpu_count() or 1, 4) if database else 1
        for _ in range(workers - 1):
            deployment.start_worker()
        if database:
            until(lambda: deployment.log_path.read_text().count('"working"') == workers, "the workers")
        yield deployment


def template(body):
    """The Bundle with `NAME` for its patient's id and its study's identifier."""
    bundle = msgspec.json.decode(body)
    for resource in (entry.get("resource", {}) for entry in bundle["entry"]):
        if resource.get("resourceType") == "Patient":
            resource["id"] = NAME
        if "subject" in resource:
            resource["subject"] = {"reference": f"Patient/{NAME}"}
        for identifier in resource.get("identifier", []):
            identifier["value"] = NAME
    return msgspec.json.encode(bundle)


_numbers = count(1)


def another(body):
    """From a template, the study of a patient who has not been seen yet."""
    return body.replace(NAME.encode(), b"%012d" % next(_numbers))


class Client:
    """One kept-alive connection. httpx would take a tenth of the cores that the service is measured on."""

    def __init__(self, deployment):
        self._connection = HTTPConnection("127.0.0.1", deployment.port)
        self._headers = {name: deployment.client.headers[name] for name in ("Authorization", "Content-Type")}

    def call(self, path, body=None, headers=()):
        self._connection.request("POST" if body else "GET", path, body, self._headers | dict(headers))
        answer = self._connection.getresponse()
        content = answer.read()
        if answer.status != 200:
            raise SystemExit(f"{path} answered {answer.status}: {content[:300].decode()}")
        return content

    def close(self):
        self._connection.close()


def median_ms(call, times):
    return 1000 * median(repeat(call, number=1, repeat=times))


def post_all(deployment, templates, connections):
    """Post each as a new study, and wait for its result. Gives the seconds that all took."""
    waiting = iter(templates)

    def keep_posting(_):
        with closing(Client(deployment)) as client:
            for body in waiting:
                client.call(ANALYZE, another(body))

    began = time.perf_counter()
    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(keep_posting, range(connections)))
    return time.perf_counter() - began
