"""A folder as a door: each export is submitted once it is whole, and only then moved.

A kill between the two makes a retry, which stores nothing. Names may hold patient data, so none is logged.
"""

import math
import os
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import structlog

from sleepbounds.analysis import Options
from sleepbounds.app.intake.drop_folder import DropFolder, Stamp, stamp_of
from sleepbounds.app.intake.submit import BacklogFullError, Submission, submit
from sleepbounds.app.service import Service
from sleepbounds.errors import IncompleteError, InputError
from sleepbounds.ingest.file_sets import FileSet, check_plain, files_under, sets_among
from sleepbounds.ingest.filing import filings_in
from sleepbounds.ingest.payload import Payload
from sleepbounds.labfiles import Details
from sleepbounds.store import UnavailableError

READ_AGAIN_S = 30.0
"""How often a set that waits is read again though nothing in it has changed."""

log = structlog.get_logger()


class WatchOptions(NamedTuple):
    analysis: Options
    details: Details
    pattern: re.Pattern[str] | None = None
    settle_s: float = 10.0
    partner_s: float = 600.0
    needs_details: bool = False


class _Outcome(NamedTuple):
    """What became of a set that has been read and is yet to be moved."""

    files: dict[Path, Stamp]
    reason: str | None
    studies: int


class _ChangedError(Exception):
    """A file was written to while it was being read."""


class Watcher:
    """Times are taken on our own clock, since a share's may differ and a copy may keep an old date."""

    def __init__(
        self,
        service: Service,
        folder: DropFolder,
        caller: str,
        options: WatchOptions,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._service, self._folder, self._caller = service, folder, caller
        self._options, self._clock = options, clock
        self._stamps: dict[Path, Stamp] = {}
        self._still_since: dict[Path, float] = {}
        self._sets: list[FileSet] = []
        self._read_at: dict[FileSet, float] = {}
        self._looked_at = clock()
        self.unmoved: dict[FileSet, _Outcome] = {}
        """The sets that were dealt with, and could not be moved."""

    def poll(self, stopping: threading.Event) -> bool:
        """Take what is whole, and say whether nothing was left to take. What fails here is tried again."""
        try:
            with self._folder.turn() as is_ours:
                if not is_ours:
                    return False
                self._look()
                unmoved = len(self.unmoved)
                for files in self._sets:
                    if not stopping.is_set():
                        self._consider(files)
                return len(self._sets) == len(self.unmoved) == unmoved
        except (UnavailableError, BacklogFullError) as error:
            cause = (
                "the backlog is full"
                if isinstance(error, BacklogFullError)
                else "the database is unavailable"
            )
            log.warning("files left in place", reason=cause)
        except (OSError, InputError) as error:
            log.error("folder unusable", reason=getattr(error, "strerror", "it cannot be read"))
        stopping.wait(min(self._options.settle_s, 5.0))
        return False

    def _look(self) -> None:
        stamps = {path: Stamp.of(status) for path, status in files_under(self._folder.root).items()}
        now = self._looked_at = self._clock()
        self._still_since = {
            path: self._still_since[path] if self._stamps.get(path) == stamp else now
            for path, stamp in stamps.items()
        }
        self._stamps, self._sets = stamps, sets_among(stamps, self._options.pattern, self._folder.root)
        self._read_at = {files: self._read_at[files] for files in self._sets if files in self._read_at}
        self.unmoved = {
            files: outcome
            for files, outcome in self.unmoved.items()
            if files in self._read_at and outcome.files.items() <= stamps.items()
        }

    def _consider(self, files: FileSet) -> None:
        paths = [files.folder / name for name in (*files.names, *files.shared)]
        still_s = self._looked_at - max(self._still_since[path] for path in paths)
        may_wait = still_s < self._options.settle_s + self._options.partner_s
        unread_s = self._looked_at - self._read_at.get(files, -math.inf)
        if files in self.unmoved:
            if unread_s > READ_AGAIN_S:
                self._put_away(files, self.unmoved[files])
            return
        if still_s < self._options.settle_s or (may_wait and unread_s <= min(still_s, READ_AGAIN_S)):
            return
        self._read_at[files] = self._looked_at
        try:
            refusals, taken = self._take(files, paths)
        except _ChangedError:
            return
        except (UnavailableError, BacklogFullError):
            del self._read_at[files]
            raise
        if may_wait and any(isinstance(each, IncompleteError) for each in refusals):
            return
        lines = [str(each).replace(f"{self._folder.root}{os.sep}", "") for each in refusals]
        if refusals and taken:
            lines.append(f"{taken} other studies in these files were taken. Sending them again does no harm.")
        own = {path: self._stamps[path] for path in paths[: len(files.names)]}
        self._put_away(files, _Outcome(own, "\n".join(lines) or None, taken))

    def _put_away(self, files: FileSet, outcome: _Outcome) -> None:
        counts = {"files": len(outcome.files), "studies": outcome.studies}
        try:
            self._folder.put_away(outcome.files, outcome.reason, self._service.now())
        except OSError as error:
            self.unmoved[files], self._read_at[files] = outcome, self._looked_at
            log.error("export not moved", reason=error.strerror, **counts)
            return
        self.unmoved.pop(files, None)
        del self._read_at[files]
        for path in outcome.files:
            del self._stamps[path]  # if it is put back as it was, it is new
        if outcome.reason:
            log.warning("export rejected", **counts)
        else:
            log.info("export taken", **counts)

    def _take(self, files: FileSet, paths: list[Path]) -> tuple[list[InputError], int]:
        """The refusals, and the number of studies that are now stored."""
        basis, refusals, taken = self._service.basis, list[InputError](), 0

        def check_unchanged() -> None:
            if any(stamp_of(path) != self._stamps[path] for path in paths):
                raise _ChangedError

        def send(payload: Payload) -> None:
            check_unchanged()
            submit(self._service, Submission(*payload, self._caller, self._options.analysis))

        try:
            self._check_ready(files, paths)
            for filing in filings_in(files, self._options.details):
                try:
                    filing.send(filing.read(basis), basis, send)
                    taken += 1
                except InputError as error:
                    refusals.append(error)
        except InputError as error:
            refusals.append(error)
        except (_ChangedError, UnavailableError, BacklogFullError):
            raise
        except Exception:  # one file must not stop the door
            log.exception("export failed")
            refusals.append(IncompleteError("the service failed on it; see its log", str(paths[0])))
        if refusals:
            check_unchanged()
        return refusals, taken

    def _check_ready(self, files: FileSet, paths: list[Path]) -> None:
        check_plain(files)
        for path in paths:
            if self._stamps[path].size == 0:
                raise IncompleteError("the file is empty", str(path))
            try:
                path.open("rb").close()
            except OSError as error:  # on a share, its writer may still hold it
                raise IncompleteError(f"cannot be read: {error.strerror}", str(path)) from None
        if self._options.needs_details and not files.details_files:
            raise IncompleteError("no file of details is beside it", str(paths[0]))
