"""The service's settings, and the one place where its parts are put together."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self
from urllib.parse import urlsplit

from msgspec import Meta
from sqlalchemy import URL, exc, make_url

from sleepbounds.analysis import Basis
from sleepbounds.app.access.refusal_limit import RefusalLimit
from sleepbounds.app.jobs.handoff import Handoff
from sleepbounds.app.results.archive import Archive
from sleepbounds.app.results.record_reader import RecordReader
from sleepbounds.auth.people import SignInSettings
from sleepbounds.ehr.settings import EhrSettings, check_settings
from sleepbounds.errors import SettingsError
from sleepbounds.ingest.basis import load_basis
from sleepbounds.settings import load, variable
from sleepbounds.store import Database, JobNotifications
from sleepbounds.store.access.access_log import GroupCommit
from sleepbounds.store.contents import PackedBasis

if TYPE_CHECKING:
    from sleepbounds.auth.openid import Provider
    from sleepbounds.auth.trust import Trust
    from sleepbounds.ehr.client import FhirClient
    from sleepbounds.ehr.fetching import Fetcher
    from sleepbounds.queue import Queue

NO_STORE_ADVICE = "check the settings, or start one with `sleepbounds migrate` or `sleepbounds restore`"
DRIVERS = {"sqlite": "sqlite", "postgresql": "postgresql+psycopg", "postgres": "postgresql+psycopg"}


class ServiceSettings(EhrSettings, frozen=True):
    data_dir: Path = Path("sleepbounds-data")
    database_url: str | None = None
    broker_url: str | None = None
    signing_key_file: Path | None = None
    max_backlog: Annotated[int, Meta(ge=1)] = 10_000
    wait_seconds: Annotated[float, Meta(ge=0, le=600)] = 30.0

    @property
    def is_cluster(self) -> bool:
        return self.broker_url is not None

    @property
    def sqlite_path(self) -> Path:
        """Where the database is, unless `database_url` is set."""
        return self.data_dir / "sleepbounds.db"

    @property
    def key_path(self) -> Path:
        return self.signing_key_file or self.data_dir / "signing-key.pem"


def utc_now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Service:
    """A part that needs Celery, httpx or JOSE imports it on first use, since most commands need none."""

    settings: ServiceSettings
    database: Database
    job_notifications: JobNotifications
    now: Callable[[], datetime]
    handoff: Handoff = field(default_factory=Handoff)
    access_log: GroupCommit = field(default_factory=GroupCommit)
    refusal_limit: RefusalLimit = field(default_factory=RefusalLimit)

    @classmethod
    def open(
        cls, settings: ServiceSettings, now: Callable[[], datetime] = utc_now, *, create: bool = True
    ) -> Self:
        """Check the settings and wire the parts. Connections are made on first use."""
        check_settings(settings)
        _check_broker_url(settings.broker_url)
        database = Database(_database_url(settings, create))
        service = cls(settings, database, JobNotifications(database), now)
        _ = service.fetcher  # so that a bad key fails at start-up, not at the first post
        return service

    @cached_property
    def queue(self) -> "Queue":
        from sleepbounds.queue import Queue

        return Queue(self.settings.broker_url)

    @cached_property
    def basis(self) -> Basis:
        """The basis for new submissions. A worker uses each job's own basis instead."""
        return load_basis()

    @cached_property
    def packed_basis(self) -> PackedBasis:
        return PackedBasis.of(self.basis.parts)

    @cached_property
    def archive(self) -> Archive:
        return Archive(self.database)

    @cached_property
    def reader(self) -> RecordReader:
        from sleepbounds.app.operations.keys import local_keyring  # which imports this module

        return RecordReader(self.database, lambda: local_keyring(self.settings))

    @cached_property
    def trust(self) -> "Trust":
        from sleepbounds.auth.trust import Trust, TrustSettings

        return Trust.of(load(TrustSettings))

    @cached_property
    def sign_in_settings(self) -> SignInSettings:
        return load(SignInSettings)

    @cached_property
    def provider(self) -> "Provider | None":
        """The hospital's OpenID provider, if any of its settings is given."""
        settings = self.sign_in_settings
        if not (settings.oidc_issuer or settings.oidc_client_id or settings.oidc_groups):
            return None
        from sleepbounds.auth.openid import Provider  # Authlib is slow to import

        return Provider(settings)

    @cached_property
    def ehr(self) -> "FhirClient | None":
        """Made on first use, so that only the processes that call the EHR need its key."""
        from sleepbounds.ehr.client import FhirClient

        return FhirClient.open(self.settings, self.now) if self.settings.ehr_url else None

    @cached_property
    def published_keys(self) -> list[dict[str, object]]:
        from sleepbounds.ehr.client_keys import published_keys

        return published_keys(self.settings)

    @cached_property
    def fetcher(self) -> "Fetcher | None":
        if not (self.settings.ehr_fetch and self.ehr):
            return None
        from sleepbounds.ehr.fetching import Fetcher

        return Fetcher(self.ehr, self.settings.ehr_fetch_seconds)

    def close(self) -> None:
        for name in ("ehr", "job_notifications", "queue"):
            if part := vars(self).get(name):  # only those that were used
                part.close()
        self.database.close()


def _check_broker_url(url: str | None) -> None:
    if url is None:
        return
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("redis", "rediss", "redis+socket") and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise SettingsError("expected a URL such as redis://host:6379/0", variable("broker_url"))


def _database_url(settings: ServiceSettings, create: bool) -> URL:
    place = variable("database_url")
    if settings.database_url is None:
        if settings.is_cluster:
            raise SettingsError("must be set when a broker is, so that all processes share a database", place)
        return _private_sqlite(settings.sqlite_path, variable("data_dir"), create)
    try:
        url = make_url(settings.database_url)
        url = url.set(drivername=DRIVERS[url.get_backend_name()])
    except (exc.ArgumentError, ValueError, KeyError):
        raise SettingsError("expected a URL such as postgresql://user@host/database", place) from None
    if url.drivername != "sqlite":
        return url
    if not url.database or url.database == ":memory:":
        raise SettingsError("a SQLite database must be a file, or accepted studies would be lost", place)
    return _private_sqlite(Path(url.database), place, create)


def _private_sqlite(path: Path, place: str, create: bool) -> URL:
    """SQLite would make a file that all may read. Its journal takes the mode of the file made here."""
    if not create and not (os.path.isfile(path) and os.path.getsize(path)):
        raise SettingsError(f"there is no store at {path}; {NO_STORE_ADVICE}", place)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():  # closing an open database's file would drop this process's locks on it
            path.touch(mode=0o600)
    except OSError as error:
        raise SettingsError(f"cannot create {path}: {error.strerror}", place) from None
    return URL.create("sqlite", database=str(path.resolve()))
