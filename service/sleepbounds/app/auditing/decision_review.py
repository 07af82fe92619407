"""Comparing the decisions that were taken with the record as it stood on the day of each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from enum import StrEnum
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from sleepbounds.app.auditing.period_report import Case, case_of
from sleepbounds.app.patients.holds import HELD_NOTE, is_held
from sleepbounds.app.results.rule_of_the_day import NoRuleError, result_under, rule_of_the_day
from sleepbounds.app.results.stored_reports import StoredReport, stored_report
from sleepbounds.app.service import Service
from sleepbounds.ingest.basis import hl7_site
from sleepbounds.record.revisions import KnownRevision, known_on
from sleepbounds.record.rows import AnalysisRow
from sleepbounds.rules import Policy, Verdict
from sleepbounds.store import studies, withdrawals
from sleepbounds.store.contents import DamagedError
from sleepbounds.store.patients import SEVERAL_PATIENTS, are_several, filed_under, resolve
from sleepbounds.study.patient_key import is_bare
from sleepbounds.tabular.decisions import TakenDecision


class ReviewFinding(StrEnum):
    UNSUPPORTED = "unsupported"
    UNCERTAIN_DENIAL = "uncertain-denial"
    UNMATCHED = "unmatched"


class ReviewedDecision(Struct, frozen=True):
    line: int
    study: str | None
    patient: str | None
    decided_on: date
    rule: str
    approved: bool
    findings: tuple[ReviewFinding, ...] = ()
    """Empty where the rule supports the decision, and a denial was clear."""
    notes: tuple[str, ...] = ()
    policy: Policy | None = None
    verdict: str | None = None
    reconstructed: bool = False
    case: Case | None = None


class Review(Struct, frozen=True):
    decisions: int
    counts: dict[ReviewFinding, int]
    reconstructed: int
    listed: list[ReviewedDecision]
    """The decisions with a finding."""
    outside_period: int
    """The rows that were not reviewed, because of their date."""

    @property
    def holds(self) -> bool:
        return not (self.counts[ReviewFinding.UNSUPPORTED] or self.counts[ReviewFinding.UNMATCHED])


def review_of(decisions: Iterable[ReviewedDecision], outside_period: int) -> Review:
    listed, reconstructed = [], Counter[bool]()
    for reviewed in decisions:
        reconstructed[reviewed.reconstructed] += 1
        if reviewed.findings:
            listed.append(reviewed)
    counts = {finding: sum(finding in each.findings for each in listed) for finding in ReviewFinding}
    return Review(reconstructed.total(), counts, reconstructed[True], listed, outside_period)


class _NoMatch(Exception):
    """A decision matches no study. The text says why."""


def review_decisions(
    service: Service, decisions: Sequence[TakenDecision], default_rule: str, policy: Policy | None = None
) -> Iterator[ReviewedDecision]:
    """Review each decision under `policy`, or else under the site's of that time, or its rule's own."""
    with service.database.reading() as connection:
        patients = resolve(connection, {each.patient for each in decisions if each.patient})
    spellings = {rule.lower(): rule for rule in service.basis.rules.ids}
    for taken in decisions:
        rule = spellings.get(taken.rule.lower(), taken.rule) if taken.rule else default_rule
        row = ReviewedDecision(taken.line, taken.study, taken.patient, taken.day, rule, taken.approved)
        try:
            for known in _candidates(service, taken, patients.get(taken.patient or "", set())):
                reviewed = _reviewed(service, row, known, policy)
                if reviewed.verdict != Verdict.NOT_APPLICABLE:
                    break
        except (_NoMatch, NoRuleError, DamagedError) as why:
            reviewed = replace(row, findings=(ReviewFinding.UNMATCHED,), notes=(str(why),))
        yield reviewed


def _candidates(service: Service, taken: TakenDecision, patients: set[str]) -> list[KnownRevision]:
    """The study that the row names, or else the patient's, the latest first. Never empty."""
    by_study: dict[str, list[AnalysisRow]] = defaultdict(list)
    for revision in _revisions(service, taken, patients):
        by_study[revision.study_id].append(revision)
    with service.database.reading() as connection:
        withdrawn = {study_id: withdrawals.of_study(connection, study_id) for study_id in by_study}
    known, gone = [], False
    for study_id, rows in by_study.items():
        is_by_then = partial(_is_by_end_of, service, taken.day, max(rows, key=lambda each: each.revision))
        if (withdrawal := withdrawn[study_id]) and is_by_then(withdrawal.withdrawn_at):
            gone = True
        elif found := known_on(taken.day, rows, is_by_then):
            known.append(found)
    if taken.study:
        # An identifier that was freed and used again meant the study that held it then.
        known = [each for each in known if not each.reconstructed] or known
    else:
        known = [each for each in known if each.revision.study_day or not each.reconstructed]
    if not known:
        raise _NoMatch(
            "the study had been withdrawn" if gone else "no study is known to have existed by then"
        )
    if taken.study and len(known) > 1:
        raise _NoMatch("several studies have this identifier; give the patient, or write SYSTEM|VALUE")
    return sorted(known, key=lambda each: _order_in_time(each.revision), reverse=True)


def _is_by_end_of(service: Service, day: date, revision: AnalysisRow, moment: datetime) -> bool:
    """The day ends in the lab's zone. That takes a record to find, and matters only within a day of it."""
    if abs((moment.date() - day).days) <= 1:
        start = _stored(service, revision).entry.study.start
        moment = moment.astimezone(hl7_site(service.basis).zone or (start and start.tzinfo) or UTC)
    return moment.date() <= day


def _stored(service: Service, revision: AnalysisRow) -> StoredReport:
    if (stored := stored_report(service, revision.id)) is None:
        raise DamagedError(f"record {revision.record_number} is missing")
    return stored


def _order_in_time(revision: AnalysisRow) -> tuple[date, int]:
    return revision.study_day or revision.recorded_at.date(), revision.record_number


def _revisions(service: Service, taken: TakenDecision, patients: set[str]) -> list[AnalysisRow]:
    with service.database.reading() as connection:
        filed = filed_under(connection, patients)
        if taken.patient and not filed:
            raise _NoMatch("no stored study is of this patient")
        of_patient = studies.revisions_of_patient(connection, patients)
        if taken.study is None:
            if is_bare(taken.patient or "") and are_several(connection, filed):
                raise _NoMatch(SEVERAL_PATIENTS)
            return of_patient
        found = studies.revisions_of_identifier(connection, taken.study)
    own = [each for each in found if not taken.patient or each in of_patient]
    if not own:
        raise _NoMatch("this study is another patient's" if found else "no stored study has this identifier")
    return own


def _reviewed(
    service: Service, row: ReviewedDecision, known: KnownRevision, policy: Policy | None
) -> ReviewedDecision:
    stored = _stored(service, known.revision)
    rule = rule_of_the_day(service.basis, stored, row.rule, row.decided_on)
    result = result_under(stored, rule)
    verdicts, policy = result.decisions[rule.id], policy or stored.basis.site.policy or rule.policy
    verdict = verdicts.by_policy[policy]
    findings = {
        ReviewFinding.UNSUPPORTED: row.approved != (verdict == Verdict.ELIGIBLE),
        ReviewFinding.UNCERTAIN_DENIAL: verdicts.uncertain and not row.approved,
    }
    notes = {
        "the scoring was preliminary": result.preliminary,
        "withdrawn since": bool(stored.withdrawal),
        HELD_NOTE: not stored.withdrawal and is_held(service, stored.entry.study_id),
    }
    return replace(
        row,
        findings=tuple(finding for finding, holds in findings.items() if holds),
        notes=tuple(note for note, holds in notes.items() if holds),
        policy=policy,
        verdict=verdict,
        reconstructed=known.reconstructed,
        case=case_of(stored.entry, rule.id, result),
    )
