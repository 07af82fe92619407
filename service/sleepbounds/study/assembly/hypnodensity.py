"""Checking a hypnodensity against its night. Where nobody scored stages, its most likely ones stand in."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sleepbounds.errors import UnsoundError
from sleepbounds.study.assembly.draft import Draft, HypnodensityDraft
from sleepbounds.study.assembly.frames import Frame
from sleepbounds.study.limits import LONGEST_EPOCH_S, MAX_RECORDING_HOURS
from sleepbounds.study.values import Hypnodensity, Recording, Timeline
from sleepbounds.study.vocabulary import BREATHING, FIVE_STAGES, NUMBER_OF, SLEEP, Stage, StudyType

_SCORED = (Stage.WAKE, *SLEEP)
_MARKS = np.array([NUMBER_OF[stage] for stage in (*FIVE_STAGES, Stage.UNSCORED)])
# Five figures of two decimals each can be off by this much together.
_ROUNDING = 0.0251
_DECIMALS = 6
# A recording's length is often rounded to a tenth of an hour.
_STATED_LENGTH_SLACK_MS = 180_000
# Kappa, and the share of epochs that agree. docs/hypnodensity.md has how real nights fare.
_ANOTHER_NIGHT, _POOR_MATCH = (0.15, 0.6), (0.3, 0.7)


def probabilities(rows: NDArray[np.float64], locate: Callable[[int], str]) -> NDArray[np.float64]:
    """Rows of five that sum to 1, or all to 100. A row with no value, or only zeros, has no stage."""
    rows = np.where(np.isnan(rows).all(axis=1, keepdims=True), 0.0, rows)
    faults = {
        "some stages have a probability and others have none": np.isnan(rows),
        "a probability is negative or too large; for logits, take the softmax": (rows < 0) | (rows > 101),
    }
    for cause, faulty in faults.items():
        if faulty.any():
            raise UnsoundError(cause, locate(int(faulty.any(axis=1).argmax())))
    sums = rows.sum(axis=1)
    if not sums.any():
        raise UnsoundError("the hypnodensity has no epoch with probabilities", locate(-1))
    whole = 100 if np.median(sums[sums > 0]) > 50 else 1
    if (is_off := (sums > 0) & (np.abs(sums / whole - 1) > _ROUNDING)).any():
        row = int(is_off.argmax())
        raise UnsoundError(f"the five probabilities sum to {sums[row]:.4g}, not to {whole}", locate(row))
    return (rows / whole).round(_DECIMALS)


def add_likeliest_stages(draft: Draft) -> None:
    """As marks, so that they frame a recording as scored ones would. A scored recording drops them again."""
    for given in draft.hypnodensities:
        shares, start_s, epoch_s = given.shares, given.start_s, given.seconds
        if not 1 <= epoch_s <= LONGEST_EPOCH_S:
            raise UnsoundError(f"an epoch lasts from 1 to {LONGEST_EPOCH_S} s, not {epoch_s:g}", given.source)
        if len(shares) * epoch_s > MAX_RECORDING_HOURS * 3600:
            raise UnsoundError(f"{_span(given)}; the limit is {MAX_RECORDING_HOURS} h", given.source)
        stages = np.where(shares.any(axis=1), shares.argmax(axis=1), -1)
        firsts, before = np.flatnonzero(np.diff(stages, prepend=-2)).tolist(), len(draft.marks.number)
        for first, after in zip(firsts, [*firsts[1:], len(stages)], strict=True):
            stage = (*FIVE_STAGES, Stage.UNSCORED)[stages[first]]
            draft.mark(stage, start_s + first * epoch_s, start_s + after * epoch_s, given.place)
        draft.likeliest.append((given, range(before, len(draft.marks.number))))


def with_hypnodensity(recording: Recording, frame: Frame, draft: Draft) -> Recording:
    given, origin_ms, stands_in = frame.hypnodensity, frame.origin_ms, frame.is_unscored
    if given is None:
        return recording
    if recording.study_type is StudyType.HOME_TEST:
        draft.skip("hypnodensity", "a home test counts per hour of recording")
        return recording
    start_ms, epoch_ms = round(given.start_s * 1000) - origin_ms, round(given.seconds * 1000)
    density = Hypnodensity(start_ms, epoch_ms, given.shares, stands_in)
    if stands_in:
        _check_length_alone(density, recording, given)
        # No scorer's night in the public sets begins in REM. With YASA's old order misread, nearly all do.
        if FIVE_STAGES[given.shares[given.shares.any(axis=1)][0].argmax()] is Stage.REM:
            draft.cautions.add("the hypnodensity begins in REM sleep, so its stages may be in another order")
    elif staged := [each.stages for each in recording.scorings if each.stages.has(_SCORED)]:
        _check_length(density, recording, staged, given)
        _check_night(density, staged, given, draft)
    if blank := np.count_nonzero(~given.shares.any(axis=1)):
        draft.notes.add(f"The hypnodensity gives no stage for {blank} of its {len(given.shares)} epochs.")
    return replace(recording, hypnodensity=density)


def _span(given: HypnodensityDraft) -> str:
    epochs, epoch_s = len(given.shares), given.seconds
    return f"the hypnodensity's {epochs} epochs of {epoch_s:g} s make {epochs * epoch_s / 3600:.2f} h"


def _misfit(given: HypnodensityDraft, density: Hypnodensity, night: str) -> UnsoundError:
    since = f" from {density.start_ms / 1000:g} s" if density.start_ms else ""
    cause = f"{_span(given)}{since}, but {night}; check that it is of this night, and its epoch length"
    return UnsoundError(cause, given.source)


def _check_length(
    density: Hypnodensity, recording: Recording, staged: list[Timeline], given: HypnodensityDraft
) -> None:
    """It covers the scored stages and stays within the recording. Stagers drop a last, partial epoch."""
    first_ms = min(each.start_ms[each.among(_SCORED)][0] for each in staged)
    last_ms = max(each.end_ms[each.among(_SCORED)][-1] for each in staged)
    slack_ms, end_ms = density.epoch_ms, recording.duration_ms or last_ms
    begins_well = -slack_ms <= density.start_ms <= first_ms + slack_ms
    if not (begins_well and last_ms - slack_ms <= density.end_ms <= end_ms + slack_ms):
        stages = f"{(last_ms - first_ms) / density.epoch_ms:g} such epochs from {first_ms / 1000:g} s"
        raise _misfit(given, density, f"the stages cover {stages}, in a recording of {end_ms / 3.6e6:.2f} h")


def _check_length_alone(density: Hypnodensity, recording: Recording, given: HypnodensityDraft) -> None:
    """With no scored stages, only the recording's stated length and its events can show a misfit."""
    end_ms, slack_ms = recording.duration_ms or 0, max(density.epoch_ms, _STATED_LENGTH_SLACK_MS)
    if density.start_ms < -slack_ms or abs(density.end_ms - end_ms) > slack_ms:
        raise _misfit(given, density, f"the recording lasts {end_ms / 3.6e6:.2f} h")
    # Real scorings run on a little past their hypnograms, and the analysis warns of those events.
    last_ms = max(s.events.start_ms[s.events.among(BREATHING)].max(initial=0) for s in recording.scorings)
    if last_ms > 1.2 * density.end_ms:
        raise _misfit(given, density, f"the events go on until {last_ms / 3.6e6:.2f} h")


def _check_night(
    density: Hypnodensity, staged: list[Timeline], given: HypnodensityDraft, draft: Draft
) -> None:
    kappa, agreed = max(_agreement(density, stages) for stages in staged)
    found = f"agree in {agreed:.0%} of epochs (kappa {kappa:z.2f})"
    if kappa < _ANOTHER_NIGHT[0] and agreed < _ANOTHER_NIGHT[1]:
        cause = (
            f"the hypnodensity and the scored stages {found}, hardly more than by chance. It is of another "
            "night, its stages are in another order, or the stager failed"
        )
        raise UnsoundError(cause, given.source)
    if kappa < _POOR_MATCH[0] and agreed < _POOR_MATCH[1]:
        draft.cautions.add(f"the hypnodensity may be of another night, since it and the stages only {found}")


def _agreement(density: Hypnodensity, stages: Timeline) -> tuple[float, float]:
    """Cohen's kappa and the share of epochs that agree. Vague stages are compared as sleep against wake."""
    middles_ms = density.edges_ms[1:] - density.epoch_ms // 2
    run = np.minimum(stages.end_ms.searchsorted(middles_ms, "right"), len(stages) - 1)
    inside = (stages.start_ms[run] <= middles_ms) & (middles_ms < stages.end_ms[run])
    both = inside & stages.among(_SCORED)[run] & density.shares.any(axis=1)
    if not both.any():
        return 0.0, 0.0
    pairs = np.array([stages.mark[run], _MARKS[density.shares.argmax(axis=1)]])[:, both]
    scored, likeliest = pairs == _MARKS[0] if stages.has((Stage.NREM, Stage.ASLEEP)) else pairs
    agreed = float(np.mean(scored == likeliest))
    chance = float(sum(np.mean(scored == each) * np.mean(likeliest == each) for each in np.unique(scored)))
    return (agreed - chance) / (1 - chance) if chance < 1 else 1.0, agreed
