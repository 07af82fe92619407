import tracemalloc

import numpy as np
import pytest
from edfio import EdfAnnotation

from sleepbounds.errors import InputError
from sleepbounds.stager.signals import read_signals
from tests.support.eeg import write_edf


def wave(amplitude=40, rate=100, seconds=90, hz=3):
    return amplitude * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)


def amplitudes(path, channels, unit=None):
    """Of each channel's last epoch, when the filter has settled. It passes 3 Hz whole."""
    last = read_signals(path, channels.split(","), unit).microvolts[-1]
    return pytest.approx(list(last.std(axis=1) * 2**0.5), rel=0.015, abs=0.2)


def patch(path, at, data):
    content = bytearray(path.read_bytes())
    content[at : at + len(data)] = data
    path.write_bytes(content)
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "night.edf"


def refusal(path, channels="C3"):
    with pytest.raises(InputError) as caught:
        read_signals(path, channels.split(","))
    assert str(caught.value).startswith(str(path))
    return str(caught.value)


def test_a_name_is_a_channels_own_before_it_is_a_difference(path):
    sizes = {"EEG C3": 50, "M2": 20, "EEG C3-M2": 11, "c4:m1": 7, "EEG Fz-REF": 90, "EOG E1": 5, "E1": 6}
    write_edf(path, {label: wave(size) for label, size in sizes.items()})
    names = "C3-M2,eeg c3,C4-M1,FZ,Fz - M2,C3-M2-C4-M1,,EOG E1,E1"
    assert amplitudes(path, names) == [11, 50, 7, 90, 70, 4, 0, 5, 6]
    assert "could be 'EOG E1' or 'E1'" in refusal(path, "e1")
    assert "no channel 'C4', nor two to derive it from; it has 'EEG C3', 'M2'" in refusal(path, "C4")
    assert "no channel 'C3-'" in refusal(path, "C3-")


@pytest.mark.parametrize(
    ("unit", "scale"),
    [
        (b"uV", 1),
        (b"UV", 1),
        (b"\xb5V", 1),
        ("µV".encode(), 1),
        (b"\xce\xbcV", 1),
        (b"mV", 1e3),
        (b"V ", 1e6),
    ],
)
def test_every_unit_gives_microvolts(path, unit, scale):
    patch(write_edf(path, {"C3": wave(200 / scale)}), 352, unit)
    assert amplitudes(path, "C3") == [200]


@pytest.mark.parametrize(
    ("header", "truth", "size"),
    [("", "uV", 200), ("degC", "uV", 200), ("mV", "uV", 200), ("uV", "mV", 0.2), ("uV", "V", 2e-4)],
)
def test_a_blank_or_wrong_unit_is_refused_until_the_right_one_is_given(path, header, truth, size):
    write_edf(path, {"C3": wave(size)}, unit=header)
    assert "--unit" in refusal(path)
    assert amplitudes(path, "C3", truth) == [200]


def test_a_quiet_chin_is_no_wrong_unit(path):
    assert amplitudes(write_edf(path, {"EMG Chin": wave(0.3)}), "Chin") == [0.3]


@pytest.mark.parametrize("rate", [100, 125, 128, 200, 250, 512])
def test_any_rate_gives_the_same_wave_without_hum_or_offset(path, rate):
    hum = wave(300, rate, hz=50) if rate > 104 else 0
    write_edf(path, {"C3": (wave(40, rate) + hum + 900, rate), "M2": (wave(10, 256), 256)})
    assert amplitudes(path, "C3,C3-M2") == [40, 30]


@pytest.mark.parametrize("rate", [100, 128, 200, 512])
def test_what_passes_above_the_band_does_not_depend_on_the_rate(path, rate):
    write_edf(path, {"C3": (wave(100, rate, hz=38), rate), "C4": (wave(100, 256, hz=38), 256)})
    other, at_256 = read_signals(path, ["C3", "C4"]).microvolts[1]
    assert other == pytest.approx(at_256, abs=0.2)


def test_a_last_partial_epoch_is_left_out(path):
    write_edf(path, {"C3": wave(seconds=119)}, data_record_duration=7)
    assert read_signals(path, ["C3"]).microvolts.shape == (3, 1, 3000)
    assert "it lasts 29 s" in refusal(write_edf(path, {"C3": wave(seconds=29)}))


def test_flat_channels(path):
    lost = np.concatenate([wave(seconds=30), np.full(6000, 7)])
    write_edf(path, {"C3": lost, "Cz": np.full(9000, 3.0), "C4": wave(), "SpO2": (wave(rate=1), 1)})
    assert read_signals(path, ["C3", "C4-Cz"]).flat.tolist() == [[False, False], [True, False], [True, False]]
    assert "'Cz' is flat" in refusal(path, "Cz")
    assert "'C4-C4' is flat" in refusal(path, "C4-C4")
    assert "1 Hz, and staging needs 100 Hz" in refusal(path, "SpO2")


def test_edf_plus_d_is_read_only_if_it_has_no_gap(path):
    patch(write_edf(path, {"C3": wave()}, annotations=[EdfAnnotation(0, None, "x")]), 192, b"EDF+D")
    assert amplitudes(path, "C3") == [40]
    patch(path, path.read_bytes().rindex(b"+89\x14\x14"), b"+99")
    assert "has gaps" in refusal(path)


def test_records_need_not_be_counted(path):
    assert amplitudes(patch(write_edf(path, {"C3": wave()}), 236, b"-1      "), "C3") == [40]


@pytest.mark.parametrize("size", [0, 100, 300, 512, 12_512, 18_000])
def test_a_file_that_was_cut_short_is_refused(path, size):
    path.write_bytes(write_edf(path, {"C3": wave()}).read_bytes()[:size])
    assert "damaged" in refusal(path)


@pytest.mark.parametrize("text", [b"x", b"0", b"-5", b"nan", b"inf", b"99999999"])
@pytest.mark.parametrize("at", [184, 236, 244, 252, 360, 368, 376, 384, 472])
def test_a_damaged_header_gives_numbers_or_a_refusal(path, at, text):
    width = 4 if at == 252 else 8
    patch(write_edf(path, {"C3": wave()}), at, text.ljust(8)[:width])
    try:
        microvolts = read_signals(path, ["C3"]).microvolts
    except InputError:
        return
    assert 360 <= at <= 384 and text in (b"0", b"-5") and np.isfinite(microvolts).all()


def test_memory_holds_one_electrode_at_a_time(path):
    hour = wave(rate=256, seconds=3600)
    write_edf(path, {f"E{n}": hour for n in range(12)}, 256)
    tracemalloc.start()
    microvolts = read_signals(path, [f"E{n}" for n in range(12)]).microvolts
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < microvolts.nbytes + 4 * hour.nbytes
