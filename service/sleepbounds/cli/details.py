"""The options that supply what a file lacks."""

from datetime import date
from typing import Any

import click

from sleepbounds.cli.options import Command, choice, stacked
from sleepbounds.labfiles import DateOrder, Details, Stamp
from sleepbounds.labfiles.typed import parse_start, parse_zone
from sleepbounds.study import Condition, EventKind, HypopneaRule, StudyType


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
