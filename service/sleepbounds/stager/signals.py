"""The channels of an EDF recording as the networks take them: filtered, at 100 Hz, in microvolts."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
from edfio import Edf, EdfSignal, read_edf
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates
from scipy.signal import butter, resample_poly, sosfilt

from sleepbounds.errors import InputError, MalformedError, UnsoundError, quoted
from sleepbounds.scorers.epochs import EPOCH_MS
from sleepbounds.study.limits import MAX_RECORDING_HOURS
from sleepbounds.study.values import Mask

Epochs = NDArray[np.float32]
"""By epoch, channel and sample."""

RATE_HZ = 100
EPOCH_S = EPOCH_MS // 1000
EPOCH_SAMPLES = RATE_HZ * EPOCH_S
CLIP_UV = 500

# What a filter lets through above its band depends on its rate, and the networks see that. So all share one.
_FILTER_RATE_HZ = 256
_FILTERS = [(2, (0.4, 18), "bandpass"), (3, (58, 62), "stop"), (3, (48, 52), "stop"), (1, (62, 63), "stop")]
_MICROVOLTS = {"nv": 1e-3, "uv": 1, "mv": 1e3, "v": 1e6}
# Headers are read as Latin-1. These are the micro sign in that, in UTF-8 (two ways) and in Shift JIS.
_MICRO = re.compile("\xc2?\xb5|\xce\xbc|\x83\xca|micro")
# A filtered epoch's usual RMS. A wrong unit is out by a factor of 1,000. Muscle lies mostly above the band.
_LEAST_UV, _LEAST_EMG_UV, _MOST_UV = 0.5, 0.05, 1500
_EMG = re.compile("emg|chin|ment|leg", re.IGNORECASE)


class Signals(NamedTuple):
    microvolts: Epochs
    flat: Mask
    """By epoch and channel: where nothing was recorded."""


@contextmanager
def opened(path: Path) -> Iterator[Edf]:
    """edfio parses a field when it is asked for it, and only warns of a cut file or a missing calibration."""
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):
            warnings.filterwarnings("ignore", ".*indicates -1 ")  # the recorder did not count its records
            yield read_edf(path, header_encoding="latin-1")
    except InputError as error:
        raise error.within(str(path)) from None
    except OSError as error:
        raise MalformedError(f"cannot be read: {error.strerror}", str(path)) from None
    except (ValueError, ArithmeticError, LookupError, UnboundLocalError, UserWarning) as error:
        cause = re.split(r"\. |, returning", str(error))[0]
        raise MalformedError(f"not an EDF file, or a damaged one: {quoted(cause, 99)}", str(path)) from None


def read_signals(path: Path, channels: Sequence[str], unit: str | None = None) -> Signals:
    """An empty name gives zeros. `unit` replaces the header's. A last partial epoch is left out."""
    with opened(path) as edf:
        terms = [_terms(name, edf.signals) if name else [] for name in channels]
        if edf.reserved.startswith("EDF+D") and not edf.is_continuous:
            raise UnsoundError("the recording has gaps (EDF+D); export it as one continuous recording")
        epochs = int(round(edf.duration, 6) // EPOCH_S)
        if not 1 <= epochs <= MAX_RECORDING_HOURS * 3600 // EPOCH_S:
            raise UnsoundError(f"it lasts {edf.duration:g} s, not {EPOCH_S} s to {MAX_RECORDING_HOURS} h")
        microvolts = np.zeros((epochs, len(channels), EPOCH_SAMPLES), np.float32)
        flat = np.ones((epochs, len(channels)), np.bool_)
        for place, name in (each for each in enumerate(channels) if each[1]):
            filtered, still = zip(*(_electrode(signal, epochs, unit) for signal in terms[place]), strict=True)
            microvolts[:, place], flat[:, place] = reduce(np.subtract, filtered), np.all(still, axis=0)
            if flat[:, place].all() or not microvolts[:, place].any():
                raise UnsoundError(f"{quoted(name)} is flat; name another, or leave its place empty")
    return Signals(microvolts.clip(-CLIP_UV, CLIP_UV, out=microvolts), flat)


def are_out_of_place(channels: Sequence[str], trained: Sequence[str]) -> bool:
    """Whether these are all channels that a model was trained on, and one is missing from its own place."""
    given, own = ([_bare(name) for name in names] for names in (channels, trained))
    in_place = {name for name, its in zip(given, own, strict=True) if name == its}
    named = set(given) - {""}
    return named <= set(own) and not named <= in_place


def _terms(name: str, signals: Sequence[EdfSignal]) -> list[EdfSignal]:
    """The signal of this name, or else the two whose difference it names."""
    differences = ([name[:at], name[at + 1 :]] for at, sign in enumerate(name) if sign in "-\N{MINUS SIGN}")
    for names in ([name], *differences):
        found = [signal for each in names if (signal := _named(each, signals))]
        if len(found) == len(names):
            return found
    labels = ", ".join(quoted(signal.label) for signal in signals) or "none"
    raise UnsoundError(f"there is no channel {quoted(name)}, nor two to derive it from; it has {labels}")


def _named(name: str, signals: Sequence[EdfSignal]) -> EdfSignal | None:
    for spelling in (str.strip, _bare):
        found = [signal for signal in signals if spelling(signal.label) == spelling(name) != ""]
        if len(found) > 1:
            raise UnsoundError(f"{quoted(name)} could be {' or '.join(quoted(s.label) for s in found)}")
        if found:
            return found[0]
    return None


def _bare(label: str) -> str:
    """`EEG C3-REF` is `c3`, and `C3:M2` is `c3-m2`."""
    label = re.sub(r"\s*[-:\N{MINUS SIGN}]\s*", "-", label.strip("\0 ").casefold())
    return re.sub(r"^(eeg|eog|emg|ecg|ekg)[ _]+|-ref$", "", label)


def _electrode(signal: EdfSignal, epochs: int, unit: str | None) -> tuple[NDArray[np.float64], Mask]:
    """One signal by epoch and sample, and the epochs in which it never changes."""
    label, rate = quoted(signal.label), signal.sampling_frequency
    unit = unit or signal.physical_dimension.strip("\0 ")
    scale = _MICROVOLTS.get(re.sub("olts?$", "", _MICRO.sub("u", unit).lower()))
    if scale is None:
        raise UnsoundError(f"the unit of {label} is {quoted(unit)}; if it is a voltage, give --unit")
    if not RATE_HZ <= round(rate) <= 100_000:
        raise UnsoundError(f"{label} is sampled at {rate:g} Hz, and staging needs {RATE_HZ} Hz to 100 kHz")
    # edfio would pass over a range that is no number, and give the raw integers.
    if not np.isfinite([*signal.physical_range, *signal.digital_range]).all():
        raise MalformedError(f"{label} has no calibration")
    samples = signal.get_data_slice(0, epochs * EPOCH_S)
    starts = (np.arange(epochs) * EPOCH_S * rate).astype(np.intp)
    still = np.maximum.reduceat(samples, starts) == np.minimum.reduceat(samples, starts)
    ratio = Fraction(_FILTER_RATE_HZ / rate).limit_denominator(2000)
    samples, rate = resample_poly(samples, *ratio.as_integer_ratio(), padtype="mean"), rate * ratio
    # The published weights expect a forward filter from rest, and linear interpolation.
    samples = sosfilt(np.vstack([butter(*each, fs=rate, output="sos") for each in _FILTERS]), samples)
    positions = np.arange(epochs * EPOCH_SAMPLES).reshape(1, epochs, -1) * (rate / RATE_HZ)
    microvolts = scale * map_coordinates(samples, positions, order=1, mode="nearest")
    if not still.all():
        usual = np.median(microvolts.std(axis=1)[~still])
        if not (_LEAST_EMG_UV if _EMG.search(signal.label) else _LEAST_UV) <= usual <= _MOST_UV:
            raise UnsoundError(
                f"{label}, read in {quoted(unit)}, is usually {usual:.2g} microvolts, which is implausible; "
                "if the unit is wrong, give --unit"
            )
    return microvolts, still
