"""Which revision of a study is current, or was on a given day. The order in which jobs end plays no part."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from enum import StrEnum
from typing import NamedTuple, Protocol, TypeVar

from sleepbounds.record.rows import AnalysisRow


class Standing(StrEnum):
    """What has become of a revision since it was sealed."""

    CURRENT = "current"
    SUPERSEDED = "superseded"
    WITHDRAWN = "withdrawn"


class Revision(Protocol):
    @property
    def revision(self) -> int: ...

    @property
    def issued(self) -> datetime | None: ...


AnyRevision = TypeVar("AnyRevision", bound=Revision)


def is_outdated(issued: datetime | None, current: Revision) -> bool:
    """Whether the lab issued this scoring before the current one. An undated scoring never is."""
    return issued is not None and current.issued is not None and issued < current.issued


def succession(revisions: Iterable[AnyRevision]) -> list[AnyRevision]:
    """The revisions that became current, in turn."""
    line: list[AnyRevision] = []
    for candidate in sorted(revisions, key=lambda each: each.revision):
        if not (line and is_outdated(candidate.issued, line[-1])):
            line.append(candidate)
    return line


def current_of(revisions: Iterable[AnyRevision]) -> AnyRevision:
    return succession(revisions)[-1]


class KnownRevision(NamedTuple):
    revision: AnalysisRow
    reconstructed: bool
    """The study was loaded after that day, so only the lab's own dates say that it existed."""


def known_on(
    day: date, revisions: Sequence[AnalysisRow], is_by_then: Callable[[datetime], bool]
) -> KnownRevision | None:
    """What was current here at the end of that day, or else what the lab had issued by then."""
    if on_record := [each for each in revisions if is_by_then(each.recorded_at)]:
        return KnownRevision(current_of(on_record), reconstructed=False)
    ordered = sorted(revisions, key=lambda each: each.revision)
    issued = [
        (each.issued, -each.revision, each) for each in ordered if each.issued and is_by_then(each.issued)
    ]
    if issued:
        # Of revisions that the lab issued at the same moment, take the first. The others are our amendments.
        return KnownRevision(max(issued)[-1], reconstructed=True)
    first = ordered[0]
    if first.issued is None and (first.study_day is None or first.study_day <= day):
        return KnownRevision(first, reconstructed=True)
    return None
