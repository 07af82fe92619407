"""Throw-away PostgreSQL and Redis servers, on loopback, from the binaries on this machine."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import redis

from tests.support.needs import require


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def until(condition, what, timeout_s=60):
    """Wait for `condition` to give something true, and give that back."""
    deadline = time.monotonic() + timeout_s
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


class _Server:
    """Can be stopped and started again, with the same port and files."""

    def __init__(self, directory):
        self.directory = directory
        self.port = free_port()
        self.process = None
        self._numbers = itertools.count()

    def _launch(self, command, **options):
        log = self.directory / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command, cwd=self.directory, stdout=output, stderr=output, **options
            )
        until(lambda: self.process.poll() is not None or self._answers(), f"{command[0]} to start")
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        """Stop at once, as in a crash."""
        if self.process:
            self.process.send_signal(self.CRASH)
            self.process.wait()


class Postgres(_Server):
    CRASH = signal.SIGQUIT
    FSYNC = "off"

    def __init__(self, directory):
        super().__init__(directory)
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = require(shutil.which("initdb") or (debian and debian[-1]), "PostgreSQL's server programs")
        self._programs = Path(initdb).resolve().parent
        self._user = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
        if self._user:
            shutil.chown(directory, "postgres")
        options = ["-D", "data", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, *options], cwd=directory, check=True, capture_output=True, **self._user)

    def start(self):
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self._launch([self._programs / "postgres", *options, "-c", f"fsync={self.FSYNC}"], **self._user)

    def _url(self, name):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
            return True

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)


class Redis(_Server):
    CRASH = signal.SIGKILL

    def start(self):
        program = require(shutil.which("redis-server"), "redis-server")
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--databases", "1000"]
        self._launch([program, *options])

    def _answers(self):
        with suppress(redis.ConnectionError), redis.from_url(f"redis://127.0.0.1:{self.port}") as client:
            return client.ping()

    def new_database(self):
        """The URL of an empty database."""
        return f"redis://127.0.0.1:{self.port}/{next(self._numbers)}"


@contextmanager
def started(kind):
    """A running `Postgres` or `Redis`. Its files are not under pytest's, which only one user may enter."""
    with tempfile.TemporaryDirectory(prefix="sleepbounds-test-") as directory:
        server = kind(Path(directory))
        try:
            server.start()
            yield server
        finally:
            server.stop()
