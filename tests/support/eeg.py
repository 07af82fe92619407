"""Simulated EEG: noise whose spectrum in each epoch mixes the stages' own by their shares of the votes."""

import numpy as np
import pytest
from edfio import Edf, EdfSignal
from msgspec.structs import replace

from sleepbounds.labfiles.readers.panel import parse_panel
from sleepbounds.scorers.consensus import soft_consensus
from tests.support.needs import REAL_DATA
from tests.support.panels import as_json

MAKERS = REAL_DATA / "stagers"
MAKERS_CHANNELS = "C3,C4,F3-F4,F3,F4-O2,F3-O1,O1,O2,EMG1-EMG2,,EOG1,EOG2"
makers_files = pytest.mark.skipif(
    not MAKERS.is_dir(), reason="the makers' weights are not beside the checkout"
)

# For W, N1, N2, N3 and R, over a 1/f background: a rhythm's frequency and width in Hz, and its power.
RHYTHMS = [(10, 1, 8), (6.5, 1, 5), (13.5, 0.8, 5), (1.2, 0.8, 400), (3.5, 0.8, 20)]


def simulated_eeg(codes, seed, rate=100):
    """In microvolts. Each seed is a person with their own gain, slope and shift of the rhythms."""
    rng = np.random.default_rng(seed)
    hz = np.fft.rfftfreq(30 * rate, 1 / rate)
    gain, slope, shift = rng.lognormal(0, 0.2), rng.uniform(1.3, 1.7), rng.normal(1, 0.04)
    rhythms = np.array(
        [power * np.exp(-(((hz - at * shift) / width) ** 2) / 2) for at, width, power in RHYTHMS]
    )
    strength = rng.lognormal(0, 0.3, (codes.shape[1], len(RHYTHMS)))
    power = 20 / (0.5 + hz) ** slope + (soft_consensus(codes) * strength) @ rhythms
    noise = np.fft.rfft(rng.normal(size=(len(power), 30 * rate)))
    return gain * np.fft.irfft(noise * np.sqrt(power * rate / 2)).ravel()


def write_edf(path, signals, rate=100, unit="uV", **header):
    """`signals` is by label. A value may be `(samples, rate)`."""
    pairs = {label: each if isinstance(each, tuple) else (each, rate) for label, each in signals.items()}
    signals = [EdfSignal(*pair, label=label, physical_dimension=unit) for label, pair in pairs.items()]
    Edf(signals, **header).write(path)
    return path


def write_nights(folder, panels):
    """An EDF file with the channel C3 for each panel, and the panel file. Returns all their paths."""
    paths = [
        write_edf(folder / f"{panel.id}.edf", {"EEG C3": simulated_eeg(panel.codes, seed)})
        for seed, panel in enumerate(panels)
    ]
    (folder / "panels.jsonl").write_text("\n".join(as_json(panel, person=panel.person) for panel in panels))
    return [str(path) for path in (*paths, folder / "panels.jsonl")]


def shortened_panels(path, nights, epochs):
    """The first nights of a panel file, each thinned to evenly spaced epochs."""
    panels = [parse_panel(line, "") for line in path.read_text().splitlines()[:nights]]
    return [
        replace(panel, codes=panel.codes[:, np.linspace(0, panel.codes.shape[1] - 1, epochs, dtype=int)])
        for panel in panels
    ]
