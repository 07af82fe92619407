"""Made-up nights, for the demonstration and for benchmarks. They come from no patient."""

import random
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta, timezone

import msgspec

from sleepbounds.fhir import submission_bundle
from sleepbounds.labfiles import Details, apply_details
from sleepbounds.study import Draft, EventKind, HypopneaRule, Position, RecordingDraft, Stage, Study, assemble

_EPOCH_S = 30
# One sleep cycle, with the usual minutes of each stage.
_CYCLE = ((Stage.WAKE, 9), (Stage.N1, 7), (Stage.N2, 26), (Stage.N3, 16), (Stage.N2, 14), (Stage.REM, 17))
# Each kind of event, with its cumulative share.
_KINDS = {EventKind.OBSTRUCTIVE_HYPOPNEA: 0.6, EventKind.OBSTRUCTIVE_APNEA: 0.95, EventKind.CENTRAL_APNEA: 1}
_SLOT_S = 45
_START = datetime(2026, 3, 1, 22, 30, tzinfo=timezone(timedelta(hours=-5)))


def example_bundle() -> bytes:
    """A night just under the threshold of 15, of a patient with no symptom or comorbidity."""
    return msgspec.json.encode(submission_bundle(synthetic_study(rate=14.2, seed=4, name="example")))


def synthetic_study(rate: float, seed: int, name: str, cycles: int = 5) -> Study:
    draft = synthetic_night(rate, seed, cycles)
    details = Details(
        patient=f"Patient/{name}",
        study_id=f"urn:sleepbounds:synthetic|{name}",
        start=_START,
        birth_date=date(1974, 6, 1),
        epworth=7,
        body_mass_index=29,
        problem_list_complete=True,
        hypopnea_rule=HypopneaRule.THREE_PERCENT_OR_AROUSAL,
        scored=frozenset({EventKind.HYPOPNEA, EventKind.RERA}),
    )
    apply_details(draft, details)
    return assemble(draft)


def synthetic_night(rate: float, seed: int, cycles: int = 5, *, staged: bool = True) -> Draft:
    """About `rate` apneas and hypopneas an hour (at most 80), with their desaturations and arousals."""
    # Only `random()` is promised to give the same numbers in every Python.
    uniform = random.Random(seed).random
    draft = Draft(str, [RecordingDraft(start_s=0)])
    slots = []
    for stage, start_s, end_s in _hypnogram(cycles, uniform):
        if staged:
            draft.mark(stage, start_s, end_s, 0)
        position = Position.SUPINE if uniform() < 0.4 else Position.LEFT
        draft.mark(position, start_s, end_s, 0)
        weight = (1.5 if stage is Stage.REM else 1) * (1.5 if position is Position.SUPINE else 1)
        if stage is not Stage.WAKE or not staged:
            slots += [(uniform() / weight, onset_s) for onset_s in range(start_s, end_s, _SLOT_S)]
    for _, onset_s in sorted(slots)[: round(rate * len(slots) * _SLOT_S / 3600)]:
        _add_event(draft, onset_s + round(10 * uniform()), uniform)
    return draft


def _hypnogram(cycles: int, uniform: Callable[[], float]) -> Iterator[tuple[Stage, int, int]]:
    end_s = 0
    for stage, minutes in _CYCLE * cycles:
        start_s, end_s = end_s, end_s + _EPOCH_S * round(2 * minutes * (0.5 + uniform()))
        yield stage, start_s, end_s


def _add_event(draft: Draft, onset_s: int, uniform: Callable[[], float]) -> None:
    draw = uniform()
    kind = next(kind for kind, below in _KINDS.items() if draw < below)
    end_s, depth, arousal = onset_s + 12 + round(16 * uniform()), 3 + round(5 * uniform()), uniform() < 0.4
    draft.mark(kind, onset_s, end_s, 0, desaturation=depth, arousal=arousal)
    draft.mark(EventKind.DESATURATION, onset_s + 15, end_s + 15, 0, desaturation=depth)
    if arousal:
        draft.mark(EventKind.AROUSAL, end_s, end_s + 5, 0)
