"""A submission's supplement, as it is stored and read into the draft: the EHR's facts, and later changes.

Added facts override submitted ones, and those override fetched ones. Nothing here refuses a study: a fact
that cannot be read is unknown.
"""

from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from sleepbounds.errors import InputError, UnsoundError
from sleepbounds.fhir import structs, times
from sleepbounds.fhir.decoding import decode
from sleepbounds.fhir.submission.added import Added, AddedScore
from sleepbounds.fhir.submission.code_map import CodeMap
from sleepbounds.fhir.submission.conditions import is_void, named_by, read_problem
from sleepbounds.fhir.submission.observations import read_score
from sleepbounds.study import Condition, Diagnosis, Draft, Problem, Score
from sleepbounds.study.assembly.facts import is_body_mass_index, is_epworth
from sleepbounds.study.terms import Term
from sleepbounds.study.units import Dimension

_PLACE = "the EHR's answer"
_FINAL = ("final", "amended", "corrected")
_SCORES = "Epworth score or body mass index at the EHR"
_WITHHELD = "may be incomplete, since the EHR withholds some entries"
_MEASURES = {
    Term.EPWORTH_SCORE: (Dimension.COUNT, is_epworth),
    Term.BODY_MASS_INDEX: (Dimension.BODY_MASS, is_body_mass_index),
}


class MadeFinal(Struct, frozen=True):
    """The lab has made its preliminary scoring final, without sending it again."""

    issued: datetime | None = None


class Supplement(Struct, frozen=True, kw_only=True):
    """This is sealed, so format 1 must stay readable. A part is None if it was not fetched in full."""

    format: Literal[1] = 1
    patient: str | None = None
    """`Patient/<id>` at the EHR."""
    birth_date: str | None = None
    conditions: list[Raw] | None = None
    scores: list[Raw] | None = None
    """Observations of the Epworth score and the body mass index."""
    conditions_partial: bool = False
    """The EHR said that it may have withheld some. Asking again would give no more."""
    scores_partial: bool = False
    failure: str | None = None
    """Why the fetch failed, while the result is to wait for it."""
    ehr_asked: bool = True
    """False if the supplement holds only amendments. A missing part is then not a failed fetch."""
    made_final: MadeFinal | None = None
    added: tuple[Added, ...] = ()
    """Oldest first. Unlike the other amendments, these pass to a lab's correction of the study."""
    amended_by: tuple[str, ...] = ()
    """The digest of each request that has changed this supplement, oldest first."""

    def with_answer(self, answer: "Supplement") -> "Supplement":
        """These amendments, with another answer of the EHR."""
        return replace(answer, made_final=self.made_final, added=self.added, amended_by=self.amended_by)


def add_supplement(draft: Draft, data: bytes, codes: CodeMap) -> None:
    supplement = msgspec.json.decode(data, type=Supplement)
    if supplement.made_final:
        draft.preliminary = False
        draft.issued = supplement.made_final.issued or draft.issued
    _add_birth(draft, supplement.added)
    if supplement.failure and _lacks_answer(draft, supplement):
        draft.unfetched = supplement.failure
    if supplement.ehr_asked:
        _add_ehr_facts(draft, supplement, codes)
    for added in supplement.added:
        _add_later_problems(draft, added.conditions, codes)
        draft.epworth = _with_later(draft.epworth, added.epworth, Term.EPWORTH_SCORE in added.taken_back)
        draft.body_mass_index = _with_later(
            draft.body_mass_index, added.body_mass_index, Term.BODY_MASS_INDEX in added.taken_back
        )
        if added.problem_list_complete is not None:
            draft.problem_list_complete = added.problem_list_complete


def _lacks_answer(draft: Draft, supplement: Supplement) -> bool:
    """Whether the EHR failed to give something that the submission leaves open."""
    return (
        not (draft.birth or supplement.birth_date)
        or (supplement.conditions is None and not draft.problem_list_complete)
        or (supplement.scores is None and not (draft.epworth and draft.body_mass_index))
    )


def _add_birth(draft: Draft, additions: tuple[Added, ...]) -> None:
    """An added birth date may fill in or narrow the lab's, but not contradict it."""
    if text := next((each.birth_date for each in reversed(additions) if each.birth_date), None):
        birth, own = times.days(text, "birthDate"), draft.birth
        if own is None or own.first <= birth.first <= birth.last <= own.last:
            draft.birth = birth


def _with_later(scores: list[Score], added: tuple[AddedScore, ...], takes_back: bool) -> list[Score]:
    """A score corrects one that was added before it, unless that was taken on a later day."""
    new = [Score(each.value, -1, each.day, each.at_s, added_later=True) for each in added]

    def is_corrected(old: Score) -> bool:
        is_later = any(not (old.day and each.day) or each.day >= old.day for each in new)
        return old.added_later and (takes_back or is_later)

    return [each for each in scores if not is_corrected(each)] + new


def _add_later_problems(draft: Draft, conditions: tuple[Raw, ...], codes: CodeMap) -> None:
    """An added Condition that is refuted or resolved replaces what was known of that condition."""
    problems = list(filter(None, (_problem(each, codes) for each in conditions)))
    ended: set[Condition] = set()
    for problem in problems:
        ended |= problem.diagnosis.certain if problem.diagnosis and problem.resolved else set()
    for resource in conditions:
        with suppress(InputError):
            condition = decode(bytes(resource), structs.Condition, _PLACE)
            ended |= named_by(condition, codes, _PLACE) if is_void(condition, _PLACE) else set()
    draft.problems = [_without(each, ended) for each in draft.problems] + problems


def _without(problem: Problem, conditions: set[Condition]) -> Problem:
    rest = problem.diagnosis and Diagnosis(*(part - conditions for part in problem.diagnosis))
    return problem._replace(diagnosis=rest)


def _add_ehr_facts(draft: Draft, supplement: Supplement, codes: CodeMap) -> None:
    if draft.birth is None and supplement.birth_date:
        with suppress(InputError):
            draft.birth = times.days(supplement.birth_date, _PLACE)
    if not draft.problem_list_complete:
        _add_problems(draft, supplement.conditions, codes)
        if supplement.conditions_partial:
            draft.problem_list_complete = False
            draft.skip("problem list at the EHR", _WITHHELD)
    if supplement.scores_partial:
        draft.skip(_SCORES, _WITHHELD)
    if supplement.scores is None:
        draft.skip(_SCORES, "could not be fetched")
    else:
        _add_scores(draft, supplement.scores, codes)


def _add_problems(draft: Draft, conditions: list[Raw] | None, codes: CodeMap) -> None:
    if conditions is None:
        draft.problem_list_complete = False  # even if the site's setting says that lists are complete
        draft.skip("problem list at the EHR", "could not be fetched")
        return
    spoken_of: set[Condition] = set(draft.refuted)
    for problem in draft.problems:
        spoken_of |= problem.diagnosis.certain if problem.diagnosis else set()
    for problem in filter(None, (_problem(each, codes) for each in conditions)):
        draft.problems.append(_without(problem, spoken_of))


def _problem(resource: Raw, codes: CodeMap) -> Problem | None:
    """An unreadable Condition counts as unrecognised. It could be anything, so nothing is ruled out."""
    with suppress(InputError):
        condition = decode(bytes(resource), structs.Condition, _PLACE)
        if is_void(condition, _PLACE):
            return None
        if not condition.modifier_extension:
            return read_problem(condition, codes, _PLACE)
    return Problem(None)


def _add_scores(draft: Draft, observations: list[Raw], codes: CodeMap) -> None:
    kinds = {Term.EPWORTH_SCORE: draft.epworth, Term.BODY_MASS_INDEX: draft.body_mass_index}
    wanted = {term: scores for term, scores in kinds.items() if not scores}
    for resource in observations if wanted else ():
        try:
            observation = decode(bytes(resource), structs.Observation, _PLACE)
            if observation.status in _FINAL and (term := _term(observation, codes)) in wanted:
                wanted[term].append(_score(observation, term))
        except InputError:
            draft.skip(_SCORES, "could not be read")


def _term(observation: structs.Observation, codes: CodeMap) -> Term:
    meaning = codes.meaning_of_json(bytes(observation.code), _PLACE)
    if meaning not in _MEASURES or observation.modifier_extension:
        raise UnsoundError("not what was asked for")
    return Term(meaning)


def _score(observation: structs.Observation, term: Term) -> Score:
    dimension, is_sound = _MEASURES[term]
    score = read_score(observation, dimension, -1)
    if not is_sound(score.value):
        raise UnsoundError("out of range")
    return score
