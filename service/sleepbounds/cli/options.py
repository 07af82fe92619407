"""Options that several commands share, and turning their values into analysis `Options` and `Details`."""

from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import click
from click import option
from click.core import ParameterSource

from sleepbounds.analysis import OPTION_NAMES, Basis, Options, parse_options
from sleepbounds.errors import InputError
from sleepbounds.ingest.file_sets import files_under, parse_pattern, sets_among
from sleepbounds.ingest.reading import read_hypnodensity
from sleepbounds.ingest.sources import sources_in
from sleepbounds.labfiles import Details
from sleepbounds.labfiles.detail_table import DETAILS, Detail
from sleepbounds.rules import Policy
from sleepbounds.stats import DEFAULT_METHOD, Method, Sides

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


def plot_option(help_text: str) -> Callable[[Command], Command]:
    def check(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in (".svg", ""):
            raise click.BadParameter("a plot is SVG, so name the file .svg")
        return path

    return option("--plot", type=FILE, metavar="FILE.svg", callback=check, help=help_text)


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


def _detail_options(*names: str) -> Callable[[Command], Command]:
    def one(detail: Detail) -> Callable[[Command], Command]:
        help_text = f"{detail.label}. {detail.hint}".rstrip(". ") + (
            "; repeatable." if detail.repeats else "."
        )
        declared = partial(option, f"--{detail.name}", detail.field, help=help_text)
        if detail.is_flag:
            return declared(is_flag=True, default=None)
        listed = f"[{'|'.join(detail.choices)}]" if detail.choices and not detail.repeats else "VALUE"
        return declared(type=detail.parse, metavar=listed, multiple=detail.repeats)

    return stacked(*(one(DETAILS[name]) for name in names))


_OF_FILES = ("time-zone", "date-order", "stamped-at", "epoch-seconds")
file_options = _detail_options(*_OF_FILES)
reading_options = _detail_options("start", *_OF_FILES)
scoring_options = _detail_options("hypopnea-rule", "study-type", "scored")
details_options = stacked(
    _detail_options(*DETAILS),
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
    typed = ((each, given.get(each.field)) for each in DETAILS.values())
    values: dict[str, Any] = {
        each.field: frozenset(v) if each.repeats else v for each, v in typed if v is not None
    }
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
