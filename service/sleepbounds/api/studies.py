"""Analysis from a program or a notebook, with options as keywords."""

import math
import secrets
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sleepbounds import analysis
from sleepbounds.analysis import Analysis, Basis, IndexResult, parse_options
from sleepbounds.analysis.measurement import as_reported
from sleepbounds.errors import UnsoundError
from sleepbounds.fhir import Stamp, result_bundle
from sleepbounds.indices import grade, severity
from sleepbounds.ingest.basis import hl7_site, load_basis
from sleepbounds.result.flat import Row, flat_row
from sleepbounds.stats import DEFAULT_METHOD, MS_PER_HOUR, Night, estimate
from sleepbounds.stats.checks import check_not_negative
from sleepbounds.study import Identifier, Study
from sleepbounds.study.limits import MAX_RECORDING_HOURS, MAX_RECORDINGS
from sleepbounds.study.vocabulary import ADULT_THRESHOLDS, CHILD_THRESHOLDS

LONGEST_HOURS = MAX_RECORDING_HOURS * MAX_RECORDINGS


def analyze(
    study: Study,
    *,
    policy: str | None = None,
    method: str | None = None,
    confidence: float | None = None,
    sides: str | None = None,
    rules: Sequence[str] = (),
    headline: str | None = None,
    basis: Basis | None = None,
    brief: bool = False,
) -> Analysis:
    """Indices, ledger and verdicts. Pass `basis=load_basis()` in a loop, to read the settings once.

    `brief` is quicker, and leaves out only what `as_fhir`, `as_hl7` and `as_row` do not use.
    """
    basis = basis or load_basis()
    single = {
        "policy": policy,
        "method": method,
        "confidence": confidence,
        "sides": sides,
        "headline": headline,
    }
    given = {name: [str(value)] for name, value in single.items() if value is not None}
    options = parse_options({**given, "rule": [rules] if isinstance(rules, str) else rules}, basis)
    return analysis.analyze(study, options, basis, brief=brief)


def interval(
    events: int | ArrayLike,
    hours: float,
    *,
    method: str = DEFAULT_METHOD,
    confidence: float = 0.95,
    sides: str = "both",
    child: bool = False,
    reported: float | None = None,
    basis: Basis | None = None,
) -> IndexResult:
    """One rate, from a count or from the events' onsets in seconds on a clock that runs only in sleep.

    `reported` is the lab's own index for that count. It is then the value, and is what is graded.

    >>> interval(81, 5.78, method="poisson").interval
    Interval(lower=11.12..., upper=17.41...)
    """
    basis = basis or load_basis()
    options = parse_options({"method": [method], "confidence": [str(confidence)], "sides": [sides]}, basis)
    sample = (_night(np.asarray(events, np.float64), hours),)
    thresholds = CHILD_THRESHOLDS if child else ADULT_THRESHOLDS
    found = estimate(sample, thresholds, options.method, options.confidence, options.sides, basis.constants)
    if reported is not None:
        check_not_negative(reported, "reported")
        found = as_reported(found, reported)
    return IndexResult(found, sample, severity(found.lower, found.upper, child), grade(found.value, child))


def as_json(analysis: Analysis) -> dict[str, Any]:
    """The result as plain data, unrounded. A bound that does not exist is None."""
    return analysis.result.as_json()


def as_row(analysis: Analysis) -> Row:
    """One flat row, as `analyze --format csv` prints it. A list of them is ready for `pandas.DataFrame`."""
    return flat_row(analysis.result)


def as_fhir(analysis: Analysis) -> bytes:
    """The result Bundle, as JSON, with new ids."""
    return result_bundle(analysis.result, Stamp(uuid.uuid4().hex, datetime.now(UTC)))


def _night(events: NDArray[np.float64], hours: float) -> Night:
    if not 1 / 3600 <= hours <= LONGEST_HOURS:
        raise UnsoundError(f"must be from one second to {LONGEST_HOURS} h, not {hours:g}", "hours")
    clock_ms = hours * MS_PER_HOUR
    if events.ndim == 0:
        if not (math.isfinite(events) and events >= 0 and events % 1 == 0):
            raise UnsoundError(f"must be a whole number, 0 or more, not {events:g}", "events")
        return Night(int(events), clock_ms)
    if events.ndim > 1 or not np.all((events >= 0) & (events <= hours * 3600)):
        raise UnsoundError(f"must be a list of seconds from 0 to {hours * 3600:g}", "events")
    return Night(len(events), round(clock_ms), np.sort(np.rint(events * 1000).astype(np.int64)))


def as_hl7(analysis: Analysis) -> bytes:
    """The result as an ORU^R01, with a new control id.

    A patient with no record number is named under our own assigning authority, which matches nobody.
    """
    from sleepbounds import hl7

    study, site = analysis.study, hl7_site(analysis.basis)
    status = hl7.ResultStatus.PRELIMINARY if study.preliminary else hl7.ResultStatus.FINAL
    header = hl7.Header(secrets.token_hex(10), datetime.now(UTC), status)
    write = partial(hl7.result_message, analysis.result, header, site=site)
    try:
        return write()
    except hl7.UnknownPatientError:
        reference = study.patient and study.patient.link.reference
        return write(patient=Identifier(hl7.OWN_AUTHORITY, reference or "UNKNOWN"))
