"""What the audit commands print for people."""

from collections.abc import Iterator, Sequence

import msgspec

from sleepbounds.app.auditing.audit_report import AuditReport
from sleepbounds.app.auditing.decision_review import Review, ReviewedDecision, ReviewFinding
from sleepbounds.app.auditing.period_report import Case, PeriodReport
from sleepbounds.app.auditing.replay import Change, Replay
from sleepbounds.cli.render.output import counted, minute, paragraph, printable, table
from sleepbounds.cli.render.population_table import population_text
from sleepbounds.record import AnalysisEntry, Entry, Record, entries, result_in
from sleepbounds.record.entries import Act, ErasureEntry, WithdrawalEntry

_LONGEST_VALUE = 200
_LEFT_OUT_WORDS = {
    "undated": "with no date",
    "preliminary": "still preliminary",
    "not_analysed": "not analysed under this rule",
    "not_applicable": "to which the rule does not apply",
}
_FINDING_TITLES = {
    ReviewFinding.UNSUPPORTED: "Decisions that the rule does not support",
    ReviewFinding.UNCERTAIN_DENIAL: "Denials that were statistically uncertain",
    ReviewFinding.UNMATCHED: "Rows that match no study",
}
_CASE_HEADER = (
    "Patient",
    "Study",
    "Date",
    "Index (interval)",
    "Standard",
    "Inclusive",
    "Exclusive",
    "Report",
)


def report_text(report: AuditReport) -> Iterator[bytes]:
    yield _summary(report.summary).encode() + b"\n"
    for section in _review(report.review) if report.review else ():
        yield f"\n{section}\n".encode()
    yield f"\nVerdicts that depend on the policy: {report.summary.table.uncertain.count:,}\n".encode()
    for page in report.case_pages:
        yield f"\n{table(_CASE_HEADER, map(_case_row, page))}\n".encode()


def _summary(summary: PeriodReport) -> str:
    ends = (("from", summary.first_day), ("to", summary.last_day))
    period = "".join(f" {word} {day}" for word, day in ends if day)
    title = f"{summary.rule}: {counted(summary.table.studies.count, 'study', 'studies')}{period}"
    notes = ["Uncertain: the inclusive and exclusive verdicts differ. In brackets: Clopper-Pearson, 95%."]
    if summary.needs_information:
        notes.append(f"Counted as not eligible, for want of a fact: {summary.needs_information:,}.")
    apart = msgspec.structs.asdict(summary.left_out)
    if left_out := [f"{count:,} {_LEFT_OUT_WORDS[why]}" for why, count in apart.items() if count]:
        notes.append(f"Not counted: {'; '.join(left_out)}.")
    return "\n\n".join((title, population_text({"Studies": summary.table}), "\n".join(map(paragraph, notes))))


def _case_row(case: Case) -> tuple[str, ...]:
    names = (case.patient, case.study or "-", str(case.date or "-"))
    return *names, _figures(case), case.standard, case.inclusive, case.exclusive, case.report


def _figures(case: Case) -> str:
    if case.value is None:
        return "-"
    lower, upper = ("?" if bound is None else f"{bound:.2f}" for bound in (case.lower, case.upper))
    return f"{case.index} {case.value:.2f} ({lower}-{upper})"


def _review(review: Review) -> Iterator[str]:
    opening = f"{counted(review.decisions, 'decision')}, each judged as of its own date."
    if review.reconstructed:
        opening += (
            f" For {review.reconstructed:,} the study was loaded only later, so the lab's own dates"
            " stand in for the record (marked reconstructed)."
        )
    yield paragraph(opening)
    if review.outside_period:
        skipped = counted(review.outside_period, "decision")
        yield f"Not reviewed: {skipped} dated outside this period. Widen --from and --to."
    for finding, title in _FINDING_TITLES.items():
        yield f"{title}: {review.counts[finding]:,}"
        if listed := [each for each in review.listed if finding in each.findings]:
            judged = () if finding is ReviewFinding.UNMATCHED else ("Verdict", "Index (interval)", "Report")
            header = ("Line", "Patient", "Study", "Decided", "Rule", "Decision", *judged, "Notes")
            yield table(header, map(_decision_row, listed), ">")


def _decision_row(reviewed: ReviewedDecision) -> tuple[str, ...]:
    case = reviewed.case
    named = case or reviewed
    rule = f"{case.rule} v{case.rule_version}" if case else reviewed.rule
    judged = (f"{reviewed.verdict} ({reviewed.policy})", _figures(case), case.report) if case else ()
    notes = (*reviewed.notes, *(["reconstructed"] if reviewed.reconstructed else []))
    decision = (str(reviewed.decided_on), rule, "approved" if reviewed.approved else "denied")
    return str(reviewed.line), named.patient or "-", named.study or "-", *decision, *judged, "; ".join(notes)


def replay_lines(replay: Replay, output_format: str) -> Iterator[str]:
    if output_format == "json":
        changes = [
            change.difference._asdict()
            | {"explained_by": change.explained_by, "decisive": change.is_decisive}
            for change in replay.changes
        ]
        yield msgspec.json.encode(replay._asdict() | {"changes": changes}).decode()
        return
    if replay.failure:
        yield printable(f"{_name(replay)}: it cannot be made again: {replay.failure}")
    for change in replay.changes:
        why = f", explained by {change.explained_by}" if change.explained_by else ""
        yield f"{_change_line(replay, change)}{why}"


def _name(replay: Replay) -> str:
    return f"record {replay.record}, report {replay.report}" if replay.record else f"report {replay.report}"


def _change_line(replay: Replay, change: Change) -> str:
    path, stored, replayed = change.difference
    return printable(f"{_name(replay)}: {path}: {_value(stored)} -> {_value(replayed)}")


def _value(value: object) -> str:
    text = msgspec.json.encode(value).decode()
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."


class ReplayTally:
    def __init__(self) -> None:
        self._all = self._explained = self._faulty = self._decisive = 0
        self._decisive_lines: list[str] = []

    def add(self, replay: Replay) -> None:
        self._all += 1
        self._explained += replay.holds and bool(replay.changes)
        self._faulty += not replay.holds
        lines = [_change_line(replay, each) for each in replay.changes if each.is_decisive]
        self._decisive += bool(lines)
        self._decisive_lines += lines

    @property
    def holds(self) -> bool:
        return not self._faulty

    def text(self, is_what_if: bool) -> str:
        if is_what_if:
            words = ("would get another verdict", "could not be made again")
        else:
            words = ("with differences that a newer version explains", "with unexplained differences")
        counts = zip((self._explained, self._faulty), words, strict=True)
        found = ", ".join(f"{count:,} {what}" for count, what in counts if count)
        total = f"{counted(self._all, 'analysis', 'analyses')} replayed: {found or 'no difference'}."
        if not self._decisive:
            return total
        title = f"\nCounts and verdicts that changed, in {counted(self._decisive, 'analysis', 'analyses')}:"
        return "\n".join((title, *self._decisive_lines, "", total))


def erasure_line(record: Record[ErasureEntry]) -> str:
    entry = record.entry
    studies = counted(entry.studies, "study", "studies")
    what = f"{studies} from before {entry.before}" if entry.before else "a withdrawn study"
    numbers = ", ".join(map(str, entry.records)) or "none"
    return (
        f"erasure in record {record.number}, on {minute(record.sealed_at)} by {entry.caller}: "
        f"{what} (records {numbers}), because: {entry.reason}"
    )


def evidence_text(records: Sequence[Record[Entry]]) -> str:
    return "\n\n".join(map(_evidence_block, records))


def _evidence_block(record: Record[Entry]) -> str:
    patient, what, says = _evidence_parts(record)
    lines = [f"Record {record.number}, sealed {minute(record.sealed_at)}: {patient}", f"  {what}"]
    return "\n".join(
        paragraph(line, "      ") for line in (*lines, *(f"    {each}" for each in says if each))
    )


def _evidence_parts(record: Record[Entry]) -> tuple[str, str, list[str]]:
    """Whose the record is, what it is, and what it says."""
    entry = record.entry
    if isinstance(entry, entries.Review | entries.Attestation):
        return entry.patient, f"{entry.kind()} of {entry.report_id} by {entry.caller}", [entry.reason]
    if isinstance(entry, Act):
        return entry.patient, " to ".join(filter(None, (entry.kind(), entry.other))), [entry.reason]
    if isinstance(entry, WithdrawalEntry):
        return entry.patient, f"withdrawal of {', '.join(entry.reports)}", [entry.reason]
    assert isinstance(entry, AnalysisEntry), "the check refuses any other kind"
    decisions = result_in(record).decisions.items()
    verdicts = [f"{rule}: {each.verdict}" for rule, each in decisions if each.verdict != "not-applicable"]
    return entry.study.patient, f"report {entry.id}, revision {entry.revision}", verdicts
