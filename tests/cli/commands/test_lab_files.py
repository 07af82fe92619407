"""From a lab's files to indices, through the command line."""

import json
from collections import Counter
from datetime import datetime, timedelta

import edfio
import numpy as np
import pytest
from click.testing import CliRunner

from sleepbounds.api import read_file
from sleepbounds.cli import main
from sleepbounds.study.limits import MAX_BYTES
from tests.support.lab_files import EVENTS, EXPORTS, LENGTH_S, STAGES, edf_annotations, kinds, marked, nsrr
from tests.support.needs import REAL_DATA, real_data

LAB_FILES = REAL_DATA / "lab-files"
HEADER = "onset,duration,label\n"
START = ["--start", "2026-03-14T23:30:00-05:00"]


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def analyze(*arguments, **options):
    result = run("analyze", "--format", "json", "--method", "poisson", *arguments, **options)
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def counted(result):
    return {code: (index["events"], round(index["hours"], 4)) for code, index in result["indices"].items()}


def converted(folder, *arguments):
    result = run("convert", "--patient", "Patient/7", "--output", folder / "bundles.jsonl", *arguments)
    assert result.exit_code == 0, result.stderr
    return folder / "bundles.jsonl"


def saved(folder, files):
    for name, data in files.items():
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return [folder / name for name in files]


def test_converted_nights_of_one_name_are_one_study_only_if_they_began_together(tmp_path):
    def identifier(hours, *options):
        paths = saved(tmp_path, {"events.csv": f"{HEADER}0,{hours * 3600},N2\n60,20,Hypopnea\n"})
        (study,) = read_file(converted(tmp_path, *options, *paths))
        return study.identifier

    assert identifier(5) == identifier(5) != identifier(6)
    assert identifier(5, *START) == identifier(6, *START) != identifier(5, "--start", "2026-04-01T23:00:00Z")
    assert identifier(5).value == "events"
    assert identifier(5, "--study-id", "A1") == identifier(6, "--study-id", "A1")


@pytest.mark.parametrize("form", EXPORTS)
def test_every_format_gives_one_result_directly_and_through_a_bundle(form, tmp_path):
    paths = saved(tmp_path, EXPORTS[form])
    (direct,) = analyze(*paths)
    (by_bundle,) = analyze(converted(tmp_path, *START, *paths))
    assert (counted(direct)["ahi"], counted(direct)["ahi-rem"]) == ((4, 1.0), (1, 0.3333))
    assert counted(by_bundle) == counted(direct)


@pytest.mark.parametrize(
    ("rows", "options", "ahi"),
    [
        ("360,420,Wake\n780,3600,N2\n4200,15,Apnea\n", [], 1),
        ("0,600,N2\n600,600,Wake\n615,20,Apnea\n", [], 0),
        ("0,600,N2\n600,600,Wake\n615,20,Apnea\n", ["--stamped-at", "end"], 6),
        ("23:30,3600,N2\n23:50,15,Apnea\n00:10,15,Apnea\n", ["--start", "23:00"], 2),
        ("0,3600,N2\n", ["--scored", "apnea"], 0),
    ],
)
def test_options_say_how_a_file_is_to_be_read(rows, options, ahi, tmp_path):
    (result,) = analyze(*saved(tmp_path, {"night.csv": HEADER + rows}), *options)
    assert result["indices"]["ahi"]["value"] == pytest.approx(ahi)


@pytest.mark.parametrize(
    "options",
    [
        ["--start", "2026-03-14"],
        ["--recording-hours", "nan"],
        ["--epoch-seconds", "0"],
        ["--patient", "Patient/"],
    ],
)
def test_an_option_that_makes_no_sense_is_refused(options, tmp_path):
    result = run("analyze", *saved(tmp_path, EXPORTS["seconds"]), *options)
    assert (result.exit_code, result.stdout) == (2, "")


def test_an_unknown_event_stops_the_run_and_an_unknown_note_gets_a_warning(tmp_path):
    night = nsrr([("hypopnea" if n < 3 else "Unsure|Unsure", 700 + 100 * n, 15) for n in range(7)])
    path, table = saved(tmp_path, {"night.xml": night, "labels.csv": "label,code\nUnsure,hypopnea\n"})
    assert run("analyze", path).exit_code == 2
    [noted] = saved(tmp_path, {"noted.csv": HEADER + "0,3600,N2\n9,15,Apnea\n50,0,Door\n"})
    assert "label is unknown: 'Door' (1)" in run("analyze", noted).stderr
    assert counted(analyze(path, env={"SLEEPBOUNDS_LABELS": str(table)})[0])["ahi"] == (7, 1.0)


def test_a_bad_file_is_named_with_its_line_and_the_others_are_still_analysed(tmp_path):
    paths = saved(tmp_path, {"bad.csv": HEADER + "0,long,N2\n"} | EXPORTS["alice"])
    result = run("analyze", "--format", "json", *paths)
    assert (result.exit_code, json.loads(result.stdout)["id"]) == (2, "night")
    assert "bad.csv, line 2, column 'duration': 'long' is not a number" in result.stderr


def test_an_edf_may_be_over_the_size_limit(tmp_path):
    signal = edfio.EdfSignal.from_digital(np.zeros(LENGTH_S * 8192, np.int16), 8192)
    edfio.Edf([signal], annotations=edf_annotations()).write(tmp_path / "night.edf")
    assert (tmp_path / "night.edf").stat().st_size > MAX_BYTES
    assert marked(read_file(tmp_path / "night.edf")[0]) == (STAGES, EVENTS)
    (tmp_path / "night.edf").unlink()


@real_data
@pytest.mark.parametrize(("folder", "nights"), [("alice-rml", 6), ("bids-events", 6), ("ucddb", 15)])
def test_real_exports_give_the_counts_and_hours_of_their_nights(folder, nights, tmp_path):
    lines = (REAL_DATA / "expected.jsonl").read_text().splitlines()
    expected = {night["id"]: counted(night) for night in map(json.loads, lines)}
    paths = sorted((LAB_FILES / folder).iterdir())
    direct, by_bundle = analyze(*paths), analyze(converted(tmp_path, *paths))
    assert len(direct) == nights
    for result, again in zip(direct, by_bundle, strict=True):
        assert counted(result).items() >= expected[result["id"]].items()
        assert (again["id"], counted(again)) == (result["id"], counted(result))


def count_noxturnal(path):
    """Labels, hours of sleep, and apneas and hypopneas that touch sleep, with none of the product's code."""
    rows = [line.split(",") for line in path.read_text("utf-16").splitlines()[2:]]
    timed = [
        (datetime.strptime(row[0], "%d/%m/%Y %H:%M:%S"), timedelta(0, float(row[3])), row[2]) for row in rows
    ]
    sleep = [(at, at + length) for at, length, label in timed if label in ("N1", "N2", "N3", "REM")]
    breathing = [(at, at + length) for at, length, label in timed if label.startswith(("A. ", "Hypopn"))]
    in_sleep = sum(any(start < until and since < end for since, until in sleep) for start, end in breathing)
    return Counter(row[2] for row in rows), round(len(sleep) / 120, 4), in_sleep


@real_data
@pytest.mark.parametrize("number", ["_2", "_3"])
def test_real_noxturnal_exports_match_an_independent_count(number, tmp_path):
    path = LAB_FILES / "noxturnal" / f"noxturnal_events_example_unicode{number}.csv"
    labels, hours, in_sleep = count_noxturnal(path)
    assert counted(analyze(path)[0])["ahi"] == (in_sleep, hours)
    assert counted(analyze(converted(tmp_path, path))[0]) == counted(analyze(path)[0])
    words = {
        "obstructive-apnea": "A. Obstructive",
        "central-apnea": "A. Centrale",
        "mixed-apnea": "A. Mixte",
        "hypopnea": "Hypopnée",
        "desaturation": "Désat",
        "arousal": "Micro-éveil",
        "leg-movement": "MJ",
    }
    assert kinds(read_file(path)[0]) == Counter({kind: labels[label] for kind, label in words.items()})


@real_data
def test_the_real_noxturnal_export_with_no_respiratory_scoring_gets_no_ahi():
    path = LAB_FILES / "noxturnal" / "noxturnal_events_example_unicode.csv"
    assert count_noxturnal(path)[2] == 0
    assert analyze(path)[0]["indices"] == {}


def test_artifact_shortens_a_home_test_directly_and_through_a_bundle(tmp_path):
    rows = "100,15,Apnea\n3600,1800,SpO2 artifact\n0,3600,EtCO2 artifact\n"
    paths = saved(tmp_path, {"home.csv": HEADER + rows})
    options = ["--study-type", "home-test", "--recording-hours", "4", *paths]
    assert counted(analyze(*options)[0])["rei"] == (1, 3.5)
    assert counted(analyze(converted(tmp_path, *options))[0])["rei"] == (1, 3.5)
