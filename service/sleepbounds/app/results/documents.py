"""The report and the letter of one analysis, stored or not, under one of its rules."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, Self

from msgspec.structs import replace

from sleepbounds.analysis import Basis, Options
from sleepbounds.app.results.stored_reports import StoredReport
from sleepbounds.app.results.study_history import StudyHistory
from sleepbounds.errors import ConflictError, ForOperator, InputError
from sleepbounds.record.revisions import Standing
from sleepbounds.report.document import Filing, report_html
from sleepbounds.report.headline import under_rule
from sleepbounds.report.letter import letter_html
from sleepbounds.result import Result
from sleepbounds.study import Study


class Documents(NamedTuple):
    result: Result
    basis: Basis
    options: Options
    study: Study | None
    filing: Filing | None = None

    @classmethod
    def of_stored(cls, stored: StoredReport, history: StudyHistory, current_url: str | None = None) -> Self:
        """From the sealed result, the study read again, and the standing today."""
        result, study = stored.result, None
        with suppress(InputError):  # a later release may refuse what an earlier one took; the result stands
            result = replace(result, heading=stored.heading)
            study = stored.study
        return cls(result, stored.basis, stored.options, study, history.filing(stored, current_url))

    def under(self, rule: str | None) -> Self:
        return self._replace(result=under_rule(self.result, rule, self.basis, self.options, self.study))

    @property
    def is_in_force(self) -> bool:
        return self.filing is None or (self.filing.standing is Standing.CURRENT and not self.filing.is_held)

    def report_html(self) -> str:
        return report_html(self.result, self.study, self.filing)

    def letter_html(self, rule: str | None, links: Mapping[str, str] | None = None) -> str:
        """By default on the headline rule. A letter leaves the hospital, so only a current result has one."""
        if filing := self.filing:
            if filing.standing is Standing.WITHDRAWN:
                raise ConflictError("this study was withdrawn, so it has no letter")
            if filing.is_held:
                raise ConflictError(
                    ("this study is held, so it has no letter", ForOperator("; see `sleepbounds holds`"))
                )
            if filing.ending:
                raise ConflictError(
                    f"this revision is superseded; ask for the letter of {filing.ending.successor}"
                )
        return letter_html(
            self.result, rule or self.result.headline, self.basis.rules, self.study, self.filing, links
        )
