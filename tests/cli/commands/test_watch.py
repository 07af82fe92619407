"""A folder as a door, and as the argument of `import` and `submit`."""

import os
import signal
import subprocess
import sys
import threading
from unittest import mock

import pytest
from sqlalchemy import select

from sleepbounds.analysis import Options
from sleepbounds.app.intake.drop_folder import DropFolder
from sleepbounds.app.intake.watching import Watcher, WatchOptions
from sleepbounds.app.results.withdrawal import withdraw
from sleepbounds.ingest.file_sets import parse_pattern
from sleepbounds.labfiles import Details
from sleepbounds.store import UnavailableError, schema
from tests.support.bundles import encoded
from tests.support.lab_files import EXPORTS, alice, domino, plain
from tests.support.service import COMMAND, counted_study, environment_with, row_counts, run_command, send

pytestmark = pytest.mark.parametrize("setup", ["embedded"])

FLOW, PROFILE = domino()
ALICE = alice("<Patient PatientType='Adult'><PatientID>1001</PatientID><BirthDate/></Patient>")
SITE = 'patient_authority = "HOSP"\n[systems]\nHOSP = "urn:example:mrn"\n'
# Runs the command, and kills it outright just before its nth move of a file.
KILLED_AT = """
import itertools, os, signal, sys
from sleepbounds.cli import main
moves, rename = itertools.count(), os.rename
def move(*paths):
    if next(moves) == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
    rename(*paths)
os.rename = move
main(sys.argv[2:])
"""


class Lab:
    """A folder, and a watcher whose clock the test moves."""

    def __init__(self, service, root):
        self.service, self.root, self.now = service, root, 0
        root.mkdir()
        self.watch()

    def watch(self, pattern=None, **more):
        options = WatchOptions(Options(), Details(), pattern and parse_pattern(pattern), **more)
        self.watcher = Watcher(self.service, DropFolder(self.root), "test", options, lambda: self.now)

    def drop(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(exist_ok=True)
            (self.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def wait(self, seconds=10):
        for step in (0, seconds):
            self.now += step
            self.watcher.poll(mock.Mock(threading.Event, is_set=lambda: False))

    def files(self):
        found = (path for path in self.root.rglob("*") if not path.is_dir())
        return {
            str(path.relative_to(self.root)) for path in found if not path.name.startswith(".sleepbounds")
        }

    def reasons(self):
        return "".join(path.read_text() for path in self.root.rglob("*.reason.txt"))

    def patients(self):
        with self.service.database.reading() as connection:
            return sorted(connection.scalars(select(schema.studies.c.patient)))


@pytest.fixture
def lab(service, tmp_path):
    return Lab(service, tmp_path / "drop")


def test_an_export_with_no_stages_waits_for_its_hypnodensity(lab):
    lab.drop({"a.csv": "onset,duration,label\n700,20,Hypopnea\n", "a.details": "patient: 1001"})
    lab.wait()
    assert lab.files() == {"a.csv", "a.details"}
    lab.drop({"a.hypnodensity.csv": "W,N1,N2,N3,R\n" + "0.1,0,0.9,0,0\n" * 240})
    lab.wait()
    assert (lab.patients(), lab.reasons()) == (["|1001"], "")
    assert [name.split("/")[0] for name in lab.files()] == ["done"] * 3


def test_every_format_is_taken_with_its_partners(lab):
    lab.watch("{patient}/*")
    exports = {
        f"{n}/{name}": data for n, files in enumerate(EXPORTS.values()) for name, data in files.items()
    }
    lab.drop(exports)
    lab.wait()
    assert lab.files() == {name if name.endswith("subjects.csv") else f"done/{name}" for name in exports}
    assert lab.patients() == sorted(f"|{n}" for n in range(len(EXPORTS)))


def test_a_file_that_still_grows_and_a_temporary_one_stay(lab):
    lab.drop(dict.fromkeys([".hidden.rml", "copy.rml.part", "~$book.xlsx"], ALICE))
    left = lab.files()
    for size in (100, 200, len(ALICE)):
        lab.drop({"night.rml": ALICE[:size]})
        lab.wait(9)
    assert (lab.files(), lab.patients()) == (left | {"night.rml"}, [])
    lab.wait(1)
    assert (lab.files(), lab.patients()) == (left | {"done/night.rml"}, ["|1001"])


def test_an_export_waits_for_its_other_half_and_its_details(lab):
    for name, content in (domino() | {f"{FLOW}.details": "patient: Patient/7"}).items():
        assert lab.patients() == []
        lab.drop({name: content})
        lab.wait(500)
    assert (lab.patients(), {name[:5] for name in lab.files()}) == (["Patient/7"], {"done/"})


def test_a_half_that_stays_alone_is_rejected_with_the_reason_and_nothing_is_logged_of_it(lab, capfd):
    lab.drop({"Smith.txt": domino()[FLOW]})
    lab.wait(610)
    assert lab.files() == {"rejected/Smith.txt", "rejected/Smith.txt.reason.txt"}
    assert "no Domino file of Sleep profile" in lab.reasons()
    logged = capfd.readouterr().err
    assert "export rejected" in logged and "Smith" not in logged and "Domino" not in logged


def test_two_beds_that_start_together_are_not_mixed(lab):
    lab.watch("{patient}_*")
    lab.drop({f"1_{FLOW}": domino()[FLOW], f"2_{PROFILE}": domino()[PROFILE]})
    lab.wait()
    assert lab.patients() == []
    lab.drop({f"2_{FLOW}": domino()[FLOW], f"1_{PROFILE}": domino()[PROFILE]})
    lab.wait()
    assert lab.patients() == ["|1", "|2"]


@pytest.mark.parametrize(
    ("files", "filed"),
    [
        ({"1001_a.rml": ALICE, "1001_a.details": "patient: urn:x|1001"}, ["urn:x|1001"]),
        ({"1001_a.json": encoded(counted_study(patient=None))}, ["|1001"]),
        ({"1002_a.rml": ALICE}, []),
        ({"a.rml": ALICE, "a.details": "patient: 1002"}, []),
        ({"1001_a.csv": plain(), "1001_a.csv.details.txt": "patient: 1002"}, []),
        ({"1001_a.json": encoded(counted_study(patient="1001"))}, []),
    ],
)
def test_all_that_name_the_patient_must_agree(lab, files, filed):
    lab.watch("{patient}_*")
    lab.drop(files)
    lab.wait()
    assert (lab.patients(), "the patient is" in lab.reasons()) == (filed, not filed)


def test_a_loose_file_is_not_filed_under_the_name_of_the_whole_folder(lab, settings):
    lab.drop({"1001/night.csv": plain(), "loose.csv": plain()})
    for folder in (lab.root, lab.root / "1001"):
        done = run_command(settings, "import", str(folder), "--name-pattern={patient}/*")
        assert ("named no patient" in done.stderr) == (folder == lab.root)
    lab.watch("{patient}/*")
    lab.wait(9999)
    assert (lab.patients()[1:], "no patient is named" in lab.reasons()) == (["|1001"], True)


def test_nothing_is_overwritten(lab):
    for content in (ALICE, ALICE + " ", "%PDF 1", "%PDF 2"):
        lab.drop({"night.rml": content})
        lab.wait()
    assert {path.read_text() for path in lab.root.rglob("night.rml")} == {
        ALICE,
        ALICE + " ",
        "%PDF 1",
        "%PDF 2",
    }
    assert (lab.reasons().count("a PDF"), row_counts(lab.service)["jobs"]) == (2, 1)


def test_a_name_that_is_not_utf_8_is_taken(lab):
    lab.drop({os.fsdecode(b"M\xfcller.rml"): ALICE})
    lab.wait()
    assert lab.patients() == ["|1001"]


def test_links_are_not_followed(lab, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "night.rml").write_text(ALICE)
    for name, target in {"night.rml": outside / "night.rml", "folder": outside, "done": outside}.items():
        (lab.root / name).symlink_to(target)
    lab.wait()
    assert (lab.patients(), lab.reasons().count("no link")) == ([], 2)
    lab.drop({"other.rml": ALICE})
    lab.wait()
    assert os.listdir(outside) == ["night.rml"] and "other.rml" in lab.files()


@pytest.mark.parametrize("details", ["patient: 7", "no such line"])
def test_a_file_that_cannot_be_moved_stays_with_its_partners_and_holds_up_no_other(lab, settings, details):
    def refusing(old, new, rename=os.rename):
        if str(old).endswith(PROFILE):
            raise PermissionError(13, "Permission denied")
        rename(old, new)

    stuck = domino() | {f"{FLOW}.details": details}
    lab.drop(stuck | {"z.rml": ALICE})
    with mock.patch("os.rename", refusing):
        lab.wait()
        lab.drop({"later.csv": plain(), "later.details": "patient: 8"})
        lab.wait(9999)
        assert lab.files() == {*stuck, "done/z.rml", "done/later.csv", "done/later.details"}
        assert run_command(settings, "watch", str(lab.root), "--settle=0", "--until-empty").exit_code == 1
    lab.wait(31)
    assert not lab.files() & stuck.keys()


def test_a_database_that_is_down_leaves_the_file_in_place(lab):
    lab.drop({"night.rml": ALICE})
    with mock.patch.object(lab.service.database, "writing", side_effect=UnavailableError("down")):
        lab.wait(9999)
    assert lab.files() == {"night.rml"}
    lab.wait()
    assert lab.files() == {"done/night.rml"}


class TestFullBacklog:
    @pytest.fixture
    def settings(self, settings):
        return settings | {"SLEEPBOUNDS_MAX_BACKLOG": "1"}

    def test_the_file_stays_in_place(self, lab, service, runner):
        job = send(service, counted_study())
        lab.drop({"night.rml": ALICE})
        lab.wait(9999)
        assert lab.files() == {"night.rml"}
        runner.run(job.id)
        lab.wait()
        assert lab.files() == {"done/night.rml"}


@pytest.mark.parametrize("moves", [0, 1, 2])
def test_a_kill_before_any_move_of_a_set_loses_and_doubles_nothing(lab, settings, moves):
    files = domino() | {f"{FLOW}.details": "patient: 1001"}
    lab.drop(files)
    command = [sys.executable, "-c", KILLED_AT, str(moves), "watch", lab.root, "--settle=0"]
    assert subprocess.run(command, env=environment_with(settings), timeout=60).returncode == -signal.SIGKILL
    assert sum(name.startswith("done/") for name in lab.files()) == moves
    lab.wait(9999)
    assert (lab.files(), row_counts(lab.service)["jobs"]) == ({f"done/{name}" for name in files}, 1)


def test_two_watchers_take_each_export_once(lab, settings, runner):
    files = {f"{n}_night.csv": plain() for n in range(20)}
    lab.drop(files)
    command = [COMMAND, "watch", lab.root, "--settle=0.2", "--until-empty", "--name-pattern={patient}_*"]
    watchers = [subprocess.Popen(command, env=environment_with(settings)) for _ in range(2)]
    assert [each.wait(60) for each in watchers] == [0, 0]
    assert (lab.files(), row_counts(lab.service)["analyses"]) == ({f"done/{name}" for name in files}, 20)


def test_import_takes_a_folder_and_a_bare_number_takes_the_authority_from_then_on(lab, settings, tmp_path):
    def imported(**more):
        return run_command(settings | more, "import", str(lab.root), "--name-pattern={patient}_*")

    lab.drop({"1_a.csv": plain(), "2_a.csv": plain()})
    assert imported().stdout.startswith("2 stored")
    with lab.service.database.reading() as connection:
        second = connection.scalar(select(schema.analyses.c.id).where(schema.analyses.c.patient == "|2"))
    withdraw(lab.service, second, "wrong patient", "test")
    lab.drop({f"3_{name}": content for name, content in domino().items()})
    (tmp_path / "site.toml").write_text(SITE)
    again = imported(SLEEPBOUNDS_HL7_SITE=str(tmp_path / "site.toml"))
    assert again.stdout == "1 stored, 1 already there, 0 failed, 1 refused\n" and "withdrawn" in again.stderr
    assert lab.patients() == ["urn:example:mrn|3", "|1", "|2"]


def test_submit_takes_a_folder_and_knows_a_study_from_before_the_authority(live, tmp_path):
    lab = Lab(live.service, tmp_path / "drop")
    before = {"SLEEPBOUNDS_TOKEN": live.client.headers["Authorization"].split()[1]}
    (tmp_path / "site.toml").write_text(SITE)
    for number, settings in (
        ("71", before),
        ("72", before | {"SLEEPBOUNDS_HL7_SITE": str(tmp_path / "site.toml")}),
    ):
        lab.drop({f"{number}.csv": plain(), f"{number}.details": f"patient: {number}"})
        assert run_command(settings, "submit", str(lab.root), "--to", live.url).exit_code == 0
    assert [each for each in lab.patients() if each.endswith(("|71", "|72"))] == ["urn:example:mrn|72", "|71"]


def test_the_option_patient_does_not_overrule_a_file_in_a_folder(lab, settings):
    lab.drop({"a.rml": ALICE, "b.csv": plain()})
    done = run_command(settings, "import", str(lab.root), "--patient=1002")
    assert "'1001' in the file, but '1002' in --patient" in done.stderr
    assert lab.patients() == ["|1002"]
