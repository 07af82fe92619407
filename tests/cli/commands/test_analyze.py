import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from sleepbounds import api
from sleepbounds.cli import COMMANDS, main
from tests.support.bundles import encoded, night


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def saved(tmp_path):
    def save(submission, name="study.json"):
        (tmp_path / name).write_bytes(encoded(submission))
        return tmp_path / name

    return save


def test_the_example_is_borderline_so_that_the_policies_differ(saved):
    result = json.loads(run("analyze", saved(api.example_bundle()), "--format", "json").stdout)
    decision = result["decisions"]["osa-adult"]
    assert result["indices"]["ahi"]["lower"] < result["indices"]["ahi"]["value"] < 15
    assert (decision["inclusive"], decision["exclusive"], decision["uncertain"]) == (
        "eligible",
        "not-eligible",
        True,
    )


def test_the_table_has_the_index_the_verdicts_and_the_conclusion(saved):
    lines = run("analyze", saved(night(300)), "--rule", "osa-adult").stdout.splitlines()
    assert next(line for line in lines if line.startswith("AHI ")).split()[1] == "50.0"
    assert next(line for line in lines if line.startswith("osa-adult")).split()[1:] == ["eligible"] * 3 + [
        "yes"
    ]
    assert any(line.startswith("AHI 50.0/h") for line in lines)


def test_good_files_are_analysed_beside_bad_ones_and_the_status_is_2(saved, tmp_path):
    lines = saved(b"\n".join([encoded(night(60)), b"{", encoded(night(120))]), "many.jsonl")
    result = run("analyze", tmp_path / "absent.json", lines, saved(b"", "empty.json"), "--format", "fhir")
    assert result.exit_code == 2
    assert [json.loads(line)["type"] for line in result.stdout.splitlines()] == ["collection"] * 2
    absent, line, empty = result.stderr.splitlines()
    assert "absent.json: cannot be read" in absent and "many.jsonl, line 2" in line and "is empty" in empty


def test_output_goes_to_a_private_file_and_never_over_an_input_or_after_a_failure(saved, tmp_path):
    source, target = saved(night()), tmp_path / "out.json"
    assert run("analyze", source, "--format", "json", "--output", target).stdout == ""
    assert target.stat().st_mode & 0o077 == 0
    assert run("analyze", source, "--output", source).exit_code == 2
    assert run("analyze", saved(b"{", "bad.json"), "--output", target).exit_code == 2
    assert (json.loads(target.read_text())["id"], source.read_bytes()) == ("S1", encoded(night()))


def test_a_files_own_text_cannot_steer_the_terminal(saved):
    assert (
        "\x1b"
        not in CliRunner()
        .invoke(main, ["analyze", str(saved(night(identifier="\x1b[2J")))], color=True)
        .stdout
    )


def test_options_supply_what_a_file_lacks_and_survive_conversion(saved):
    plain = saved(
        {
            "stages": ["N2"] * 720,
            "events": [{"kind": "hypopnea", "onset_s": 400 * n, "duration_s": 12} for n in range(48)],
        }
    )
    details = [
        "--patient",
        "Patient/7",
        "--epworth",
        14,
        "--hypopnea-rule",
        "4-percent",
        "--birth-date",
        "1960-01-01",
    ]
    direct = json.loads(run("analyze", plain, *details, "--format", "json").stdout)
    converted = saved(run("convert", plain, *details).stdout_bytes, "converted.json")
    assert direct["decisions"]["medicare-cpap"]["verdict"] == "eligible"
    assert json.loads(run("analyze", converted, "--format", "json").stdout) == direct


def test_literal_resampling_is_repeatable_by_its_seed_and_close_to_the_exact_bootstrap(saved):
    def ahi(*options):
        return json.loads(run("analyze", saved(api.example_bundle()), "--format", "json", *options).stdout)[
            "indices"
        ]["ahi"]

    exact, first, again, other = ahi(), *(ahi("--resamples", 3000, "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other
    assert first["intervals"]["bootstrap"] == pytest.approx(exact["intervals"]["bootstrap"], abs=0.4)


def test_interval_prints_one_index_object():
    found = json.loads(
        run("interval", "--events", 3, "--hours", 8, "--method", "estimated", "--format", "json").stdout
    )
    assert (found["value"], found["method"]) == (0.375, "estimated")
    assert [found["lower"], found["upper"]] == pytest.approx([0.072, 1.271], abs=5e-4)
    assert "fitted at 95%" in run(
        "interval", "--events", 3, "--hours", 8, "--method", "estimated", "--confidence", 0.9
    ).stdout.replace("\n", " ")


@pytest.mark.parametrize(
    "arguments", [(5, 0), (5, "nan"), (5, "inf"), (-1, 6), (20_001, 6), (4, 6, "--method", "poisson-approx")]
)
def test_interval_refuses_what_has_no_answer(arguments):
    result = run("interval", "--events", arguments[0], "--hours", *arguments[1:])
    assert (result.exit_code, result.stdout) == (2, "")


def test_testing_time_gives_hours_or_null():
    def answer(*arguments):
        return json.loads(run("testing-time", *arguments, "--method", "estimated", "--format", "json").stdout)

    assert answer("--rate", 3, "--threshold", 5)["hours"] == pytest.approx(9.64, abs=0.005)
    assert answer("--rate", 14, "--threshold", 15)["hours"] is None
    assert answer("--hours", 8, "--threshold", 15)["above"] == pytest.approx(19.03, abs=0.005)
    assert "never" in run("testing-time", "--rate", 15).stdout


def test_compare_gives_the_ratio_of_two_studies(saved):
    before, after = saved(night(240), "before.json"), saved(night(24), "after.json")
    assert json.loads(run("compare", before, after, "--format", "json").stdout)["ratio"] == 0.1
    assert "Sher's criterion for surgical success is met" in run("compare", before, after).stdout.replace(
        "\n", " "
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_every_listed_command_exists(command):
    assert run(command, "--help").stdout.startswith(f"Usage: main {command}")


def test_analyze_starts_without_the_heavy_libraries(saved):
    script = "import sys; from sleepbounds.cli import main; main(standalone_mode=False); print(*sys.modules)"
    modules = subprocess.check_output(
        [sys.executable, "-c", script, "analyze", saved(night())], text=True
    ).split()
    assert "scipy.special" in modules
    assert not {"flask", "sqlalchemy", "celery", "pydantic", "jinja2", "scipy.stats", "scipy.optimize"} & set(
        modules
    )


@pytest.mark.parametrize("command", ["token", "audit"])
def test_a_store_command_starts_without_the_libraries_of_the_doors(command):
    script = f"import sys, sleepbounds.cli.commands.{command}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"flask", "celery", "pydantic", "httpx", "joserfc"} & set(modules)


def test_a_long_run_on_several_cores_says_the_same_in_the_same_order(saved, tmp_path):
    files = [saved(night(300 + 10 * number), f"{number}.json") for number in range(14)]
    files[3].write_text("{")
    files.insert(9, tmp_path / "absent.json")
    arguments = ["analyze", *files, "--format", "json", "--resamples", "50"]
    program = (
        "import multiprocessing; from sleepbounds.cli import main, parallel, inputs;"
        "multiprocessing.set_start_method('spawn'); parallel.usable_cores = lambda: 2;"
        "inputs._BYTES_IN_BATCH = 1; main()"
    )
    spread = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    alone = run(*arguments)
    assert (spread.returncode, spread.stdout, spread.stderr) == (2, alone.stdout, alone.stderr)
    assert len(set(spread.stdout.splitlines())) == 13
    assert spread.stderr.index("3.json") < spread.stderr.index("absent.json")


def test_a_study_with_no_identifier_names_its_patient_once(saved):
    smallest = {"resourceType": "Bundle", "type": "collection", "entry": []}
    for code, value, unit in (("69990-0", 14, "/h"), ("93832-4", 6, "h")):
        observation = {
            "resourceType": "Observation",
            "status": "final",
            "code": {"coding": [{"system": "http://loinc.org", "code": code}]},
            "subject": {"reference": "Patient/7"},
            "valueQuantity": {"value": value, "system": "http://unitsofmeasure.org", "code": unit},
        }
        smallest["entry"].append({"resource": observation})
    assert run("analyze", saved(json.dumps(smallest).encode())).stdout.startswith("Study Patient/7, psg\n")
