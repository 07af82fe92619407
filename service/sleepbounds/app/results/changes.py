"""What differs between two analyses of one study."""

from collections.abc import Iterator
from typing import NamedTuple

from sleepbounds.app.results.stored_reports import StoredReport
from sleepbounds.errors import InputError
from sleepbounds.result import Result
from sleepbounds.study import Facts


class Change(NamedTuple):
    what: str
    before: str
    after: str


def changes_since(stored: StoredReport, result: Result, facts: Facts) -> Iterator[Change]:
    before, after = _findings(stored.result), _findings(result)
    try:
        before, after = before | _facts(stored.study.facts), after | _facts(facts)
    except InputError:  # today's reader refuses it under the old basis, so its facts are not known
        after |= _facts(facts)
    for what in before | after:
        if before.get(what) != after.get(what):
            absent = "not analysed" if what in result.decisions | stored.result.decisions else "none"
            yield Change(what, before.get(what) or absent, after.get(what) or absent)


def _findings(result: Result) -> dict[str, str | None]:
    """What a reader acts on. New wording alone is not worth another report in the chart."""
    found: dict[str, str | None] = {"status": "preliminary" if result.preliminary else "final"}
    for rule, each in result.decisions.items():
        found[rule] = each.verdict + (" (uncertain)" if each.uncertain else "")
    for index, rate in result.indices.items():
        found[index] = f"{rate.value:.1f}"
    return found


def _facts(facts: Facts) -> dict[str, str | None]:
    known = {
        "birth date": facts.birth,
        "Epworth score": facts.epworth,
        "body mass index": facts.body_mass_index,
        "conditions": ", ".join(sorted(facts.conditions)) or None,
    }
    return {what: None if value is None else str(value) for what, value in known.items()}
