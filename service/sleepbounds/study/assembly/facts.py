"""The patient's facts as they stood at the study, so that nothing is judged with hindsight."""

from collections.abc import Callable
from datetime import date
from typing import NamedTuple

from sleepbounds.errors import UnsoundError
from sleepbounds.study.assembly.draft import Draft, Score, ScoreWindow
from sleepbounds.study.conditions import Condition
from sleepbounds.study.limits import MAX_AGE, MAX_BODY_MASS_INDEX, MAX_EPWORTH, MIN_BODY_MASS_INDEX
from sleepbounds.study.values import DateRange, Facts

_AFTER_THE_STUDY = "dated after the study"


def is_epworth(value: float) -> bool:
    return 0 <= value <= MAX_EPWORTH and value == int(value)


def is_body_mass_index(value: float) -> bool:
    return MIN_BODY_MASS_INDEX <= value <= MAX_BODY_MASS_INDEX


class _Scale(NamedTuple):
    name: str
    holds: Callable[[float], bool]
    range: str


_EPWORTH = _Scale("Epworth score", is_epworth, f"a whole number from 0 to {MAX_EPWORTH}")
_BODY_MASS = _Scale(
    "body mass index", is_body_mass_index, f"from {MIN_BODY_MASS_INDEX} to {MAX_BODY_MASS_INDEX}"
)


def check_added_scores(draft: Draft) -> None:
    """Refuse scores that are to be added to a stored study, if any is out of range."""
    for scores, scale in ((draft.epworth, _EPWORTH), (draft.body_mass_index, _BODY_MASS)):
        _plausible([each._replace(added_later=True) for each in scores], scale, draft)


def facts_as_of(draft: Draft, days: DateRange | None) -> Facts:
    """`days` are those on which the study starts and ends; in an undated study every fact counts."""
    first_day, last_day = days or (draft.received, date.max)
    birth = _plausible_birth(draft, first_day)
    epworth = _score_of_study(_plausible(draft.epworth, _EPWORTH, draft), days, _EPWORTH.name, draft)
    body_mass = _score_of_study(
        _plausible(draft.body_mass_index, _BODY_MASS, draft), days, _BODY_MASS.name, draft
    )

    current: set[Condition] = set()
    resolved: set[Condition] = set()
    doubtful: set[Condition] = set()
    unrecognised = 0
    for problem in draft.problems:
        over = problem.resolved if problem.resolved_on is None else problem.resolved_on < first_day
        if problem.day and problem.day > last_day:
            draft.skip("Condition", _AFTER_THE_STUDY)
        elif problem.diagnosis is None:
            unrecognised += 1
        else:
            (resolved if over else current).update(problem.diagnosis.certain)
            doubtful |= problem.diagnosis.possible
    return Facts(
        birth=birth,
        age=_age(birth, first_day) if birth else None,
        epworth=int(epworth.value) if epworth else None,
        epworth_day=epworth.day if epworth else None,
        body_mass_index=float(body_mass.value) if body_mass else None,
        body_mass_index_day=body_mass.day if body_mass else None,
        conditions=frozenset(current),
        resolved_conditions=frozenset(resolved - current),
        doubtful_conditions=frozenset(doubtful - current),
        unrecognised_conditions=unrecognised,
        problem_list_complete=bool(draft.problem_list_complete),
    )


def _plausible_birth(draft: Draft, day: date) -> DateRange | None:
    birth = draft.birth
    if birth is None:
        return None
    if birth.first > max(day, draft.received):
        draft.skip("birth date", "it is in the future")
    elif birth.first > day:
        # Either date may be the wrong one, and the patient may be a child.
        raise UnsoundError("the patient's birth date is after the study", draft.locate(-1))
    elif _age(birth, day)[0] > MAX_AGE:
        draft.skip("birth date", f"it gives an age over {MAX_AGE}")
    elif birth.first == birth.last == day:
        draft.skip("birth date", "it is the day of the study, as in a form that was not filled in")
    else:
        return birth
    return None


def _age(birth: DateRange, day: date) -> tuple[int, int]:
    oldest, youngest = (day.year - b.year - ((day.month, day.day) < (b.month, b.day)) for b in birth)
    return max(youngest, 0), oldest


def _plausible(scores: list[Score], scale: _Scale, draft: Draft) -> list[Score]:
    """Skip a score in the input that is out of range. Refuse one that the caller gave, who can mend it."""
    for score in scores:
        if not scale.holds(score.value):
            if score.place < 0 or score.added_later:
                cause = f"the {scale.name} must be {scale.range}, not {score.value:g}"
                raise UnsoundError(cause, draft.locate(score.place))
            draft.skip(scale.name, f"it is not {scale.range}")
    return [score for score in scores if scale.holds(score.value)]


def _score_of_study(scores: list[Score], days: DateRange | None, what: str, draft: Draft) -> Score | None:
    """The score that counts. None if the best placed ones disagree."""
    in_time = []
    for score in scores:
        if reason := _out_of_time(score, days, draft.score_window):
            draft.skip(what, reason)
        else:
            in_time.append(score)
    if not in_time:
        return None
    last_day = days.last if days else date.max
    best = max(_rank(score, last_day) for score in in_time)
    chosen = {score.value: score for score in in_time if _rank(score, last_day) == best}
    if len(chosen) > 1:
        draft.skip(what, "the values differ, and no date says which is the latest", len(chosen))
        return None
    return chosen.popitem()[1]


def _out_of_time(score: Score, days: DateRange | None, window: ScoreWindow) -> str | None:
    if score.day is None or days is None:
        return None
    day, first = score.day, days.first
    months = 12 * (first.year - day.year) + first.month - day.month
    if (months, first.day) > (window.months_before, day.day):
        return f"dated {day}, over {window.months_before} months before the study"
    if (day - days.last).days > window.days_after and not score.added_later:
        return _AFTER_THE_STUDY
    return None


def _rank(score: Score, last_day: date) -> tuple[int, int, float]:
    """Best is a score added on purpose, then the latest up to the study, the first after it, an undated one.

    Scores from after the study come late in this order because treatment may have begun.
    """
    if score.added_later:
        return 3, (score.day or date.min).toordinal(), score.at_s
    if score.day is None:
        return 0, 0, score.at_s
    if score.day <= last_day:
        return 2, score.day.toordinal(), score.at_s
    return 1, -score.day.toordinal(), -score.at_s
