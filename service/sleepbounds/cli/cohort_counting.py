"""Counting a cohort's files and table rows against the thresholds, in batches that can run in parallel."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from sleepbounds.analysis import Basis
from sleepbounds.analysis.cohort import (
    Criteria,
    LeftOut,
    Member,
    Placer,
    Placings,
    member_of_figures,
    member_of_study,
)
from sleepbounds.cli.inputs import unknown_labels_warning
from sleepbounds.cli.parallel import in_batches
from sleepbounds.errors import InputError, MalformedError, UnsoundError
from sleepbounds.indices.reported import REPORTED_TOLERANCE
from sleepbounds.ingest.reading import read_source
from sleepbounds.ingest.sources import JSON_SUFFIXES, Source, check_size, naming, sources_in
from sleepbounds.labfiles import Details
from sleepbounds.labfiles.readers.cohort_table import CohortTable, NotACohortTable, StudyRow
from sleepbounds.study import Index

_NEVER_TABLES = (*JSON_SUFFIXES, ".xml", ".rml", ".edf")
# A batch is about 50 ms of work. The cost of a file is expressed as a number of table rows.
_ROWS_IN_BATCH = 1000
_ROWS_PER_FILE, _BYTES_PER_ROW = 20, 2000


class _File(NamedTuple):
    source: Source
    why_no_table: str | None = None


class _TableRow(NamedTuple):
    path: str
    row: StudyRow


_Piece = _File | _TableRow | InputError | Path
"""A Path stands for a memory-mapped file. It is too large to send, so the other process maps it again."""


class BatchCounts(NamedTuple):
    placings: Placings
    refusals: list[InputError]
    warnings: list[str]


def batches_of(sources: Iterable[Source], details: Details, index: Index) -> Iterator[list[_Piece]]:
    pieces = (piece for source in sources for piece in _pieces(source, details, index))
    return in_batches(pieces, _weight, _ROWS_IN_BATCH)


def _weight(piece: _Piece) -> int:
    if isinstance(piece, _File):
        return _ROWS_PER_FILE + len(piece.source.data) // _BYTES_PER_ROW
    return _ROWS_PER_FILE if isinstance(piece, Path) else 1


def _pieces(source: Source, details: Details, index: Index) -> Iterator[_Piece]:
    if source.path.suffix.lower() in _NEVER_TABLES:
        yield source.path if source.mapped else _File(source)
        return
    place = source.place
    try:
        check_size(len(source.data))
        table = CohortTable(source.data, details)
    except NotACohortTable as error:
        yield _File(source, error.cause)
    except InputError as error:
        yield error.within(place)
    else:
        if index is not Index.AHI:
            yield UnsoundError(
                f"a table of studies gives only the AHI; `{index}` needs each study's file", place
            )
            return
        yield from (
            row.within(place) if isinstance(row, InputError) else _TableRow(place, row) for row in table
        )


class BatchCounter:
    def __init__(self, criteria: Criteria, details: Details, basis: Basis) -> None:
        self._placer, self._details, self._basis = Placer(criteria, basis.constants), details, basis
        self._index = criteria.index

    def __call__(self, batch: list[_Piece]) -> BatchCounts:
        counted = BatchCounts(Placings(), [], [])
        for piece in batch:
            if isinstance(piece, InputError):
                counted.refusals.append(piece)
                continue
            try:
                if isinstance(piece, _TableRow):
                    member = _of_row(piece, counted.warnings)
                else:
                    member = self._of_file(piece, counted.warnings)
                counted.placings[self._placer.place(member)] += 1
            except InputError as error:
                counted.refusals.append(error.with_traceback(None))
        return counted

    def _of_file(self, file: _File | Path, warnings: list[str]) -> Member | LeftOut:
        source, why_no_table = _File(next(sources_in(file))) if isinstance(file, Path) else file
        try:
            study = read_source(source, self._details, self._basis)
        except MalformedError as error:
            if why_no_table and "header" in error.cause:
                cause = f"as a table of studies, {why_no_table}; as a table of events, {error.cause}"
                raise MalformedError(cause, error.place) from None
            raise
        if warning := unknown_labels_warning(study, source):
            warnings.append(warning)
        warnings += [f"{source.place}: {caution}" for caution in study.cautions]
        with naming(source.place):
            return member_of_study(study, self._index)


def _of_row(piece: _TableRow, warnings: list[str]) -> Member | LeftOut:
    row, place = piece.row, f"{piece.path}, line {piece.row.line}"
    if row.on_therapy:
        return LeftOut.ON_THERAPY
    with naming(place):
        member = member_of_figures(row.events, row.ahi, row.hours, row.epworth)
    if row.has_odd_epworth:
        warnings.append(f"{place}: the Epworth score is no whole number from 0 to 24, so it is unknown")
    if row.events is not None and row.ahi is not None and row.hours:
        ours = row.events / row.hours
        if abs(ours - row.ahi) > REPORTED_TOLERANCE:
            warnings.append(
                f"{place}: the AHI is given as {row.ahi:g}; its events make {ours:.1f}, which is used"
            )
    return member
