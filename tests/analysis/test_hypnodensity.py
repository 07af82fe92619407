"""A hypnodensity through every reader and writer. The margins are worked out from the manual's formula."""

import json
from datetime import datetime, timedelta

import numpy as np
import pytest
from click.testing import CliRunner

from sleepbounds import api
from sleepbounds.cli import main
from sleepbounds.fhir.xml import from_json
from sleepbounds.study import study_digest
from tests.support import bundles
from tests.support.panels import codes
from tests.support.service import run_command
from tests.support.validator import assert_valid_fhir

NAMES = ["W", "N1", "N2", "N3", "R"]
# 1 h of wake and 5 h of sleep, with an event in every sixth epoch of the first 4 h of sleep.
CODES = codes("W*120 N2*240 N3*120 R*120 N2*120")
STAGES, SURE = [NAMES[code] for code in CODES], np.eye(5)[CODES]
EVENTS = [{"kind": "hypopnea", "onset_s": 30 * epoch + 5, "duration_s": 15} for epoch in range(120, 600, 6)]
STAND_IN = "the most likely stages of the hypnodensity stand in"


def doubting(first, after, row):
    shares = SURE.copy()
    shares[first:after] = row
    return shares


DOUBTFUL = doubting(600, 720, [0.375, 0, 0.625, 0, 0])


def table(shares=DOUBTFUL, header="Epoch,WAKE,N1,N2,N3,REM", order=range(5), first=0, step=1):
    rows = (f"{first + step * n},{','.join(str(row[k]) for k in order)}\n" for n, row in enumerate(shares))
    return f"{header}\n{''.join(rows)}"


def timed(heading, form, start=datetime(2026, 3, 1, 23), shares=DOUBTFUL, step_s=30):
    """As pandas writes an index of times."""
    times = (start + timedelta(seconds=step_s * n) for n in range(len(shares)))
    rows = (f"{at:{form}},{','.join(map(str, row))}\n" for at, row in zip(times, shares, strict=True))
    return f"{heading},W,N1,N2,N3,R\n{''.join(rows)}"


def as_json(shares=DOUBTFUL, **more):
    return json.dumps({"hypnodensity": np.asarray(shares).tolist(), **more})


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, density=None, command="analyze", file="night.json", **night):
        (tmp_path / "night.json").write_text(json.dumps({"id": "n", "events": EVENTS} | night))
        (tmp_path / "density").write_text(density or "")
        given = ["--hypnodensity", "density"] if density else []
        return CliRunner().invoke(main, [command, file, *given, *arguments], catch_exceptions=False)

    return run


@pytest.fixture
def result(run):
    def result(*arguments, **given):
        ran = run("--format", "json", *arguments, **given)
        assert ran.exit_code == 0, ran.output
        return json.loads(ran.stdout)

    return result


@pytest.mark.parametrize(
    "density",
    [
        table(),
        table(header="epoch,N1,N2,N3,R,W", order=(1, 2, 3, 4, 0)),
        table(header="Epoch,N1,N2,N3,REM,WAKE", order=(1, 2, 3, 4, 0), first=1),
        table(header=",W,N1,N2,N3,R"),
        table(header="onset_s,W,N1,N2,N3,R", step=30),
        table(100 * DOUBTFUL).replace(",", ";").replace(".", ","),
        as_json(),
        as_json(DOUBTFUL[:, ::-1], columns=NAMES[::-1]),
        as_json([dict(zip(NAMES[::-1], row[::-1], strict=True)) for row in DOUBTFUL]),
        as_json(DOUBTFUL[::2], epoch_s=60),
        timed("Time", "%F %X+01:00"),
        timed("", "%X", shares=DOUBTFUL[::2], step_s=60),
        timed("Time", "0 days %X", datetime(2026, 1, 1)),
    ],
    ids=range(13),
)
def test_every_spelling_gives_the_interval_of_the_formula(result, density):
    staging = result(density=density)["staging"]
    kept = 1 - 0.4 * (0.375 / 6) / 0.1
    less, more = kept * 0.0275 * 5 + 4 * 0.375**2, kept * 0.7086
    assert staging["sleep_hours"] == pytest.approx([5 - less, 5 + more])
    assert staging["ahi"] == pytest.approx([80 / (5 + more), 80 / (5 - less)])
    assert (staging["source"], staging["stages_stand_in"]) == ("hypnodensity", True)


@pytest.mark.parametrize(
    ("density", "message"),
    [
        (table(doubting(3, 4, [0.5, 0, 0, 0, 0])), "density, line 5: the five probabilities sum to 0.5"),
        (as_json(doubting(3, 4, [90, 10, 0, 0, 0])), "hypnodensity[3]: the five probabilities sum to 100"),
        (table(np.log(0.9 * SURE + 0.02)), "line 2: a probability is negative or too large; for logits"),
        (table(doubting(3, 4, [1, np.nan, 0, 0, 0])), "line 5: some stages have a probability and others"),
        (as_json(doubting(3, 4, [1, np.nan, 0, 0, 0])), "hypnodensity[3]: some stages have a probability"),
        (table(header="Epoch,WAKE,N1,N2,REM", order=(0, 1, 2, 4)), "line 1: the header has no column N3"),
        ("1,0,0,0,0\n" * 720, "no header was found"),
        (as_json(SURE[:, :4]), "hypnodensity[0]: there are 4 probabilities"),
        (as_json([]), "no epoch with probabilities"),
        ("[[1, 0, 0, 0, 0]]", 'not of the form {"hypnodensity"'),
        (table().replace("\n7,", "\n9,"), "line 9: this row does not follow"),
        ("W,N1,N2,N3,R\n" + "1,0,0,0,0\n" * 3 + ",,,,\n1,0,0,0,0\n", "line 6: this row does not follow"),
        (table(first=40), "is not the recording's first epoch"),
        (table(header=",W,N1,N2,N3,R", first=40), "is not the recording's first epoch"),
        (table(header=",W,N1,N2,N3,R").replace("\n7,", "\n9,"), "line 9: this row does not follow"),
        (timed("time", "%X").replace("23:03:30", "23:04:00"), "line 9: this row does not follow"),
        (timed("time", "0 days %X", datetime(2026, 1, 1, 1)), "from 3600 s, but"),
        (table(step=30), "is not the next number"),
        (table(SURE[:700]), "700 epochs of 30 s make 5.83 h, but the stages cover 720"),
        (table(SURE.repeat(2, axis=0)), "1440 epochs of 30 s make 12.00 h, but"),
        (as_json(epoch_s=20), "720 epochs of 20 s make 4.00 h, but"),
        (as_json(start_s=600), "from 600 s, but"),
        (table(SURE.repeat(5, axis=0)), "the limit is 24 h"),
        (table(np.roll(SURE, 240, axis=0)), "It is of another night"),
        (as_json(SURE[:, [1, 2, 3, 4, 0]]), "its stages are in another order"),
    ],
    ids=lambda each: each[:40] if len(each) < 70 else "",
)
def test_what_is_wrong_is_refused_with_place_and_cause(run, density, message):
    ran = run(density=density, stages=STAGES)
    assert (ran.exit_code, ran.stdout) == (2, "")
    assert message in ran.stderr


def test_without_stages_it_must_fit_the_recording_and_the_events(run):
    assert "the events go on until 4.95 h" in run(density=table(SURE[:360])).stderr
    assert "the recording lasts 7.00 h" in run("--recording-hours", "7", density=table()).stderr
    assert "no sleep" in run(density=table(SURE[:1].repeat(720, axis=0))).stderr


def test_its_clock_times_must_begin_with_the_recording_on_any_date(run):
    start = ("--start", "2026-05-05 23:00:10")
    assert run(*start, density=timed("Time", "%F %X")).exit_code == 0
    assert run(*start, density=timed("Time", "%X", datetime(2026, 1, 1))).exit_code == 0  # since the start
    late = run(*start, density=timed("Time", "%F %X", datetime(2026, 5, 6)))
    assert "it begins at 00:00:00, but the recording at 23:00:10" in late.stderr


def test_without_stages_columns_in_yasas_old_order_are_a_caution(result):
    assert "may be in another order" in result(density=as_json(SURE[:, [1, 2, 3, 4, 0]]))["cautions"][0]
    assert len(result(density=as_json(SURE))["cautions"]) == 1


def test_it_goes_with_one_night_only(run, tmp_path):
    (tmp_path / "other.json").write_text(json.dumps({"stages": STAGES, "events": []}))
    assert "the files hold several" in run("other.json", density=table(), stages=STAGES).stderr
    assert "--before-hypnodensity" in run("night.json", command="compare", density=table()).stderr


def test_an_epoch_with_no_probabilities_is_unscored_and_a_last_partial_one_may_be_missing(result):
    for blank in (0, np.nan):
        found = result(density=table(doubting(660, 720, blank)))
        assert found["indices"]["ahi"]["hours"] == 4.5
        assert "The hypnodensity gives no stage for 60 of its 720 epochs." in found["ledger"]["notes"]
    assert result(density=table(SURE[:-1]), stages=STAGES)["indices"]["ahi"]["hours"] == 5


def test_a_poor_match_is_a_caution(result):
    found = result(density=table(np.roll(SURE, 70, axis=0)), stages=STAGES)
    assert "may be of another night" in found["cautions"][0]


@pytest.mark.parametrize("shares", [SURE, 0.9 * SURE + 0.02, 0.8 * SURE + 0.04], ids=["0", "0.1", "0.2"])
def test_a_sure_or_smoothed_stager_adds_nothing_to_scored_stages_and_is_trusted_less(result, shares):
    alone, staging = (result(stages=STAGES, hypnodensity=each)["staging"] for each in (None, shares.tolist()))
    assert "source" not in alone
    for figure in ("sleep_hours", "rem_hours", "ahi"):
        assert staging[figure] == pytest.approx(alone[figure])
    standing_in = result(hypnodensity=shares.tolist())["staging"]
    assert standing_in["sleep_hours"] == pytest.approx([0.84 * 5, alone["sleep_hours"][1]])


def test_scored_stages_are_counted_and_the_interval_reaches_the_stagers_sleep_time(result):
    found = result(density=table(doubting(600, 720, [1, 0, 0, 0, 0])), stages=STAGES)
    assert (found["indices"]["ahi"]["hours"], found["cautions"]) == (5, [])
    assert found["staging"]["sleep_hours"][0] == pytest.approx(4 - 0.0275 * 5)
    assert "stages_stand_in" not in found["staging"]


def test_events_move_with_their_doubtful_epochs_and_can_change_the_verdict(result):
    def staging(first):
        events = [EVENTS[0] | {"onset_s": 3605 + 30 * epoch} for epoch in range(120)]
        density = table(doubting(first, first + 120, [0.49, 0, 0.51, 0, 0]))
        return result(density=density, events=events, stages=STAGES)["staging"]

    away, among, moved = staging(600), staging(120), 4 * 0.49**2
    assert away["sleep_hours"] == pytest.approx(among["sleep_hours"])
    assert among["ahi"][0] == pytest.approx(120 * (1 - moved) / (5 - moved))
    assert (away["could_change_verdict"], among["could_change_verdict"]) == (False, True)


def test_events_in_doubtful_wake_can_raise_an_ahi_of_zero(run, result):
    events = [EVENTS[0] | {"onset_s": 5 + 30 * epoch} for epoch in range(120)]
    night = {"density": table(doubting(0, 120, [0.5, 0.5, 0, 0, 0])), "events": events}
    found, said = result(**night), "That could change the verdict."
    assert said in " ".join(run(**night).stdout.split())
    assert said not in " ".join(run(density=table(SURE), events=EVENTS[:2]).stdout.split())
    assert found["staging"]["ahi"] == pytest.approx([0, 120 / 6])
    assert found["staging"]["could_change_verdict"]


def test_a_split_night_takes_only_the_doubt_before_pap(result):
    sure, doubtful = (result("--pap-start", "14400", density=table(each)) for each in (SURE, DOUBTFUL))
    assert sure["staging"] == doubtful["staging"]


def test_a_home_test_lists_it_as_skipped(result):
    found = result("--study-type", "home-test", "--recording-hours", "6", density=table())
    assert "staging" not in found and found["ledger"]["skipped"][0]["what"] == "hypnodensity"


@pytest.mark.parametrize("form", ["table", "json", "csv", "fhir", "hl7", "html", "letter"])
def test_every_output_says_that_the_stages_stand_in(run, form):
    command, how = (
        ("letter", ["--rule", "osa-adult"]) if form == "letter" else ("analyze", ["--format", form])
    )
    ran = run(*how, "--patient", "1", command=command, density=table())
    assert STAND_IN in " ".join(ran.stdout.split())
    assert ("Hypnodensity of the night" in ran.stdout) == (form == "html")
    if form in ("table", "hl7", "html"):
        assert "By the hypnodensity, another scorer" in ran.stdout


def test_a_labs_events_need_no_stages_but_clock_times_need_the_start(run, result, tmp_path):
    rows = "".join(f"{hour:02}:00:00,20,Hypopnea\n" for hour in range(4))
    (tmp_path / "events.csv").write_text(f"onset,duration,label\n23:30:00,0,Supine\n{rows}")
    assert "--start" in run(file="events.csv", density=table()).stderr
    indices = result("--start", "22:30:00", file="events.csv", density=table())["indices"]
    assert (indices["ahi"]["events"], indices["ahi"]["hours"], indices["ahi-supine"]["hours"]) == (4, 5, 5)


@pytest.mark.parametrize("night", [{}, {"stages": STAGES}], ids=["alone", "scored"])
def test_a_bundle_keeps_it(run, result, tmp_path, night):
    shares = 0.9 * doubting(600, 700, [1 / 3, 0, 2 / 3, 0, 0]) + 0.02
    shares[710] = 0
    given = ("--patient", "Patient/p1", "--start", "2026-03-01T22:00:00-05:00")
    written = run(*given, command="convert", density=table(shares), **night).stdout.encode()
    assert_valid_fhir([written], tmp_path)
    direct, study = result(*given, density=table(shares), **night), bundles.read(written)
    kept = api.as_json(api.analyze(study))
    assert [kept[key] for key in ("staging", "cautions")] == [direct[key] for key in ("staging", "cautions")]
    from_xml = api.read_submission(from_json(written), "application/fhir+xml", bundles.BASIS)
    assert study_digest(from_xml) == study_digest(study)


def sampled(shares=DOUBTFUL, start_s=0, names=("rem", "n3", "n2", "n1", "wake"), **changes):
    """By hand, in another order than we write."""
    form = {"origin": {"value": 0}, "period": 30000, "dimensions": 1}
    components = [
        {
            "code": bundles.concept(name),
            "valueSampledData": form | {"data": " ".join(map(str, own))} | changes,
        }
        for name, own in zip(names, shares.T[::-1], strict=False)
    ]
    period = bundles.period(start_s, start_s + 6 * 3600)
    return bundles.observation("hypnodensity", effectivePeriod=period, component=components)


def test_each_night_of_a_bundle_has_its_own():
    day = bundles.DAY
    first = (bundles.study(6), sampled(), sampled(), bundles.events("hypopnea", 40, 4, start_s=3600))
    found = bundles.analyzed(
        *first, bundles.study(6, start_s=day, scored=["hypopnea"]), bundles.sleep(6, day)
    )
    assert [night["indices"]["ahi"]["hours"] for night in found["nights"]] == [5, 6]
    assert "no sleep stages were scored on some nights" in found["cautions"][0]


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        ([sampled(names=("rem", "n3", "n2", "n1"))], "one component with valueSampledData for each"),
        ([sampled(period=30)], "720 samples of 30 ms do not fill"),
        ([sampled(dimensions=5)], "one dimension"),
        ([sampled(data="1 x")], r"component\[4\].valueSampledData.data: each sample is a decimal"),
        ([sampled(factor=2)], "sample 0: the five probabilities sum to 2"),
        ([sampled(), sampled(SURE)], "only one hypnodensity"),
        ([sampled(start_s=3600)], "from 3600 s, but the recording lasts"),
        ([sampled(start_s=bundles.DAY), bundles.sleep(6)], "from 86400 s, but the stages cover"),
    ],
)
def test_a_wrong_observation_is_refused(resources, message):
    with pytest.raises(api.InputError, match=message):
        bundles.analyzed(bundles.study(6, scored=["hypopnea"]), *resources)


def test_it_tells_studies_apart(run, tmp_path):
    run(stages=STAGES)

    def digest(shares):
        (tmp_path / "h.csv").write_text(table(shares))
        details = api.Details(hypnodensity=api.read_hypnodensity("h.csv"))
        return study_digest(api.read_file("night.json", details)[0])

    assert len({study_digest(api.read_file("night.json")[0]), digest(SURE), digest(DOUBTFUL)}) == 3
    assert digest(100 * DOUBTFUL) == digest(DOUBTFUL)


def test_a_panel_or_vague_stages_get_the_interval_too():
    night = (bundles.study(6), bundles.events("hypopnea", 40, 4, start_s=3600))
    vague = [bundles.stage("wake", 0, 3600), bundles.stage("asleep", 3600, 6 * 3600)]
    panel = [each | {"performer": [{"display": name}]} for name in "ab" for each in vague]
    for stages in (vague, panel):
        assert "staging" not in bundles.analyzed(*night, stages)
        found = bundles.analyzed(*night, stages, sampled())["staging"]
        assert found["sleep_hours"] == bundles.analyzed(*night, sampled())["staging"]["sleep_hours"]


@pytest.mark.parametrize("setup", ["embedded"])
def test_it_is_stored_and_replayed(run, settings, tmp_path):
    run()
    (tmp_path / "night.hypnodensity.csv").write_text(table())
    assert run_command(settings, "import", "night.json", "--patient", "1").exit_code == 0
    replayed = run_command(settings, "audit", "replay")
    assert replayed.exit_code == 0, replayed.output
    assert "1 analysis replayed: no difference" in replayed.stdout


def test_the_report_draws_it_over_the_hypnograms_clock_times(run):
    page = run("--format", "html", "--start", "2026-03-01T23:00:00-05:00", density=table()).stdout
    figure = page.partition("Hypnodensity of the night")[2].partition("</svg>")[0]
    assert ">23:00<" in figure and ">05:00<" in figure
