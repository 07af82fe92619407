"""The form in which a physician adds to, or corrects, the facts of a stored study's patient."""

from werkzeug.datastructures import MultiDict

from sleepbounds.fhir.submission.added import Added, AddedScore, stated_conditions
from sleepbounds.study import Facts, Study
from sleepbounds.study.limits import MAX_AGE
from sleepbounds.study.terms import Term
from sleepbounds.web.pages.detail_fields import details_in, entries_in
from sleepbounds.web.pages.forms import Form


def facts_form(facts: Facts, posted: MultiDict[str, str] | None = None) -> Form:
    """Filled with the facts as they stand, and then with what was posted."""
    known = {
        "birth-date": facts.birth.first if facts.birth and facts.birth.first == facts.birth.last else None,
        "epworth": facts.epworth,
        "bmi": facts.body_mass_index and f"{facts.body_mass_index:g}",
        "problem-list-complete": "yes" if facts.problem_list_complete else None,
    }
    entries = {name: [str(value)] for name, value in known.items() if value is not None}
    entries["condition"] = sorted(facts.conditions)
    return Form(MultiDict(entries_in(posted or MultiDict(), entries)))


def changes_in(form: Form, study: Study, ruled_out: list[str]) -> Added:
    """Only what differs is added, so that nothing which the lab sent passes for the physician's own."""
    facts = study.facts
    old, new = details_in(facts_form(facts)), details_in(form)
    birth = new.birth_date if new.birth_date != old.birth_date else None
    if birth and study.day and not (birth < study.day and study.day.year - birth.year <= MAX_AGE):
        form.refuse("birth-date", f"It must be before the study, by at most {MAX_AGE} years.")
    scores = {
        Term.EPWORTH_SCORE: (old.epworth, new.epworth),
        Term.BODY_MASS_INDEX: (old.body_mass_index, new.body_mass_index),
    }
    epworth, body_mass_index = (
        () if now is None or now == was else (AddedScore(float(now)),) for was, now in scores.values()
    )
    absent = old.conditions | {each for each in facts.doubtful_conditions if each in ruled_out}
    is_complete = bool(new.problem_list_complete)
    return Added(
        birth_date=str(birth) if birth else None,
        conditions=stated_conditions(new.conditions - old.conditions, absent - new.conditions),
        epworth=epworth,
        body_mass_index=body_mass_index,
        problem_list_complete=None if is_complete == facts.problem_list_complete else is_complete,
        taken_back=tuple(term for term, (was, now) in scores.items() if now is None and was is not None),
    )
