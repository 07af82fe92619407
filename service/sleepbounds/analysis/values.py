"""What an analysis found, with the study and the events that it was found in."""

from msgspec import Struct

from sleepbounds.analysis.basis import Basis
from sleepbounds.analysis.options import Options
from sleepbounds.result import Rate, Result
from sleepbounds.rules import Decision, Evidence
from sleepbounds.stats import Estimate, Interval, Sample
from sleepbounds.study import Index, Recording, Scoring, Study


class IndexResult(Struct, frozen=True, eq=False):
    estimate: Estimate
    sample: Sample
    severity: str | None
    """Such as `mild`, or `mild-to-moderate` where the interval spans a threshold."""
    measured_severity: str | None

    @property
    def interval(self) -> Interval:
        return Interval(self.estimate.lower, self.estimate.upper)


Indices = dict[Index, IndexResult]


def rate_of(index: IndexResult) -> Rate:
    found = index.estimate
    return Rate(
        value=found.value,
        events=found.events,
        hours=found.hours,
        method=found.method,
        lower=found.lower,
        upper=found.upper,
        intervals=dict(found.intervals),
        p_at_least={f"{threshold:g}": p for threshold, p in found.p_at_least.items()},
        severity=index.severity,
        measured_severity=index.measured_severity,
        retest=found.retest_interval,
    )


class Analysis(Struct, frozen=True, eq=False, kw_only=True):
    """The result, beside what it was made from. Only `result` is sealed and written."""

    study: Study
    options: Options
    basis: Basis
    scorings: tuple[tuple[Recording, Scoring], ...]
    """What `indices` were counted from."""
    indices: Indices
    """Pooled over nights, by the consensus of several scorers, and before the start of PAP."""
    treated: Indices | None
    """The indices of the time on therapy, where the study also has a diagnostic part."""
    evidence: Evidence
    decisions: dict[str, Decision]
    result: Result

    @property
    def conclusion(self) -> str:
        return self.result.conclusion
