"""Options that several commands share, and turning their values into analysis `Options` and `Details`."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import click
from click import option
from click.core import ParameterSource

from sleepbounds.analysis import OPTION_NAMES, Basis, Options, parse_options
from sleepbounds.errors import InputError
from sleepbounds.ingest.file_sets import files_under, parse_pattern, sets_among
from sleepbounds.ingest.reading import read_hypnodensity, sources_in
from sleepbounds.labfiles import DateOrder, Details, StampedAt
from sleepbounds.labfiles.details import parse_pap_start, parse_start, parse_zone
from sleepbounds.rules import Policy
from sleepbounds.stats import DEFAULT_METHOD, Method, Sides
from sleepbounds.study import Condition, EventKind, HypopneaRule, StudyType

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)
DAY = click.DateTime(["%Y-%m-%d"])


def choice(values: Iterable[StrEnum]) -> click.Choice[str]:
    return click.Choice([member.value for member in values], case_sensitive=False)


def stacked(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several options as one decorator."""

    def decorate(command: Command) -> Command:
        for add_option in reversed(options):
            command = add_option(command)
        return command

    return decorate


def format_option(*formats: str) -> Callable[[Command], Command]:
    kind = click.Choice(formats, case_sensitive=False)
    return option("--format", "output_format", type=kind, default=formats[0], show_default=True)


def address_options(default_port: int) -> Callable[[Command], Command]:
    ports = click.IntRange(0, 65535)
    return stacked(
        option("--host", default="127.0.0.1", show_default=True, help="The address to listen on."),
        option("--port", default=default_port, show_default=True, type=ports, help="0 picks one."),
    )


output_option = option("--output", "-o", type=click.Path(path_type=Path), help="Write here instead.")
confidence_option = option(
    "--confidence", type=float, default=0.95, show_default=True, help="From 0.5 to 0.999."
)
method_option = option("--method", type=choice(Method), default=DEFAULT_METHOD.value, show_default=True)
interval_options = stacked(
    method_option,
    confidence_option,
    option("--sides", type=choice(Sides), default=Sides.BOTH.value, help="For a one-sided bound."),
)
analysis_options = stacked(
    option("--policy", type=choice(Policy), help="By default the site's, or else standard."),
    interval_options,
    option("--rule", multiple=True, metavar="ID", help="Repeatable. By default, all."),
    option("--headline", metavar="ID", help="The rule that the conclusion speaks of."),
)


def options_as_text(given: dict[str, Any]) -> dict[str, list[str]]:
    """The analysis options that were typed, as a query string would give them. Defaults are left out."""
    source = click.get_current_context().get_parameter_source
    typed = (name for name in OPTION_NAMES if source(name) is ParameterSource.COMMANDLINE)
    return {name: list(given[name]) if name == "rule" else [str(given[name])] for name in typed}


def options_from(given: dict[str, Any], basis: Basis) -> Options:
    return parse_options(options_as_text(given), basis)


file_options = stacked(
    option("--time-zone", type=parse_zone, metavar="ZONE", help="Of a file's local times."),
    option("--date-order", type=choice(DateOrder)),
    option("--stamped-at", type=choice(StampedAt), help="What an event's one time stands for."),
    option("--epoch-seconds", "epoch_s", type=float, help="For stages that are listed without a length."),
)
reading_options = stacked(
    option("--start", type=parse_start, metavar="TIME", help="When the recording began."), file_options
)
scoring_options = stacked(
    option("--hypopnea-rule", type=choice(HypopneaRule)),
    option("--study-type", type=choice(StudyType)),
    option("--scored", type=choice(EventKind), multiple=True, metavar="KIND", help="Looked for; repeatable."),
)
details_options = stacked(
    option("--patient", help="Patient/ID, SYSTEM|VALUE, or a record number."),
    option("--patient-name", metavar="'FAMILY, GIVEN'"),
    option("--study-id", help="SYSTEM|VALUE, or an accession number."),
    option("--birth-date", type=date.fromisoformat, metavar="YYYY-MM-DD"),
    option("--epworth", type=int),
    option("--bmi", "body_mass_index", type=float),
    option("--condition", "conditions", type=choice(Condition), multiple=True, metavar="NAME"),
    option("--problem-list-complete", is_flag=True, default=None, help="No other condition is present."),
    scoring_options,
    option("--recording-hours", type=float, help="For a home test."),
    option(
        "--pap-start",
        type=parse_pap_start,
        metavar="TIME",
        help="Of a split night: seconds, or a clock time.",
    ),
    reading_options,
    option("--hypnodensity", type=FILE, help="Stage probabilities by epoch: YASA's CSV, or JSON."),
)
pool_option = option("--pool", is_flag=True, help="Take the files as the nights of one study.")


pattern_option = option(
    "--name-pattern",
    type=parse_pattern,
    metavar="PATTERN",
    help="Where a file's name has the record number, as in {patient}_*.csv.",
)


def details_from(given: dict[str, Any]) -> Details:
    enums = {
        "hypopnea_rule": HypopneaRule,
        "study_type": StudyType,
        "date_order": DateOrder,
        "stamped_at": StampedAt,
    }
    values = {name: given[name] for name in Details.__struct_fields__ if given.get(name) is not None}
    values |= {name: kind(values[name]) for name, kind in enums.items() if name in values}
    values["conditions"] = frozenset(map(Condition, values.get("conditions", ())))
    values["scored"] = frozenset(map(EventKind, values.get("scored", ())))
    if path := given.get("hypnodensity"):
        _check_one_study(click.get_current_context().params.get("files", ()))
        values["hypnodensity"] = read_hypnodensity(path)
    return Details(**values)


def _check_one_study(files: Sequence[Path]) -> None:
    """One night's hypnodensity would give every other night the wrong stages."""
    sets = sets_among(each for path in files for each in (files_under(path) if path.is_dir() else [path]))
    paths = [each.folder / name for each in sets for name in each.to_open]
    # A pipe can be read only once, so it is taken for one study.
    studies = (source for path in paths for source in (sources_in(path) if path.is_file() else [path]))
    if list(islice(studies, 1, 2)):
        raise InputError("it belongs to one night, and the files hold several", "--hypnodensity")
