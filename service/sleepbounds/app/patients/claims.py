"""What a submission says of its patient, held against what the store already knows."""

from collections.abc import Collection
from datetime import datetime
from itertools import combinations
from typing import NamedTuple

from sqlalchemy import Connection

from sleepbounds.app.patients.acting import Grounds
from sleepbounds.app.patients.holds import CHECKER, hold
from sleepbounds.app.patients.merges import follow_links, is_fit_to_join
from sleepbounds.store import patients
from sleepbounds.store.studies import StudyRow
from sleepbounds.store.work.jobs import Job
from sleepbounds.study import DateRange, Study
from sleepbounds.study.patient_key import is_placeholder, keys_contradict

MAX_KEYS = 20


class Claim(NamedTuple):
    keys: list[str]
    """The keys that the submission joins. If there is a doubt, only the key that it is filed under."""
    person: frozenset[str]
    """Every key of the person whom it is about, once it is believed."""
    doubt: str | None


def claim_of(connection: Connection, row: StudyRow, study: Study, known: StudyRow | None) -> Claim:
    """`row` is what the study would get if it were new, and `known` the live study with its key."""
    key, linked = row.patient, []
    keys = [key]
    if is_fit_to_join(key):
        keys = list(dict.fromkeys([key, *filter(is_fit_to_join, study.aliases.numbers)]))[:MAX_KEYS]
        linked = [each for pair in study.aliases.merges[:MAX_KEYS] for each in pair if is_fit_to_join(each)]
    people: dict[str, frozenset[str]] = {}
    for each in (*keys, *linked):
        if each not in people:  # a known patient's keys are all found from the first
            found = frozenset(patients.person(connection, each))
            people = dict.fromkeys((each, *found), found) | people
    # A study may correct its own birth date, but not while it also changes its key.
    own = known.id if known and known.patient == key else None
    births = [patients.births(connection, each, own) for each in set(people.values())]
    strangers = {people[each] for each in keys if each not in linked}
    doubt = None
    if is_placeholder(key):
        doubt = "the patient's record number is a placeholder"
    elif births_disagree(*births, list(filter(None, [study.facts.birth]))):
        doubt = "another study of this patient has another birth date"
    elif any(keys_contradict(*pair) for pair in combinations([*strangers, frozenset(keys)], 2)) and not (
        linked and all(not each.isdisjoint(linked) or len(each) == 1 for each in strangers)
    ):
        doubt = "one of the patient's keys is stored with another id or record number"
    if doubt:
        return Claim([key], people[key], doubt)
    return Claim(keys, frozenset().union(*people.values()), None)


def births_disagree(*known: Collection[DateRange]) -> bool:
    """Whether any two of these sources have birth dates, and none that could be the same day."""
    return any(
        not any(a.overlaps(b) for a in ours for b in theirs)
        for ours, theirs in combinations(filter(None, known), 2)
    )


def note_claim(
    connection: Connection, claim: Claim, study: Study, job: Job, now: datetime, is_new: bool
) -> None:
    """Store the keys, the merges and any doubt of an accepted submission. The caller holds `Lock.INTAKE`."""
    doubt = claim.doubt
    links = Grounds(job.caller, "a submitted Patient.link says so", now)
    if not doubt and not follow_links(connection, study.aliases.merges[:MAX_KEYS], links):
        doubt = "the patient's link contradicts an earlier merge"
    if is_new:
        patients.add_keys(connection, job.id, job.study_id, claim.keys, study.facts.birth)
        if doubt:
            hold(connection, job.study_id, Grounds(CHECKER, doubt, now))
