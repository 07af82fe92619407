"""The files that a command is given, and the options that supply what they lack."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import click

from sleepbounds.analysis import Basis
from sleepbounds.api.reading import Source, naming, read_source, sources_in
from sleepbounds.cli import BAD_INPUT, complain
from sleepbounds.cli.options import Command, choice, stacked
from sleepbounds.errors import InputError, quoted
from sleepbounds.labfiles import UNKNOWN_LABEL, DateOrder, Details, Stamp, is_second_half
from sleepbounds.labfiles.typed import parse_start, parse_zone
from sleepbounds.study import Condition, EventKind, HypopneaRule, Study, StudyType

_Result = TypeVar("_Result")


def files_argument(command: Command) -> Command:
    return click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))(command)


def reading_options(command: Command) -> Command:
    """Those that place a file's times."""
    option = click.option
    return stacked(
        option("--start", type=parse_start, metavar="TIME", help="When the recording began."),
        option("--time-zone", type=parse_zone, metavar="ZONE", help="Of a file's local times."),
        option("--date-order", type=choice(DateOrder)),
        option("--stamped-at", type=choice(Stamp), help="What an event's one time stands for."),
        option("--epoch-seconds", "epoch_s", type=float, help="For stages that are listed without a length."),
    )(command)


def details_options(command: Command) -> Command:
    option = click.option
    return stacked(
        option("--patient", help="Patient/ID, SYSTEM|VALUE, or a record number."),
        option("--study-id", help="SYSTEM|VALUE, or an accession number."),
        option("--birth-date", type=date.fromisoformat, metavar="YYYY-MM-DD"),
        option("--epworth", type=int),
        option("--bmi", "body_mass_index", type=float),
        option("--condition", "conditions", type=choice(Condition), multiple=True, metavar="NAME"),
        option("--problem-list-complete", is_flag=True, default=None, help="No other condition is present."),
        option("--hypopnea-rule", type=choice(HypopneaRule)),
        option("--study-type", type=choice(StudyType)),
        option(
            "--scored", type=choice(EventKind), multiple=True, metavar="KIND", help="Looked for; repeatable."
        ),
        option("--recording-hours", type=float, help="For a home test."),
        reading_options,
    )(command)


def details_from(given: dict[str, Any]) -> Details:
    """The details among a command's arguments."""
    enums = {
        "hypopnea_rule": HypopneaRule,
        "study_type": StudyType,
        "date_order": DateOrder,
        "stamped_at": Stamp,
    }
    values = {name: given[name] for name in Details.__struct_fields__ if given.get(name) is not None}
    values |= {name: kind(values[name]) for name, kind in enums.items() if name in values}
    values["conditions"] = frozenset(map(Condition, values.get("conditions", ())))
    values["scored"] = frozenset(map(EventKind, values.get("scored", ())))
    return Details(**values)


def unknown_labels_warning(study: Study, source: Source) -> str | None:
    unknown = [
        f"{quoted(each.what)} ({each.count})" for each in study.skipped if each.reason == UNKNOWN_LABEL
    ]
    if not unknown:
        return None
    return f"{source.place}: not counted, since the label is unknown: {', '.join(unknown)}"


class Inputs:
    """A bad file or line is reported and passed over. `finish` then ends the command with status 2."""

    def __init__(self, files: Sequence[Path]) -> None:
        names = {str(path) for path in files}
        self._files = [path for path in files if not is_second_half(str(path), names)]
        self.failures = 0

    def sources(self) -> Iterator[Source]:
        for path in self._files:
            try:
                yield from sources_in(path)
            except InputError as error:
                self.refuse(error)

    def each(self, work: Callable[[Study], _Result], details: Details, basis: Basis) -> Iterator[_Result]:
        for source in self.sources():
            try:
                study = read_source(source, details, basis)
                if warning := unknown_labels_warning(study, source):
                    complain(warning)
                with naming(source.place):
                    result = work(study)
            except InputError as error:
                self.refuse(error)
            else:
                yield result

    def refuse(self, error: InputError) -> None:
        complain(error)
        self.failures += 1

    def finish(self) -> None:
        if self.failures:
            raise click.exceptions.Exit(BAD_INPUT)
