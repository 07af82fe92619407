"""What happened to every submitted event: counted, or left out and why."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from sleepbounds.indices.parts import Part
from sleepbounds.stats import MS_PER_HOUR
from sleepbounds.study import EventKind, Family, Skipped, Stage, Study
from sleepbounds.study.vocabulary import FAMILY_OF, RESPIRATORY, SLEEP, same_events

_SHORT_MS, _LONG_MS = 10_000, 180_000
_KINDS = tuple(EventKind)
_COUNTED = "counted"
# Each event gets the first fate that applies. None stands for an event in sleep that still does not count.
_FATES = (_COUNTED, "outside the recording", "on PAP", "in wake", "in unscored time", "in artifact", None)
_IN_SLEEP_AND_UNCOUNTED = {
    Family.BREATHING: "no desaturation or arousal",
    Family.LEG_MOVEMENTS: "not in a periodic series",
    Family.DESATURATIONS: "under 3 points",
}


class Account(Struct, frozen=True):
    """What became of one kind of event. `submitted` equals `counted` plus the sum of `left_out`."""

    submitted: int
    counted: int
    left_out: dict[str, int]


class Ledger(Struct, frozen=True):
    events: dict[EventKind, Account]
    flags: dict[str, int]
    """Breathing events that count as scored, although they look odd."""
    skipped: tuple[Skipped, ...]
    unscored_hours: float
    notes: tuple[str, ...]


def ledger_of(study: Study, parts: Sequence[Part], notes: Sequence[str]) -> Ledger:
    outcomes: defaultdict[EventKind, Counter[str]] = defaultdict(Counter)
    flags: Counter[str] = Counter()
    for part in parts:
        _add_fates(part, outcomes)
        flags.update(_flags(part))
    accounts = {}
    for kind in _KINDS:
        if kind in outcomes:
            counted = outcomes[kind].pop(_COUNTED, 0)
            accounts[kind] = Account(counted + outcomes[kind].total(), counted, dict(outcomes[kind]))
    mismatches = [note for part in parts for note in _count_mismatches(part)]
    unscored_hours = sum(map(_unscored_ms, parts)) / MS_PER_HOUR
    return Ledger(accounts, dict(+flags), study.skipped, unscored_hours, (*notes, *mismatches))


def _add_fates(part: Part, outcomes: defaultdict[EventKind, Counter[str]]) -> None:
    scoring, events = part.scoring, part.scoring.events
    counted, outside, on_pap, in_wake, unscored, in_artifact, in_sleep = range(len(_FATES))
    fate = np.where(part.in_sleep, in_sleep, np.where(part.in_wake, in_wake, unscored))
    if part.recording.artifacts:
        fate[~part.in_sleep] = in_artifact
    fate[~part.on_this_side] = on_pap
    fate[part.outside] = outside
    fate[part.counted] = counted
    no_index = part.why_no_arousal_index if Family.AROUSALS in scoring.scored else None
    uncounted = _IN_SLEEP_AND_UNCOUNTED | {Family.AROUSALS: no_index or ""}
    numbers = np.bincount(events.mark * len(_FATES) + fate)
    for cell in numbers.nonzero()[0].tolist():
        kind, reason = _KINDS[cell // len(_FATES)], _FATES[cell % len(_FATES)]
        outcomes[kind][reason or uncounted[FAMILY_OF[kind]]] += int(numbers[cell])
    for kind, repeats in scoring.duplicates.items():
        outcomes[kind]["duplicate"] += repeats
    for kind, count in scoring.standing_counts.items():
        unusable = {Family.LEG_MOVEMENTS: "a count without times", Family.AROUSALS: no_index}
        outcomes[kind][unusable.get(FAMILY_OF[kind]) or _COUNTED] += count


def _flags(part: Part) -> dict[str, int]:
    events = part.scoring.events
    rows = part.counted & events.among(RESPIRATORY)
    start_ms, end_ms = events.start_ms[rows], events.end_ms[rows]
    duration_ms = end_ms - start_ms
    flagged = {
        "overlapping an earlier event": start_ms[1:] < np.maximum.accumulate(end_ms)[:-1],
        "shorter than 10 s": duration_ms < _SHORT_MS,
        "longer than 180 s": duration_ms > _LONG_MS,
    }
    return {flag: int(np.count_nonzero(mask)) for flag, mask in flagged.items()}


def _unscored_ms(part: Part) -> int:
    if not part.is_staged or part.recording.duration_ms is None:
        return 0
    return part.recording.duration_ms - part.scoring.stages.total_ms((*SLEEP, Stage.WAKE))


def _count_mismatches(part: Part) -> list[str]:
    """A note for each stated count that matches no way of counting the timed events.

    A lab may count all events or only those in sleep, and a count with no type may be a total.
    """
    notes, events, standing = [], part.scoring.events, part.scoring.standing_counts
    for kind, count in part.scoring.counts.items():
        if kind not in standing:
            own, alike = events.among((kind,)), events.among(same_events(kind))
            timed = [
                int(np.count_nonzero(rows))
                for rows in (alike & part.in_sleep, alike, own & part.in_sleep, own)
            ]
            if count not in timed:
                notes.append(
                    f"The count of {kind} is {count}, but {timed[0]} were timed in sleep, and those count."
                )
    return notes
