"""The `hypnodensity` Observation, both ways: a component of sampled data for each of the five stages."""

import numpy as np
from numpy.typing import NDArray

from sleepbounds.errors import MalformedError, UnsoundError
from sleepbounds.fhir import times
from sleepbounds.fhir.decoding import decode, entry_path
from sleepbounds.fhir.elements import Json, concept, quantity, valued
from sleepbounds.fhir.structs import Element, Observation, Quantity
from sleepbounds.fhir.submission import values
from sleepbounds.fhir.submission.code_map import CodeMap
from sleepbounds.study.assembly.draft import HypnodensityDraft
from sleepbounds.study.assembly.hypnodensity import probabilities
from sleepbounds.study.limits import MAX_RECORDING_HOURS
from sleepbounds.study.terms import Term
from sleepbounds.study.values import Hypnodensity
from sleepbounds.study.vocabulary import FIVE_STAGES

_MOST_EPOCHS = MAX_RECORDING_HOURS * 3600


class _SampledData(Element):
    origin: Quantity
    period: float
    dimensions: int
    data: str
    factor: float = 1


def read_hypnodensity(observation: Observation, entry: int, codes: CodeMap) -> HypnodensityDraft:
    place = entry_path(entry)
    start_s, end_s = times.span(observation, place)
    if start_s is None:
        raise UnsoundError("a hypnodensity needs the time at which its first epoch begins", place)
    components = values.components(bytes(observation.component), codes, place, keep_empty=True)
    series = {stage: (bytes(each.value_sampled_data), here) for stage, each, here in components}
    if len(components) != len(FIVE_STAGES) or not all(series.get(s, (b"",))[0] for s in FIVE_STAGES):
        cause = f"a hypnodensity has one component with valueSampledData for each of {', '.join(FIVE_STAGES)}"
        raise UnsoundError(cause, place)
    periods_ms, columns = zip(*(_series(*series[stage]) for stage in FIVE_STAGES), strict=True)
    if len({*periods_ms}) > 1 or len({*map(len, columns)}) > 1:
        raise UnsoundError("the five stages differ in their period or their number of samples", place)
    shares = probabilities(np.transpose(columns), lambda at: f"{place}, sample {at}" if at >= 0 else place)
    epoch_s = periods_ms[0] / 1000
    if end_s is not None and abs(start_s + len(shares) * epoch_s - end_s) > epoch_s:
        cause = (
            f"{len(shares)} samples of {periods_ms[0]:g} ms do not fill the period of {end_s - start_s:g} s"
        )
        raise UnsoundError(cause, place)
    return HypnodensityDraft(shares, place, start_s, epoch_s, entry)


def _series(raw: bytes, component: str) -> tuple[float, NDArray[np.float64]]:
    place = f"{component}.valueSampledData"
    sampled = decode(raw, _SampledData, place)
    words = sampled.data.split(maxsplit=_MOST_EPOCHS)
    if sampled.dimensions != 1 or len(words) > _MOST_EPOCHS:
        raise UnsoundError(f"one dimension is needed, with at most {_MOST_EPOCHS:,} samples", place)
    try:
        samples = np.fromiter((np.nan if word == "E" else float(word) for word in words), float)
    except ValueError:
        raise MalformedError("each sample is a decimal, or E for none", f"{place}.data") from None
    with np.errstate(all="ignore"):  # what overflows is refused as no probability
        return sampled.period, (sampled.origin.value or 0) + sampled.factor * samples


def hypnodensity_observation(density: Hypnodensity) -> Json:
    """Without its time."""
    form = {"origin": quantity(0, "1"), "period": density.epoch_ms, "dimensions": 1}
    staged = (density.shares.sum(axis=1) > 0).tolist()

    def data(column: NDArray[np.float64]) -> str:
        words = (np.format_float_positional(share, trim="-") for share in column)
        return " ".join(word if has_stage else "E" for word, has_stage in zip(words, staged, strict=True))

    columns = zip(FIVE_STAGES, density.shares.T, strict=True)
    components = [valued(stage, "valueSampledData", form | {"data": data(own)}) for stage, own in columns]
    return {"code": concept(Term.HYPNODENSITY), "component": components}
