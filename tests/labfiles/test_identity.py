"""Details that contradict the file on whose study it is, in each format that says."""

import json
from contextlib import nullcontext

import pytest

from sleepbounds import api
from sleepbounds.cli.folder_inputs import filings_of
from sleepbounds.errors import UnsoundError
from sleepbounds.labfiles import Details
from sleepbounds.labfiles.detail_table import DETAILS
from sleepbounds.labfiles.readers.details_file import read_details
from tests.support import bundles as b
from tests.support import hl7_messages, lab_files
from tests.support.service import run_command

PERSON = b.person(
    "1970-06-01",
    identifier=[{"system": "urn:mrn", "value": "1001"}],
    name=[{"family": "Núñez", "given": ["Ann"]}],
)
ALICE = """<Patient><PatientID>1001</PatientID><BirthDate>1970-06-01</BirthDate>
<ContactInfo><LastName>Núñez</LastName><FirstName>Ann</FirstName></ContactInfo></Patient>"""
FILES = {
    "a.json": b.encoded(b.night(9, 6, PERSON, identifier="A1")),
    "a.hl7": hl7_messages.oru(pid={3: "1001^^^H^MR", 5: "Nunez^Ann", 7: "19700601"}, obr={3: "A1"}),
    "a.rml": lab_files.alice(ALICE).encode(),
}


@pytest.fixture(params=FILES)
def file(request, tmp_path):
    (path := tmp_path / request.param).write_bytes(FILES[request.param])
    return path


def read(file, line, must_agree=True):
    return api.read_file(file, read_details(line.encode(), Details(must_agree=must_agree)))[0]


@pytest.mark.parametrize(
    "line", ["patient: 1002", "patient: Patient/other", "patient-name: Núñez, Bea", "birth-date: 1970-01-06"]
)
def test_another_person_is_a_stop_where_the_details_must_agree(file, line):
    with pytest.raises(UnsoundError, match=f"--{line.partition(':')[0]} is .*, but the file has"):
        read(file, line)
    assert read(file, line, must_agree=False) is not None


@pytest.mark.parametrize("line", ["patient: 1001", "patient-name: NUNEZ, A.", "birth-date: 1970-06-01"])
def test_the_same_person_in_other_words_changes_nothing(file, line):
    assert read(file, line).patient == read(file, "").patient


def test_an_accession_number_must_agree_but_a_files_name_is_none(file):
    with nullcontext() if file.suffix == ".rml" else pytest.raises(UnsoundError, match="the file has"):
        read(file, "study-id: A2")
    assert read(file, "study-id: A1").identifier.value == "A1"


def test_a_commands_options_go_before_what_the_file_says(file):
    answer = run_command({}, "analyze", str(file), "--format=json", "--patient=Patient/7", "--study-id=A2")
    assert json.loads(answer.stdout).items() >= {"patient": "Patient/7", "id": "A2"}.items()


def test_a_name_is_checked_even_where_the_file_has_no_number():
    with pytest.raises(UnsoundError, match="but the file has 'Núñez, Ann'"):
        lab_files.read(
            lab_files.alice(ALICE.replace("1001", "")),
            "a.rml",
            patient="7",
            patient_name="Doe, Bea",
            must_agree=True,
        )


@pytest.mark.parametrize("line", ["Patient:\tNúñez, Ann", 'Patient:,"Núñez, Ann",'])
def test_the_name_above_a_remlogic_table_is_checked(line):
    text = lab_files.remlogic().replace("Patient ID:", f"{line}\r\nPatient ID:")
    assert (
        lab_files.read(text, "a.txt", patient="7", patient_name="Nunez, A", must_agree=True).patient.key
        == "|7"
    )
    with pytest.raises(UnsoundError, match="but the file has 'Núñez, Ann'"):
        lab_files.read(text, "a.txt", patient="7", patient_name="Núñez, Bea", must_agree=True)


def test_the_table_has_every_detail():
    assert {each.field for each in DETAILS.values()} == set(Details.__struct_fields__) - {
        "hypnodensity",
        "must_agree",
    }


def test_a_file_of_details_gives_the_name_with_the_number_and_the_start_of_pap(tmp_path):
    (tmp_path / "n.csv").write_text(lab_files.plain())
    (tmp_path / "n.details").write_text("patient: 7\npatient-name: Example, Ann\npap-start: 3000\n")
    [filing] = filings_of([tmp_path], Details(), None, pytest.fail)
    study = filing.read(b.BASIS)
    assert (study.patient.key, study.patient.given_name, study.recordings[0].pap_start_ms) == (
        "|7",
        "Ann",
        3_000_000,
    )
