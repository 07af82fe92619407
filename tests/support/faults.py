"""Studies streaming into a deployment, ways of killing its parts, and the reckoning afterwards."""

import os
import re
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import httpx
import msgspec
from sqlalchemy import select

from sleepbounds.store import UnavailableError, schema
from sleepbounds.store.work import jobs
from tests.support.needs import require
from tests.support.servers import Postgres, Redis, started, until
from tests.support.service import ASYNC, Deployment, counted_study, report_of, unsealed_chain

SENDERS = 4
GIVE_UP_AFTER_S = 90


def events_in(number):
    return 10 + number % 200


class Stream:
    """Senders that behave as an interface engine does: each sends a study again until it gets a 2xx."""

    def __init__(self, deployment):
        self.accepted = {}
        """The id that each study was answered with, by its number."""
        self.answers = Counter()
        self._deployment = deployment
        self._numbers = count()
        self._ending = threading.Event()
        self._pool = ThreadPoolExecutor(SENDERS)
        self._senders = [self._pool.submit(self._keep_sending, waits=n > 0) for n in range(SENDERS)]

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        self._ending.set()
        self._pool.shutdown(wait=kind is None)
        if kind is None:
            for sender in self._senders:
                sender.result()

    def flow(self, studies):
        """Wait until this many more have been accepted."""
        target = len(self.accepted) + studies
        until(lambda: len(self.accepted) >= target, f"{studies} more studies ({self.answers})", 300)

    def _keep_sending(self, waits):
        while not self._ending.is_set():
            number = next(self._numbers)
            self.accepted[number] = self._send(number, {} if waits else ASYNC)

    def _send(self, number, headers):
        study = counted_study(events_in(number), patient=f"p{number}", identifier=f"s{number}")
        deadline = time.monotonic() + GIVE_UP_AFTER_S
        while time.monotonic() < deadline:
            try:
                answer = self._deployment.post(study, headers=headers)
            except httpx.TransportError:
                self.answers["none"] += 1
            else:
                self.answers[answer.status_code] += 1
                if answer.status_code == 200:
                    return report_of(answer.json())["id"]
                if answer.status_code == 202:
                    return re.search(r"[0-9a-f]{32}", answer.headers["Content-Location"])[0]
            time.sleep(0.1)
        raise AssertionError(f"study {number} was never accepted: {self.answers}")


class Reckoning(NamedTuple):
    """All is well when this equals `Reckoning()`."""

    lost: int = 0
    duplicated: int = 0
    wrong: int = 0
    """Results with another id than the sender was told, or with another study's count."""
    unexpected_answers: int = 0
    verify_status: int = 0


def reckon(deployment, stream):
    """Let the jobs end, and compare the sealed records with what the senders were told."""
    until(lambda: _unfinished(deployment.service) == 0, "every job to end", 600)
    results = {}
    for record in unsealed_chain(deployment.service):
        events = msgspec.json.decode(record.entry.result)["indices"]["ahi"]["events"]
        number = int(record.entry.study.patient.removeprefix("Patient/p"))
        results.setdefault(number, []).append((record.entry.id, events))
    return Reckoning(
        lost=len(stream.accepted.keys() - results.keys()),
        duplicated=sum(len(found) > 1 for found in results.values()),
        wrong=sum(found[0] != (stream.accepted.get(n), events_in(n)) for n, found in results.items()),
        unexpected_answers=sum(
            n for kind, n in stream.answers.items() if kind not in (200, 202, 503, "none")
        ),
        verify_status=deployment.run("audit", "verify").exit_code,
    )


def _unfinished(service):
    with suppress(UnavailableError), service.database.reading() as connection:
        return jobs.count_unfinished(connection)


def leases(service):
    """Of the jobs that are running."""
    (found,) = until(lambda: _leases_if_readable(service), "the database to answer")
    return found


def _leases_if_readable(service):
    """A list of one set, or of none."""
    held = select(schema.jobs.c.lease).where(schema.jobs.c.due_at.is_not(None))
    with suppress(UnavailableError), service.database.reading() as connection:
        return [set(connection.scalars(held)) - {None}]
    return []


def _status(pid):
    """The state's letter and the parent's id."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    return ["X", "0"]


def children(process):
    require(Path("/proc/self/stat").exists(), "Linux's /proc")
    pids = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
    return [pid for pid in pids if _status(pid)[1] == str(process.pid)]


def kill_family(process):
    """`kill -9` a process and its children, and wait until they have let go of their ports and memory."""
    process.send_signal(signal.SIGSTOP)  # so that it starts no more
    family = [*children(process), process.pid]
    for pid in family:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.wait()
    until(lambda: all(_status(pid)[0] in "ZX" for pid in family), "the killed processes to end")


class Site:
    """A deployment with servers of its own. Each `kill_` method also starts again what it killed."""

    def __init__(self, deployment, database=None, broker=None):
        self.deployment, self.database, self.broker = deployment, database, broker
        self.stranded = 0
        """How many jobs were running in a process when it was killed."""

    def kill_web(self):
        kill_family(self.deployment.web)
        self.deployment.start_web()

    def kill_web_child(self):
        """gunicorn starts another by itself."""
        os.kill(until(lambda: children(self.deployment.web), "a child")[0], signal.SIGKILL)

    def kill_worker(self):
        """It waits for the new one, which would exit if the database went away while it starts."""
        self._kill_in_mid_job(self.deployment.worker)
        before = self._workers_started()
        self.deployment.start_worker()
        until(lambda: self._workers_started() > before, "the new worker")

    def _workers_started(self):
        return self.deployment.log_path.read_text().count('"working"')

    def kill_embedded(self):
        self._kill_in_mid_job(self.deployment.web)
        self.deployment.start_web()

    def kill_redis(self):
        """It keeps nothing on disk."""
        self.broker.stop()
        self.broker.start()

    def kill_postgres(self):
        kill_family(self.database.process)
        self.database.start()

    def _kill_in_mid_job(self, process):
        service = self.deployment.service
        before = leases(service)

        def frozen_in_a_job():
            assert process.poll() is None, self.deployment.log_path.read_text()[-2000:]
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.05)  # a commit that is under way still lands
            # Frozen in the middle of a write to SQLite's index, it keeps every reader out.
            if any(found - before for found in _leases_if_readable(service)):
                return True
            process.send_signal(signal.SIGCONT)
            return False

        until(frozen_in_a_job, "a job to be running")
        kill_family(process)
        self.stranded += len(leases(service) - before)


@contextmanager
def site(setup, directory, database=None):
    """A running `Site`, with its log and its data directory in `directory`."""
    # A post that waited behind a backlog for longer than the time between kills would never be answered.
    settings = {"SLEEPBOUNDS_DATA_DIR": str(directory / "data"), "SLEEPBOUNDS_WAIT_SECONDS": "1"}
    broker = None
    with ExitStack() as stack:
        if setup == "cluster":
            database = database or stack.enter_context(started(Postgres))
            broker = stack.enter_context(started(Redis))
            settings["SLEEPBOUNDS_DATABASE_URL"] = database.new_database()
            settings["SLEEPBOUNDS_BROKER_URL"] = broker.new_database()
        deployment = stack.enter_context(closing(Deployment(directory, settings)))
        yield Site(deployment.start(), database, broker)
