import json
from datetime import datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from sleepbounds.cli import main
from sleepbounds.scorers import parse_model
from tests.support import bundles
from tests.support.panels import EXAMPLE, LABELS, as_json, codes, made_up_panel

NIGHT = "?*3 W*20 N1*6 N2*70 ? N3*40 R*30 W*8 ?*2"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0, env=None):
    result = CliRunner().invoke(main, ["scorers", *arguments], env=env, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def lines_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def write(name, *lines):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join(lines))
    return name


def night_json(text, **more):
    return json.dumps({"stages": [LABELS[code] for code in codes(text)], **more})


def stage_csv(text, start):
    rows = [
        f"{start + timedelta(seconds=30 * n):%Y-%m-%d %H:%M:%S},30,{LABELS[code]}"
        for n, code in enumerate(codes(text))
    ]
    return "\n".join(["start,duration,event", *rows])


def soft_agreements(result):
    [table] = lines_of(result)
    return {row["name"]: row["figures"]["soft_agreement"] for row in table["scorers"]}


def test_agree_prints_the_table_of_a_panel_file_and_draws_it():
    result = run("agree", write("panel.json", as_json(EXAMPLE)), "--plot", "night.svg")
    rows = {line.split()[0]: line.split()[1:] for line in result.stdout.splitlines()[4:]}
    assert [rows[name][1] for name in "ABCD"] == ["0.625", "0.875", "0.625", "0.500"]
    assert ElementTree.parse("night.svg").getroot().get("aria-label") == "Hypnodensity of night"


def test_exports_of_one_night_are_a_panel_named_after_their_files():
    texts = {"A": "W N1 N2 R", "B": "W N1 N3 R", "C": "W N2 N3 N1", "D": "N1 N2 N3"}
    files = [write(f"{name}.json", night_json(text)) for name, text in texts.items()]
    result = run("agree", *files, "--format", "json")
    assert soft_agreements(result) == {"A": 0.625, "B": 0.875, "C": 0.625, "D": 0.5}


def test_dated_exports_are_lined_up_by_the_clock_and_told_apart_by_folder():
    start = datetime(2026, 3, 14, 23, 59)
    early = write("a/night.csv", stage_csv("W W N1 N2 N3 R", start))
    late = write("b/night.csv", stage_csv("N1 N2 N3 R", start + timedelta(minutes=1)))
    assert soft_agreements(run("agree", early, late, "--format", "json")) == {early: 1, late: 1}


def staged_by(scorer, onset_s):
    return [bundles.stage("wake", 0, onset_s, by=scorer), bundles.stage("n2", onset_s, 3000, by=scorer)]


def test_a_bundle_with_several_scorers_is_a_panel():
    submission = bundles.bundle(staged_by("ann", 300), staged_by("bo", 600))
    result = run("agree", write("bundle.json", json.dumps(submission)), "--format", "json")
    assert soft_agreements(result) == {"Practitioner/ann": 0.9, "Practitioner/bo": 0.9}


def test_exports_of_different_patients_are_refused():
    files = [
        write(f"{name}.json", json.dumps(bundles.bundle(staged_by(name, 300), patient=f"Patient/{name}")))
        for name in "ab"
    ]
    assert "different patients" in run("agree", *files, status=2).stderr


def test_exports_of_different_nights_are_refused():
    files = [write(f"{day}.csv", stage_csv("W N2", datetime(2026, 3, day, 23))) for day in (14, 20)]
    assert "not of one night" in run("agree", *files, status=2).stderr


@pytest.mark.parametrize("nights", [1, 2])
def test_a_file_of_nights_with_one_scorer_is_no_panel(nights):
    result = run("agree", write("nights.jsonl", *[night_json(NIGHT)] * nights), status=2)
    assert "nights.jsonl, line 1: this night has one scorer" in result.stderr
    assert not result.stdout


def test_a_plot_of_several_nights_needs_a_choice():
    file = write("panel.jsonl", as_json(EXAMPLE), as_json(EXAMPLE, id="second"))
    assert "choose one with --night" in run("agree", file, "--plot", "x.svg", status=2).stderr
    assert "no night has the id 'third'" in run("agree", file, "--night", "third", status=2).stderr
    run("agree", file, "--plot", "x.svg", "--night", "second")
    assert "second" in Path("x.svg").read_text()


def test_a_plot_never_overwrites_an_input():
    file = write("panel.json", as_json(EXAMPLE))
    Path("link.svg").symlink_to(file)
    run("agree", file, "--plot", "link.svg", status=2)
    assert Path(file).read_text() == as_json(EXAMPLE)


def test_predict_gives_a_row_for_every_epoch_with_or_without_events_or_sleep():
    nights = [night_json(NIGHT, id="a"), night_json(NIGHT, events=[]), night_json("W*7", epoch_s=20)]
    bare, with_events, awake = lines_of(run("predict", write("n.jsonl", *nights), "--format", "json"))
    assert (bare["id"], with_events["id"]) == ("a", "n-2")
    assert bare["hypnodensity"] == with_events["hypnodensity"]
    assert [sum(row) for row in bare["hypnodensity"]] == pytest.approx([1] * 180)
    assert 0 < bare["sleep_hours"][0] < 146 / 120 < bare["sleep_hours"][1] <= 174 / 120
    assert bare["rem_hours"][0] < 0.25 < bare["rem_hours"][1]
    assert (len(awake["hypnodensity"]), awake["epoch_s"], awake["sleep_hours"][0]) == (7, 20, 0)


def test_a_labs_export_of_stages_alone_is_predicted_as_the_same_night_in_json():
    text = "W*20 N1*6 N2*70 R*30"
    files = write("n.json", night_json(text)), write("n.csv", stage_csv(text, datetime(2026, 3, 14, 23)))
    from_json, from_csv = lines_of(run("predict", *files, "--format", "json"))
    assert from_csv == from_json


def test_predict_reports_a_bad_line_and_goes_on_to_the_next():
    file = write("n.jsonl", '{"stages": ["W", "S4"]}', night_json(NIGHT, id="good"))
    result = run("predict", file, "--plot", "n.svg", status=2)
    assert "n.jsonl, line 1, stages[1]: 'S4' is no stage" in result.stderr
    assert result.stdout.splitlines()[2].split()[:2] == ["good", "1.22"]
    assert "good, predicted" in Path("n.svg").read_text()


def panel_file(people=6):
    return write("panels.jsonl", *(as_json(made_up_panel(seed)) for seed in range(people)))


def test_train_compares_the_targets_and_writes_a_model_that_the_setting_puts_to_use(monkeypatch):
    monkeypatch.setattr("sleepbounds.scorers.training.NETWORKS", 1)  # a quarter of the time
    result = run("train", panel_file(), "--folds", "2", "-o", "model.json", "--credit", "Our lab")
    acs = {row[5:14].strip(): float(row.split()[-4]) for row in result.stdout.splitlines()[2:6]}
    assert list(acs) == ["no model", "hard", "ls-u 0.1", "ls-sc 1"]
    assert acs["ls-sc 1"] > acs["no model"]
    model = parse_model(Path("model.json").read_bytes())
    assert model.credit == "Our lab"
    setting = {"SLEEPBOUNDS_STAGING_MODEL": "model.json"}
    [line] = lines_of(run("predict", write("n.json", night_json(NIGHT)), "--format", "json", env=setting))
    assert line["model"] == model.version


def test_train_writes_no_model_from_too_few_people_or_when_a_file_is_bad():
    assert "at least 5 people" in run("train", panel_file(4), "-o", "model.json", status=2).stderr
    assert (
        "bad.json" in run("train", panel_file(), write("bad.json", "{"), "-o", "model.json", status=2).stderr
    )
    assert not Path("model.json").exists()


@pytest.mark.parametrize("options", [["--target", "hard", "--smoothing", "0.1"], ["--smoothing", "nan"]])
def test_a_smoothing_that_means_nothing_is_refused(options):
    assert "--smoothing" in run("train", panel_file(), *options, status=2).stderr
