"""Choosing the parts that a study's main result, and its treated part, are counted from."""

from collections.abc import Iterable
from typing import NamedTuple

from sleepbounds.indices.counting import count
from sleepbounds.indices.parts import Part, parts_of
from sleepbounds.indices.pooling import pool
from sleepbounds.stats import Sample
from sleepbounds.study import Index, Recording, Scoring, Study, StudyType


class Parts(NamedTuple):
    main: list[Part]
    """The diagnostic parts; in a study that is wholly on therapy, those on therapy."""
    treated: list[Part]
    """The parts on therapy that can be compared with `main`."""


def divide(scored: Iterable[tuple[Recording, Scoring]]) -> Parts:
    parts = [part for recording, scoring in scored for part in parts_of(recording, scoring)]
    diagnostic = [part for part in parts if part.study_type is not StudyType.ON_THERAPY]
    treated = [part for part in parts if part.study_type is StudyType.ON_THERAPY]
    return Parts(diagnostic, treated) if diagnostic else Parts(treated, [])


def sample_of(study: Study, index: Index) -> Sample | None:
    """The events behind an index, by the first scorer; None where the study does not give that index."""
    parts = divide((recording, recording.scorings[0]) for recording in study.recordings)
    rate = pool([count(part) for part in parts.main]).rates.get(Index.AHI if index is Index.REI else index)
    return rate.least if rate and rate.most is rate.least else None
