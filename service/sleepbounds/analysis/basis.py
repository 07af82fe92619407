"""All that an analysis rests on besides the study and its options."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated

import msgspec

from sleepbounds.errors import SettingsError
from sleepbounds.rules import Policy, Rule, RuleBook, parse_rules, shipped_rule_files
from sleepbounds.scorers import StagingModel, parse_model, shipped_model_file
from sleepbounds.stats import SHIPPED, Constants
from sleepbounds.stats.constants import parse_constants
from sleepbounds.study import ScoreWindow

METHOD_VERSION = "3"
"""Raised whenever the same input and basis could give another count, number or verdict."""

METHOD, CONSTANTS, STAGING_MODEL, SITE = "method", "constants", "staging-model", "site"
RULES = "rules/"


class SiteChoices(msgspec.Struct, frozen=True, omit_defaults=True):
    """The settings that bear on a result, so are recorded with it."""

    headline_rule: str | None = None
    leading_rules: str = ""
    """Ids, separated by commas, of the rules that a report always gives in full."""
    policy: Policy | None = None
    """Replaces every rule's own policy."""
    problem_list_complete: bool = False
    """The site's feed always sends the whole problem list."""
    score_months_before: Annotated[int, msgspec.Meta(ge=0, le=1200)] = ScoreWindow().months_before
    score_days_after: Annotated[int, msgspec.Meta(ge=0, le=36_500)] = ScoreWindow().days_after

    @property
    def leading(self) -> list[str]:
        return self.leading_rules.replace(",", " ").split()


class Basis:
    """Rules, constants and models, by name, as the bytes that are stored to replay an analysis.

    Readers keep their code maps here too, under names of their own.
    """

    def __init__(self, parts: Mapping[str, bytes]) -> None:
        self.parts = dict(sorted(parts.items()))

    def __reduce__(self) -> tuple[type["Basis"], tuple[dict[str, bytes]]]:
        return Basis, (self.parts,)

    @cached_property
    def digest(self) -> str:
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in self.parts.items()}
        return hashlib.sha256(msgspec.json.encode(digests)).hexdigest()

    @property
    def method_version(self) -> str:
        return self.parts[METHOD].decode()

    @cached_property
    def rules(self) -> RuleBook:
        return parse_rules(
            {n.removeprefix(RULES): text for n, text in self.parts.items() if n.startswith(RULES)}
        )

    def with_only(self, *rules: Rule) -> "Basis":
        """A basis that applies these versions of rules whatever the study's day. It must not be stored."""
        basis = Basis(self.parts)
        basis.rules = RuleBook({rule.id: (rule,) for rule in rules})
        return basis

    @cached_property
    def constants(self) -> Constants:
        try:
            return parse_constants(self.parts[CONSTANTS])
        except (msgspec.DecodeError, UnicodeError) as error:
            raise SettingsError(f"not the output of `sleepbounds calibrate fit`: {error}") from None

    @cached_property
    def staging_model(self) -> StagingModel:
        return parse_model(self.parts[STAGING_MODEL])

    @cached_property
    def site(self) -> SiteChoices:
        return msgspec.json.decode(self.parts[SITE], type=SiteChoices)


def shipped_parts() -> dict[str, bytes]:
    return {
        METHOD: METHOD_VERSION.encode(),
        CONSTANTS: msgspec.json.encode(SHIPPED),
        STAGING_MODEL: shipped_model_file(),
        SITE: msgspec.json.encode(SiteChoices()),
        **{RULES + name: text for name, text in shipped_rule_files().items()},
    }
