"""Options that several commands share."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

import click

from sleepbounds.analysis import OPTION_NAMES, Basis, Options, parse_options
from sleepbounds.rules import Policy
from sleepbounds.stats import Method, Sides

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)
DAY = click.DateTime(["%Y-%m-%d"])


def choice(values: Iterable[StrEnum]) -> click.Choice[str]:
    return click.Choice([member.value for member in values], case_sensitive=False)


def stacked(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several options as one decorator."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def format_option(*formats: str) -> Callable[[Command], Command]:
    kind = click.Choice(formats, case_sensitive=False)
    return click.option("--format", "output_format", type=kind, default=formats[0], show_default=True)


def output_option(command: Command) -> Command:
    option = click.option("--output", "-o", type=click.Path(path_type=Path), help="Write here instead.")
    return option(command)


def address_options(default_port: int) -> Callable[[Command], Command]:
    ports = click.IntRange(0, 65535)
    return stacked(
        click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on."),
        click.option("--port", default=default_port, show_default=True, type=ports, help="0 picks one."),
    )


def confidence_option(command: Command) -> Command:
    option = click.option(
        "--confidence", type=float, default=0.95, show_default=True, help="From 0.5 to 0.999."
    )
    return option(command)


def method_option(command: Command) -> Command:
    option = click.option("--method", type=choice(Method), default=Method.EMPIRICAL.value, show_default=True)
    return option(command)


def interval_options(command: Command) -> Command:
    return stacked(
        method_option,
        confidence_option,
        click.option("--sides", type=choice(Sides), default=Sides.BOTH.value, help="For a one-sided bound."),
    )(command)


def analysis_options(command: Command) -> Command:
    return stacked(
        click.option("--policy", type=choice(Policy), help="By default, each rule's own."),
        interval_options,
        click.option("--rule", multiple=True, metavar="ID", help="Repeatable. By default, all."),
        click.option("--headline", metavar="ID", help="The rule that the conclusion speaks of."),
    )(command)


def options_as_text(given: dict[str, Any]) -> dict[str, list[str]]:
    """The analysis options among a command's arguments, as a query string would give them."""
    rules = {"rule": list(given["rule"])} if given["rule"] else {}
    others = (name for name in OPTION_NAMES if name != "rule" and given.get(name) is not None)
    return rules | {name: [str(given[name])] for name in others}


def options_from(given: dict[str, Any], basis: Basis) -> Options:
    return parse_options(options_as_text(given), basis)
