"""The files that a command is given, read study by study."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

import click

from sleepbounds.analysis import Basis
from sleepbounds.cli import BAD_INPUT, complain
from sleepbounds.cli.parallel import in_batches, on_all_cores
from sleepbounds.errors import InputError, MalformedError, UnsoundError, quoted
from sleepbounds.ingest.reading import read_source
from sleepbounds.ingest.sources import Source, SourceFinder, naming, sources_in
from sleepbounds.labfiles import UNKNOWN_LABEL, Details, folder_on_disk, one_for_each_study
from sleepbounds.study import Study
from sleepbounds.study.limits import MAX_RECORDINGS
from sleepbounds.study.pooling import pooled

_Result = TypeVar("_Result")
_Reader = Callable[[Source, Details, Basis], Study]
_Piece = Source | InputError | Path
"""A Path stands for a memory-mapped file. It is too large to send, so the other process maps it again."""
_Outcome = tuple[str | None, _Result | InputError]
"""A warning, if there is one, and the result or the refusal."""

# A batch is about 50 ms of work. Analysing a study takes as long as reading this many bytes of it.
_BYTES_PER_STUDY, _BYTES_IN_BATCH = 400_000, 5_000_000

files_argument = click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))


def read_whole(path: Path) -> bytes:
    """Read a file that holds no study, such as a key, a rule or a table."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise MalformedError(f"cannot be read: {error.strerror}", str(path)) from None


def unknown_labels_warning(study: Study, source: Source) -> str | None:
    unknown = [
        f"{quoted(each.what)} ({each.count})" for each in study.skipped if each.reason == UNKNOWN_LABEL
    ]
    if not unknown:
        return None
    return f"{source.place}: not counted, since the label is unknown: {', '.join(unknown)}"


def _process(
    work: Callable[[Study], _Result],
    reader: _Reader,
    details: Details,
    basis: Basis,
    pieces: Iterable[_Piece],
) -> list[_Outcome[_Result]]:
    """Read the studies, then apply `work`. This may run in another process, so it prints nothing.

    Reading them all first is a little quicker, since each step's code stays in the processor's cache.
    """
    read = [_read(piece, reader, details, basis) for piece in pieces]
    return [(None, each) if isinstance(each, InputError) else _worked(work, *each) for each in read]


def _read(
    piece: _Piece, reader: _Reader, details: Details, basis: Basis
) -> tuple[Study, Source] | InputError:
    if isinstance(piece, InputError):
        return piece
    try:
        source = next(sources_in(piece)) if isinstance(piece, Path) else piece
        return reader(source, details, basis), source
    except InputError as error:
        return error.with_traceback(None)


def _worked(work: Callable[[Study], _Result], study: Study, source: Source) -> _Outcome[_Result]:
    warning = unknown_labels_warning(study, source)
    try:
        with naming(source.place):
            return warning, work(study)
    except InputError as error:
        return warning, error.with_traceback(None)


def _portable(source: Source | InputError) -> _Piece:
    return source.path if isinstance(source, Source) and source.mapped else source


def _weight(piece: _Piece) -> int:
    return _BYTES_PER_STUDY + (len(piece.data) if isinstance(piece, Source) else 0)


def _one_for_each_study(files: Sequence[Path]) -> list[Path]:
    """Where several files make one study, the first stands for all."""
    names_in: dict[Path, set[str]] = {}
    for path in files:
        names_in.setdefault(path.parent, set()).add(path.name)
    for parent, names in names_in.items():
        with suppress(InputError):  # a file that cannot be read is reported in its turn
            names_in[parent] = set(one_for_each_study(dict.fromkeys(sorted(names)), folder_on_disk(parent)))
    return [path for path in files if path.name in names_in[path.parent]]


class Inputs:
    """A bad file or line is reported and passed over. `finish` then ends the command with status 2."""

    def __init__(self, files: Sequence[Path], pool: bool = False, reader: _Reader = read_source) -> None:
        """With `pool`, the files are the nights of one study, and a bad one leaves no result."""
        self._files, self._pool, self._reader = _one_for_each_study(files), pool, reader
        self.failures = 0

    def sources(self) -> Iterator[Source]:
        for source in self._sources_or_errors():
            if isinstance(source, InputError):
                self.refuse(source)
            else:
                yield source

    def each(self, work: Callable[[Study], _Result], details: Details, basis: Basis) -> Iterator[_Result]:
        if not self._pool:
            return self._one_by_one(work, details, basis)
        nights = list(islice(self._one_by_one(lambda study: study, details, basis), MAX_RECORDINGS + 1))
        return iter([] if self.failures else [work(pooled(nights))])

    def only(self, details: Details, basis: Basis) -> Study:
        """For a command that takes one study."""
        studies = list(islice(self.each(lambda study: study, details, basis), 2))
        self.finish()
        if len(studies) != 1:
            raise UnsoundError("one study is needed, and this holds several", str(self._files[0]))
        return studies[0]

    def _one_by_one(
        self, work: Callable[[Study], _Result], details: Details, basis: Basis
    ) -> Iterator[_Result]:
        return self._results(
            _process(work, self._reader, details, basis, [piece]) for piece in self._sources_or_errors()
        )

    def each_on_all_cores(
        self, work: Callable[[Study], _Result], details: Details, basis: Basis
    ) -> Iterator[_Result]:
        """Like `each`, for `work` that prints nothing. It and its results must pickle."""
        if self._pool:
            return self.each(work, details, basis)
        batches = in_batches(map(_portable, self._sources_or_errors()), _weight, _BYTES_IN_BATCH)
        return self._results(on_all_cores(partial(_process, work, self._reader, details, basis), batches))

    def _sources_or_errors(self) -> Iterator[Source | InputError]:
        finder = SourceFinder()
        for path in self._files:
            try:
                yield from finder.sources_in(path)
            except InputError as error:
                yield error

    def _results(self, batches: Iterable[list[_Outcome[_Result]]]) -> Iterator[_Result]:
        for warning, result in chain.from_iterable(batches):
            if warning:
                complain(warning)
            if isinstance(result, InputError):
                self.refuse(result)
            else:
                yield result

    def refuse(self, error: InputError) -> None:
        complain(error)
        self.failures += 1

    def finish(self) -> None:
        if self.failures:
            raise click.exceptions.Exit(BAD_INPUT)
