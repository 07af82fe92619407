import json
import subprocess
import sys
from datetime import date, time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from edfio import Edf, EdfAnnotation, Patient, Recording

from sleepbounds.cli import main
from sleepbounds.cli.scored_signals import read_scored
from sleepbounds.errors import InputError
from sleepbounds.ingest.file_sets import parse_pattern
from sleepbounds.labfiles import Details
from tests.support import lab_files
from tests.support.eeg import MAKERS, MAKERS_CHANNELS, makers_files, simulated_eeg, write_edf, write_nights
from tests.support.panels import LABELS, codes, made_up_panel, panel


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model(networks, model_files):
    Path("model.npz").write_bytes(model_files.encode_model(networks.SimpleSleepNet(2)))


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def recording(name, epochs=4, **header):
    return write_edf(Path(name), {"C3": simulated_eeg(codes(f"N2*{epochs}")[None], 0)}, **header)


def hypnogram(name, text="W N1 N2 R", **more):
    Path(name).write_text(json.dumps({"stages": [LABELS[code] for code in codes(text)], **more}))


def scored(pattern=None):
    return read_scored(sorted(Path().iterdir()), ["C3"], None, Details(), pattern and parse_pattern(pattern))[
        0
    ]


def test_without_the_extra_help_works_and_the_commands_say_how_to_get_it():
    script = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *more: None if name in ("torch", "edfio") else find(name, *more)
from click.testing import CliRunner
from sleepbounds.cli import main
for line in ("train a --channels C3", "predict a --model m --channels C3", "convert a -o b"):
    assert CliRunner().invoke(main, ["stager", *line.split(), "--help"]).exit_code == 0
    result = CliRunner().invoke(main, ["stager", *line.split()])
    assert result.exit_code == 2 and 'pip install ".[eeg]"' in result.stderr, result.output
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_hypnograms_find_their_recording_by_name_or_id():
    recording("n1.edf"), recording("n1-b.edf"), recording("n10.edf")
    recording("own.edf", annotations=[EdfAnnotation(30, 60, "Sleep stage N3")])
    hypnogram("n1.ann.json"), hypnogram("n1_bob.json", "W W"), hypnogram("other.json", "R*5", id="n10")
    Edf([], annotations=[EdfAnnotation(0, 90, "Sleep stage 2")]).write("n1-b-Hypnogram.edf")
    expected = {"n1": ["W N1 N2 R", "W W ? ?"], "n1-b": ["N2*3 ?"], "n10": ["R*4"], "own": ["? N3 N3 ?"]}
    assert {each.id: each.codes.tolist() for each in scored()} == {
        name: [codes(row).tolist() for row in rows] for name, rows in expected.items()
    }


@pytest.mark.parametrize("export", ["edf", "alice", "dates", "clock times", "domino"])
def test_an_export_that_starts_later_is_lined_up_by_the_clock(export):
    recording("n.edf", 154, starttime=time(23, 28), recording=Recording(startdate=date(1985, 1, 1)))
    for name, content in lab_files.EXPORTS[export].items():  # from 23:30 on another day
        Path(f"n-{name}").write_bytes(content)
    assert scored()[0].codes[0].tolist() == codes("?*4 W*20 N2*80 R*40 W*10").tolist()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [("n.json", "W*6", "outside the recording's 4 epochs"), ("m.json", "W", "no recording is named after")],
)
def test_a_hypnogram_of_another_recording_is_refused(name, text, cause):
    recording("n.edf"), hypnogram(name, text)
    with pytest.raises(InputError, match=cause):
        scored()


def test_a_recording_with_no_hypnogram_is_refused():
    recording("n.edf")
    with pytest.raises(InputError, match="no hypnogram among the files"):
        scored()


def test_the_nights_of_one_person_are_known_in_every_way():
    ann, born = Patient(code="17"), date(1970, 1, 2)
    nights = {
        "a_1": (ann, {}),
        "a_2": (ann, {}),
        "b_1": (Patient(code="18"), {"person": "bob"}),
        "b_2": (Patient(code="18"), {}),
        "b_3": (Patient(code="19"), {"person": "bob"}),
        "c_1": (Patient(code="20"), {"person": "c_1"}),
        "c_2": (Patient(code="21"), {"person": "c_1"}),
        "d_1": (Patient(name="Dee", birthdate=born), {}),
        "d_2": (Patient(name="Dee", birthdate=born), {}),
        "e_1": (Patient(sex="F"), {}),
        "f_1": (Patient(sex="F"), {}),
    }
    for name, (patient, more) in nights.items():
        recording(f"{name}.edf", patient=patient), hypnogram(f"{name}.json", **more)
    people = [each.person for each in scored()]
    assert [people.index(each) for each in people] == [0, 0, 2, 2, 2, 5, 5, 7, 7, 9, 10]
    assert [each.person for each in scored("{patient}_*.edf")] == [name[0] for name in nights]


@pytest.mark.parametrize(
    ("network", "channels"), [("simple-sleep-net", "C3,"), ("deep-sleep-net-lite", "C3")]
)
def test_training_compares_the_targets_is_seeded_and_writes_a_model_that_predicts(torch, network, channels):
    panels = [panel("a", A="W N2 R", B="W N3 R"), panel("b", A="W N2 ?"), panel("c", person="b", A="R N2 W")]
    train = ["stager", "train", *write_nights(Path(), panels), "--network", network, "--channels", channels]
    train += ["--passes", 1, "--folds", 2]
    result = run(*train, "-o", "one.npz")
    assert "3 nights of 2 people" in result.stderr
    header, _, *rows = result.stdout.splitlines()
    assert header.split() == ["Target", "ACS", "ECE", "F1", "Kappa"]
    assert [row.split()[0] for row in rows] == ["hard", "ls-u", "ls-sc"]
    report = json.loads(run(*train, "-o", "again.npz", "--format", "json").stdout)
    assert [f"{each['acs']:.3f}" for each in report["targets"].values()] == [row.split()[-4] for row in rows]
    run(*train, "-o", "seed.npz", "--no-compare", "--seed", 1)
    run(*train, "-o", "hard.npz", "--no-compare", "--target", "hard")
    one, again, seed, hard = (
        run("stager", "predict", "a.edf", "--model", f"{name}.npz", "--channels", channels).stdout
        for name in ("one", "again", "seed", "hard")
    )
    assert seed != one == again and len(hard.splitlines()) == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--channels C3,C4 --network deep-sleep-net-lite", "takes one channel, not 2"),
        ("--channels C3,C4 --network DeepSleepNet-Lite", "takes one channel, not 2"),
        ("--channels ,", "at least one channel"),
        ("--channels C3 -o missing/model.npz", "cannot be written"),
        ("--channels C3 -o n.edf", "would be overwritten"),
        ("--channels C3 --learning-rate nan", "must be a number"),
        ("--channels C3", "5 folds need"),
    ],
)
def test_training_refuses_before_it_starts(torch, options, cause):
    recording("n.edf"), hypnogram("n.json")
    assert cause in run("stager", "train", "n.edf", "n.json", *options.split(), status=2).stderr


def test_csv_json_and_plot_agree_and_a_flat_epoch_gets_no_stage(model):
    write_edf(Path("n.edf"), {"C3": np.append(simulated_eeg(codes("W N2")[None], 0), np.zeros(3000))})
    predict = ["stager", "predict", "n.edf", "--model", "model.npz", "--channels"]
    result = run(*predict, "C3,", "-o", "n.csv", "--plot", "n.svg")
    assert "'C3' is flat in 1 of 3 epochs" in result.stderr
    density = json.loads(run(*predict, "C3,", "--format", "json").stdout)["hypnodensity"]
    assert np.loadtxt("n.csv", delimiter=",", skiprows=1)[:, 1:].tolist() == density
    assert np.sum(density, axis=1) == pytest.approx([1, 1, 0], abs=1e-5)
    assert "Probability" in ElementTree.parse("n.svg").getroot().itertext()
    assert "a plot is SVG" in run(*predict, "C3,", "--plot", "n.png", status=2).stderr
    assert "takes 2 channels, and this names 1" in run(*predict, "C3", status=2).stderr


@makers_files
def test_from_the_makers_checkpoint_to_their_probabilities(torch):
    predict = [
        "stager",
        "predict",
        MAKERS / "recording.edf",
        "--channels",
        MAKERS_CHANNELS,
        "--format",
        "json",
    ]
    assert "stager convert" in run(*predict, "--model", MAKERS / "best_model.gz", status=2).stderr
    run("stager", "convert", MAKERS / "best_model.gz", "-o", "model.npz")
    ours, published = np.load("model.npz"), np.load(MAKERS / "simple-sleep-net-dodo.npz")
    assert set(ours) == set(published) and all(np.array_equal(ours[name], published[name]) for name in ours)
    density = np.array(json.loads(run(*predict, "--model", "model.npz").stdout)["hypnodensity"])
    assert density == pytest.approx(np.load(MAKERS / "expected.npz")["probabilities_mean"], abs=0.001)


def test_from_an_edf_and_scored_events_to_an_ahi_with_its_staging_interval(torch):
    nights = write_nights(Path(), [made_up_panel(seed) for seed in range(3)])
    options = "--channels C3 --no-compare --passes 2 --batch-size 8 --learning-rate 0.005 -o model.npz"
    run("stager", "train", *nights, *options.split())
    # A new person sleeps 1.5 h from 600 s on, with 30 hypopneas. Two more are scored in wake.
    eeg = simulated_eeg(codes("W*20 N2*100 N3*40 R*40 W*21")[None], seed=9, rate=256)
    write_edf(Path("new.edf"), {"EEG C3": eeg[: -12 * 256]}, 256)
    onsets_s = [100, 250, *range(900, 5400, 150)]
    Path("events.csv").write_text("onset,duration,label\n" + "".join(f"{s},15,Hypopnea\n" for s in onsets_s))
    results = []
    for form in ("csv", "json"):
        options = f"--model model.npz --channels C3 --format {form} -o stages.{form}"
        run("stager", "predict", "new.edf", *options.split())
        result = run("analyze", "events.csv", "--hypnodensity", f"stages.{form}", "--format", "json")
        results.append(json.loads(result.stdout))
    ahi, staging = results[0]["indices"]["ahi"], results[0]["staging"]
    assert (results[1]["indices"]["ahi"], results[1]["staging"]) == (ahi, staging)
    assert (ahi["events"], ahi["value"]) == (30, pytest.approx(20, rel=0.05))
    assert (staging["source"], staging["stages_stand_in"]) == ("hypnodensity", True)
    assert (
        staging["ahi"][0] < 20 < staging["ahi"][1]
        and staging["sleep_hours"][0] < 1.5 < staging["sleep_hours"][1]
    )


def test_a_model_keeps_its_channels_and_refuses_them_out_of_place(model):
    names = ("C3", "E1", "C4")
    signals = {name: simulated_eeg(codes("W N2 R")[None], seed) for seed, name in enumerate(names)}
    for night in "ab":
        write_edf(Path(f"{night}.edf"), signals), hypnogram(f"{night}.json", "W N2 R")
    options = "--channels C3,E1 --passes 1 --no-compare -o own.npz"
    run("stager", "train", "a.edf", "b.edf", "a.json", "b.json", *options.split())
    predict = ["stager", "predict", "a.edf", "--model", "own.npz"]
    for misplaced in ("E1,C3", "e1,EEG C3-REF", "E1,"):
        assert "'C3,E1'" in run(*predict, "--channels", misplaced, status=2).stderr
    own = run(*predict).stdout
    assert own == run(*predict, "--channels", "C3,E1").stdout
    for other in ("C4,E1", "C3,", "C3,C3"):
        assert run(*predict, "--channels", other).stdout != own
    assert "--channels" in run(*predict[:-1], "model.npz", status=2).stderr
