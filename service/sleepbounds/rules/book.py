"""All the rules of a site, each in all its versions."""

from collections.abc import Mapping, Sequence
from datetime import date
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from pathlib import Path

from msgspec import Struct

from sleepbounds.errors import MalformedError, SettingsError, quoted
from sleepbounds.rules.parse import parse_rule
from sleepbounds.rules.rule import Rule

SHIPPED_IDS = (
    "osa-adult", "icsd3-osa", "icsd3tr-osa", "osa-child", "plmd", "medicare-cpap", "oral-appliance",
    "central-apnea", "complex-sleep-apnea", "tirzepatide", "hgns",
)  # fmt: skip


class RuleBook(Struct, frozen=True, eq=False):
    versions: Mapping[str, tuple[Rule, ...]]
    """By rule id. Each version is listed before the versions that it replaces."""

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(self.versions)

    def get(self, rule_id: str, day: date | None = None) -> Rule:
        """The version in force on that day, or else the nearest. With no day, the newest."""
        if rule_id not in self.versions:
            raise MalformedError(f"unknown rule {quoted(rule_id)}; choose from {', '.join(self.versions)}")
        versions, wanted = self.versions[rule_id], day or date.max
        return min(versions, key=lambda rule: _days_away(rule, wanted)) if versions[1:] else versions[0]


def _days_away(rule: Rule, day: date) -> int:
    return max((rule.in_force_from - day).days, (day - rule.in_force_until).days, 0)


def shipped_rule_files() -> dict[str, bytes]:
    folder = Path(__file__).parent / "shipped"
    return {f"{rule_id}.toml": (folder / f"{rule_id}.toml").read_bytes() for rule_id in SHIPPED_IDS}


def parse_rules(files: Mapping[str, bytes]) -> RuleBook:
    """Parse the contents of rule files, keyed by file name. Their order does not affect the result."""
    by_id: dict[str, list[Rule]] = {}
    for name in sorted(files):
        rule = parse_rule(name, files[name])
        by_id.setdefault(rule.id, []).append(rule)
    ids = [each for each in SHIPPED_IDS if each in by_id] + sorted(by_id.keys() - SHIPPED_IDS)
    return RuleBook({each: _in_precedence(by_id[each]) for each in ids})


def _in_precedence(rules: Sequence[Rule]) -> tuple[Rule, ...]:
    for one, other in combinations(rules, 2):
        _refuse_clash(one, other)
    by_version = {rule.version: rule for rule in rules}
    for rule in rules:
        for named in rule.replaces:
            if not any(_covers(named, version) for version in by_version):
                raise SettingsError(
                    f"{rule.id} has no version {quoted(named)}", f"{rule.file_name}, replaces"
                )
    replaced = {one.version: [other.version for other in rules if _replaces(one, other)] for one in rules}
    try:
        order = list(TopologicalSorter(replaced).static_order())
    except CycleError as error:
        place = f"{by_version[error.args[1][0]].file_name}, replaces"
        raise SettingsError("this version would end up replacing itself", place) from None
    return tuple(by_version[version] for version in reversed(order))


def _covers(named: str, version: str) -> bool:
    """`1` covers `1.1`, so that a site's rule still replaces a shipped one after that is corrected."""
    return f"{version}.".startswith(f"{named}.")


def _replaces(one: Rule, other: Rule) -> bool:
    if one is other:
        return one.version in one.replaces
    return any(_covers(named, other.version) for named in one.replaces)


def _refuse_clash(one: Rule, other: Rule) -> None:
    """Two versions may be in force at once only if one names the other in `replaces`."""
    place = f"{one.file_name} and {other.file_name}"
    if one.version == other.version:
        cause = f"both are version {quoted(one.version)} of {one.id}; give one another id or version"
        raise SettingsError(cause, place)
    overlap = one.in_force_from <= other.in_force_until and other.in_force_from <= one.in_force_until
    if overlap and not (_replaces(one, other) or _replaces(other, one)):
        raise SettingsError(
            f"versions {quoted(one.version)} and {quoted(other.version)} of {one.id} are in force at once; "
            'change the id or the dates, or name the one that gives way in replaces = ["VERSION"]',
            place,
        )
