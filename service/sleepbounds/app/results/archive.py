"""What an analysis was made from, read back: the stored basis, and the study in the stored bytes."""

from collections.abc import Callable, Mapping
from functools import lru_cache

import msgspec

from sleepbounds.analysis import Basis
from sleepbounds.fhir.submission.supplement import Supplement
from sleepbounds.ingest.reading import read_patient, read_submission
from sleepbounds.record import AnalysisEntry
from sleepbounds.store import Database, contents
from sleepbounds.store.work.jobs import Job
from sleepbounds.study import DateRange, Link, Patient, Study


class Archive:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._basis = lru_cache(maxsize=8)(self._load_basis)

    def basis(self, manifest: Mapping[str, str]) -> Basis:
        """`manifest` gives the digest of each part, by name."""
        return self._basis(tuple(manifest.items()))

    def study(self, stored: Job | AnalysisEntry, basis: Basis) -> Study:
        body, fetched = self._received(stored)
        return read_submission(body, stored.media_type, basis, fetched, stored.received_at.date())

    def reader(self, job: Job, basis: Basis) -> Callable[[Supplement | None], Study]:
        """Reads the job's submission with another supplement, or with none."""
        body, _ = self._received(job)

        def read(supplement: Supplement | None) -> Study:
            data = msgspec.json.encode(supplement) if supplement else None
            return read_submission(body, job.media_type, basis, data, job.received_at.date())

        return read

    def patient(
        self, stored: AnalysisEntry, basis: Basis, subject: Link
    ) -> tuple[Patient | None, DateRange | None]:
        body, fetched = self._received(stored)
        draft = read_patient(body, stored.media_type, basis, fetched, subject)
        return draft.patient, draft.birth

    def _received(self, stored: Job | AnalysisEntry) -> tuple[bytes, bytes | None]:
        with self._database.reading() as connection:
            fetched = contents.read(connection, stored.fetched) if stored.fetched else None
            return contents.read(connection, stored.submission), fetched

    def _load_basis(self, manifest: tuple[tuple[str, str], ...]) -> Basis:
        with self._database.reading() as connection:
            return Basis({name: contents.read(connection, digest) for name, digest in manifest})
