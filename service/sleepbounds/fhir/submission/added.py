"""Facts that someone adds to a stored study: reading them from a request, and their sealed form."""

from collections.abc import Collection
from datetime import date
from typing import Self

import msgspec
from msgspec import Raw, Struct

from sleepbounds.errors import UnsoundError
from sleepbounds.fhir.decoding import decode
from sleepbounds.fhir.elements import Json, concept
from sleepbounds.fhir.submission.code_map import CodeMap
from sleepbounds.fhir.submission.conditions import WHY_VOID
from sleepbounds.fhir.submission.observations import VOID_STATUSES
from sleepbounds.fhir.submission.read import draft_bundle
from sleepbounds.fhir.submission.write import condition_resource
from sleepbounds.study import Condition, Draft, Patient, Score
from sleepbounds.study.assembly.facts import check_added_scores
from sleepbounds.study.terms import Term

_NEEDED = (Term.EPWORTH_SCORE, Term.BODY_MASS_INDEX, "birth date", "Condition")
_VOID = (*VOID_STATUSES, WHY_VOID)


class AddedScore(Struct, frozen=True):
    value: float
    day: date | None = None
    at_s: float = 0.0


class Added(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one request added. This is sealed, so its fields are never renamed or removed."""

    birth_date: str | None = None
    conditions: tuple[Raw, ...] = ()
    """FHIR Conditions, so that a later code map can read them again."""
    epworth: tuple[AddedScore, ...] = ()
    body_mass_index: tuple[AddedScore, ...] = ()
    problem_list_complete: bool | None = None
    taken_back: tuple[Term, ...] = ()
    """The kinds of score whose earlier additions were mistaken."""

    @classmethod
    def of(cls, draft: Draft, conditions: tuple[Raw, ...] = ()) -> Self:
        """Unlike in a study, a fact that cannot be read is refused, since facts are all that was sent."""
        for what, reason in draft.skipped:
            if what in _NEEDED and reason not in _VOID:
                raise UnsoundError(f"the {what} cannot be added: {reason}", draft.locate(-1))
        check_added_scores(draft)
        added = cls(
            birth_date=str(draft.birth) if draft.birth else None,
            conditions=conditions,
            epworth=_sealed(draft.epworth),
            body_mass_index=_sealed(draft.body_mass_index),
        )
        if added == cls():
            cause = "there is no birth date, Condition, Epworth score or body mass index to add"
            raise UnsoundError(cause, draft.locate(-1))
        return added


def stated_conditions(present: Collection[Condition], absent: Collection[Condition]) -> tuple[Raw, ...]:
    """What a physician has ticked and unticked, as the Conditions that a sender would write."""
    stated = [(each, "confirmed") for each in sorted(present)]
    stated += [(each, "refuted") for each in sorted(absent)]
    return tuple(
        Raw(msgspec.json.encode(condition_resource(concept(code), "active", status)))
        for code, status in stated
    )


def _sealed(scores: list[Score]) -> tuple[AddedScore, ...]:
    ordered = sorted(scores, key=lambda each: (each.day or date.min, each.at_s, each.value))
    return tuple(AddedScore(float(each.value), each.day, float(each.at_s)) for each in ordered)


def read_added(bundle: str, codes: CodeMap) -> tuple[Patient | None, Added]:
    """Whom a Bundle of facts is about, and the facts, whatever the order and spacing of its entries."""
    draft = draft_bundle(bundle, codes)
    if draft.marks.number or draft.summaries:
        raise UnsoundError("only the patient's facts can be added; send a new scoring to $analyze", "Bundle")
    resources = (entry.get("resource") or {} for entry in decode(bundle, Json, "Bundle").get("entry", ()))
    conditions = {
        msgspec.json.encode(each, order="sorted")
        for each in resources
        if each.get("resourceType") == "Condition"
    }
    return draft.patient, Added.of(draft, tuple(map(Raw, sorted(conditions))))
