"""Studies that were read one by one, as the nights of one study."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations, pairwise

from msgspec.structs import replace

from sleepbounds.errors import UnsoundError, quoted
from sleepbounds.study.assembly.soundness import check_study
from sleepbounds.study.digest import study_digest
from sleepbounds.study.limits import MAX_RECORDINGS
from sleepbounds.study.values import Facts, Identifier, Skipped, Study


def pooled(studies: Sequence[Study]) -> Study:
    """Refuses nights of two patients, and a night that is there twice."""
    if not 1 <= sum(len(each.recordings) for each in studies) <= MAX_RECORDINGS:
        raise UnsoundError(f"a study has from 1 to {MAX_RECORDINGS} nights")
    _check_patient(studies)
    studies = _in_order(studies)
    recordings = tuple(recording for each in studies for recording in each.recordings)
    check_study(recordings, "the pooled nights")
    skipped: Counter[tuple[str, str]] = Counter()
    for each in (each for study in studies for each in study.skipped):
        skipped[each.what, each.reason] += each.count
    return replace(
        studies[0],
        recordings=recordings,
        facts=_facts([each.facts for each in studies]),
        patient=next((each.patient for each in studies if each.patient), None),
        identifier=_identifier(studies),
        preliminary=any(each.preliminary for each in studies),
        skipped=tuple(sorted(Skipped(*key, count) for key, count in skipped.items())),
        cautions=tuple(dict.fromkeys(clause for each in studies for clause in each.cautions)),
        notes=tuple(dict.fromkeys(note for each in studies for note in each.notes)),
    )


def _check_patient(studies: Sequence[Study]) -> None:
    keys = sorted({each.patient.key for each in studies if each.patient})
    if len(keys) > 1:
        names = " and ".join(map(quoted, keys[:2]))
        raise UnsoundError(f"the nights are of {names}; if those are one person, give --patient")
    births = [each.facts.birth for each in studies if each.facts.birth]
    if not all(one.overlaps(other) for one, other in combinations(births, 2)):
        raise UnsoundError("the nights give different birth dates, so they are not of one patient")


def _in_order(studies: Sequence[Study]) -> Sequence[Study]:
    """The dated nights in order of time, and then the undated ones as given."""
    undated = (Study(tuple(replace(r, start=None) for r in each.recordings)) for each in studies)
    if len(set(map(study_digest, undated))) < len(studies):
        raise UnsoundError("the same night is given twice")
    starts = [each.start for each in studies if each.start]
    if len({start.tzinfo is None for start in starts}) > 1:
        raise UnsoundError("some nights have a time zone and others have none; give --time-zone")
    dated = sorted((each for each in studies if each.start), key=lambda each: each.start or starts[0])
    for earlier, later in pairwise(dated):
        if later.start and (later.start == earlier.start or (earlier.end and later.start < earlier.end)):
            raise UnsoundError(
                f"{quoted(earlier.name)} and {quoted(later.name)} overlap, so are not two nights"
            )
    return [*dated, *(each for each in studies if not each.start)]


def _identifier(studies: Sequence[Study]) -> Identifier | None:
    named = list(dict.fromkeys(each.identifier for each in studies if each.identifier))
    if len(named) > 1:
        return Identifier(named[0].system, "+".join(each.value for each in named))
    return named[0] if named else None


def _facts(of_nights: Sequence[Facts]) -> Facts:
    """The first night's age, the last score of each kind, and every condition."""
    aged = next((each for each in of_nights if each.age), of_nights[0])
    sleepy = next((each for each in reversed(of_nights) if each.epworth is not None), aged)
    weighed = next((each for each in reversed(of_nights) if each.body_mass_index is not None), aged)
    none = Facts().conditions
    return replace(
        aged,
        epworth=sleepy.epworth,
        epworth_day=sleepy.epworth_day,
        body_mass_index=weighed.body_mass_index,
        body_mass_index_day=weighed.body_mass_index_day,
        conditions=none.union(*(each.conditions for each in of_nights)),
        resolved_conditions=none.union(*(each.resolved_conditions for each in of_nights)),
        doubtful_conditions=none.union(*(each.doubtful_conditions for each in of_nights)),
        unrecognised_conditions=max(each.unrecognised_conditions for each in of_nights),
        problem_list_complete=any(each.problem_list_complete for each in of_nights),
    )
