"""Adding the EHR's facts to a submission. They are stored with it, so that no later reading makes a call."""

from collections.abc import Callable
from typing import NamedTuple

import structlog
from msgspec.structs import replace

from sleepbounds.analysis import Basis
from sleepbounds.app.patients.survivors import surviving
from sleepbounds.app.service import Service
from sleepbounds.errors import InputError
from sleepbounds.fhir.submission.supplement import Supplement
from sleepbounds.ingest.basis import code_map
from sleepbounds.result import heading_of
from sleepbounds.study import Study
from sleepbounds.study.terms import Term

log = structlog.get_logger()


class WithFacts(NamedTuple):
    study: Study
    supplement: Supplement
    failure: str | None = None
    """Why the EHR could not be asked, even if its earlier answer stands in."""


def with_ehr_facts(
    service: Service,
    submitted: Study,
    earlier: Supplement,
    basis: Basis,
    read: Callable[[Supplement], Study],
    chart: str | None = None,
) -> WithFacts:
    """Put today's answer of the EHR into the `earlier` supplement. `read` reads the submission with one.

    `chart` is the `Patient/<id>` that the identity check or a person has confirmed.
    """
    if service.fetcher is None:
        return WithFacts(read(earlier), earlier)
    assert submitted.patient, "the service takes no study without one"
    with service.database.reading() as connection:
        heading = replace(heading_of(submitted), patient=surviving(service, connection, submitted.patient))
    codes = code_map(basis).codes_for(Term.EPWORTH_SCORE, Term.BODY_MASS_INDEX)
    answer = service.fetcher.fetch(heading, codes, chart or earlier.patient)
    supplement = earlier.with_answer(_filled(answer, earlier))
    try:
        return WithFacts(read(supplement), supplement, answer.failure)
    except InputError:  # such as a birth after the study, which means another person
        log.warning("facts not fetched", reason="they contradict the study")
        supplement = earlier.with_answer(Supplement())
        return WithFacts(read(supplement), supplement)


def _filled(new: Supplement, old: Supplement) -> Supplement:
    """Fill a failed fetch's gaps from an earlier one. Facts are as of the study, so they do not go stale."""
    if new.patient not in (None, old.patient) or old.patient is None:
        return new
    kept = replace(
        old if new.patient is None else new,
        birth_date=new.birth_date or (old.birth_date if new.failure or new.patient is None else None),
        conditions=old.conditions if new.conditions is None else new.conditions,
        scores=old.scores if new.scores is None else new.scores,
        conditions_partial=(old if new.conditions is None else new).conditions_partial,
        scores_partial=(old if new.scores is None else new).scores_partial,
    )
    was_whole = old.failure is None and None not in (old.conditions, old.scores)
    return replace(kept, failure=None if was_whole else new.failure)
