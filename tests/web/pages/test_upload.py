import io
import re
import sys

import pytest

from sleepbounds.app.jobs.sweeper import sweep
from sleepbounds.app.results.withdrawal import withdraw
from sleepbounds.auth import Scope
from sleepbounds.store import uploads
from tests.support import bundles as b
from tests.support import hl7_messages, lab_files
from tests.support.report_cases import pdf_pages, words
from tests.support.service import counted_study, headers_for, row_counts, run_command, send

NIGHT = {"night.csv": lab_files.plain()}
NO_START = {name: text for name, text in lab_files.ucd().items() if name != "subjects.csv"}


@pytest.fixture
def settings(settings):
    return settings | {"SLEEPBOUNDS_WAIT_SECONDS": "0"}  # the test is the worker


def form(files, **fields):
    sent = [
        (io.BytesIO(data if isinstance(data, bytes) else data.encode()), name) for name, data in files.items()
    ]
    return {"files": sent} | {name.replace("_", "-"): value for name, value in fields.items()}


@pytest.fixture
def upload(client, sign_in):
    sign_in()
    return lambda files, **fields: client.post(
        "/app/upload", data=form(files, **fields), follow_redirects=True
    )


def kept(service):
    return row_counts(service)["upload_files"]


def test_a_file_and_its_details_give_a_report_and_no_analysis_is_stored(service, upload):
    details = {
        "patient": "MRN-7",
        "epworth": "14",
        "birth_date": "1970-06-01",
        "start": "2026-03-14 23:30:00",
    }
    text = words(upload(NIGHT, **details, condition=["hypertension"], hypopnea_rule="4-percent").text)
    assert "MRN-7 Born 1970-06-01 Study date 2026-03-14" in text
    assert "Age 55 Epworth 14" in text
    assert "Symptoms and conditions Hypertension" in text
    assert "AHI 4% 1.00 4 4.0" in text
    assert "not stored or sealed" in text
    assert [row_counts(service)[table] for table in ("jobs", "contents", "analyses")] == [0, 0, 0]


@pytest.mark.parametrize("files", [lab_files.ucd(), {"night.xlsx": lab_files.event_workbook()}])
def test_a_pair_and_a_workbook_are_one_study_each(upload, files):
    assert "4 events in 1.0 h" in words(upload(files).text)


def test_a_hypnodensity_beside_its_export_gives_the_stages(upload):
    events = {"a.csv": "onset,duration,label\n60,15,hypopnea\n"}
    hour_of_n2 = "W,N1,N2,N3,R\n" + "0.1,0,0.9,0,0\n" * 120
    assert "1 event in 1.0 h" in words(upload(events | {"a.hypnodensity.csv": hour_of_n2}).text)
    assert "named after" in upload(events | {"b.hypnodensity.csv": hour_of_n2}).text


def test_a_program_gets_its_document_at_once_and_nothing_is_kept(service, client):
    token = {"Authorization": headers_for(service)["Authorization"]}

    def post(**fields):
        return client.post("/app/upload", data=form(NIGHT, **fields), headers=token)

    assert "4 events in 1.0 h" in pdf_pages(post(format="pdf").data)[0]
    assert "4 events in 1.0 h" in words(post(format="html").text)
    [page] = pdf_pages(
        post(format="letter", patient="7", patient_name="Example, Ann", rule="medicare-cpap").data
    )
    assert "Example, Ann · 7" in page
    assert "Medicare coverage of CPAP" in page
    assert post(format="pdf", epworth="25").status_code == 400
    assert kept(service) == 0


@pytest.mark.parametrize(
    ("files", "fields", "message"),
    [
        ({}, {}, "Choose the file of one study"),
        (NIGHT | {"other.csv": lab_files.plain()}, {}, "Choose the file of one study"),
        ({"night.csv": ""}, {}, "night.csv: the file is empty"),
        ({"night.pdf": "%PDF-1.7"}, {}, "this is a PDF"),
        (NO_START, {}, "give “Start of the recording”"),
        ({"a.csv": "onset,duration,label\n60,15,hypopnea\n"}, {}, "give “Type of study” as “Home test”"),
        ({"a.csv": lab_files.plain() + "700,15,Apnoe X\n"}, {}, "ask your administrator to add each"),
        (
            {"a.json": b.encoded(b.night(9, 6, b.event("apnea-x", 99)))},
            {},
            "ask your administrator to map it",
        ),
        (NIGHT, {"epworth": "25"}, "Epworth score Write a whole number from 0 to 24"),
        (NIGHT, {"pap_start": "-1"}, "“Start of PAP” must be over 0"),
        (NIGHT, {"birth_date": "1/2/1970"}, "Birth date Write it as"),
        (NIGHT, {"time_zone": "../Paris"}, "Time zone Name a zone"),
        (NIGHT, {"study_id": "a\0"}, "Accession number Write plain text"),
        (NIGHT, {"condition": "gout"}, "Choose from the list"),
        (
            {"a.hl7": hl7_messages.oru()},
            {},
            "“Patient” is 'MRN-7', but the file has",
        ),
    ],
)
def test_a_refusal_names_the_forms_own_controls_and_keeps_what_was_typed(upload, files, fields, message):
    answer = upload(files, patient="MRN-7", **fields)
    assert answer.status_code == 400
    assert message in words(answer.text)
    assert not re.search("--[a-z]|SLEEPBOUNDS_", words(answer.text))
    assert 'value="MRN-7"' in answer.text


def test_a_refused_file_is_kept_so_that_only_the_detail_is_added(client, upload):
    refused = upload(NO_START, epworth="12")
    assert re.search(r'name="start" aria-invalid="true" autofocus', refused.text)
    text = words(client.post(refused.request.path, data={"start": "23:30:00"}, follow_redirects=True).text)
    assert "4 events in 1.0 h" in text
    assert "Epworth 12" in text


def test_a_page_that_is_still_open_gives_the_document_that_it_shows(client, upload):
    first = upload(NIGHT, epworth="12")
    client.post(first.request.url, data={"epworth": "3"})
    assert "Epworth 12" in words(client.get(f"{first.request.path}/print?version=1").text)
    assert "Epworth 3" in words(client.get(first.request.path).text)


def test_saving_is_an_ordinary_submission_done_once_and_the_files_go(service, runner, client, upload):
    path = upload(NIGHT, epworth="12").request.path
    assert "could not be filed; give “Patient”." in words(client.post(f"{path}/save").text)
    unseen = client.post(f"{path}/save", data={"patient": "MRN-7"}, follow_redirects=True)
    assert "check it, then save" in words(unseen.text)
    assert row_counts(service)["jobs"] == 0
    study, again = (client.post(f"{path}/save?version=2").location for _ in range(2))
    assert study == again == client.get(path).location
    assert (kept(service), row_counts(service)["jobs"]) == (0, 1)
    runner.run(study.rpartition("/")[2])
    text = words(client.get(study).text)
    assert "Record number MRN-7" in text
    assert "Epworth 12" in text
    assert "by physician" in text


def test_only_its_owner_sees_an_upload_and_a_reader_cannot_save(client, sign_in, upload):
    path = upload(NIGHT, patient="7").request.path
    sign_in([Scope.READ], name="reader")
    assert [client.get(path).status_code, client.get(f"{path}/print").status_code] == [404, 404]
    own = client.post("/app/upload", data=form(NIGHT, patient="7"), follow_redirects=True)
    assert "for the scope submit" in words(own.text)
    assert client.post(f"{own.request.path}/save").status_code == 403


@pytest.mark.parametrize("setup", ["embedded", "cluster"])
def test_uploads_go_when_discarded_crowded_out_or_idle(service, client, upload, monkeypatch):
    monkeypatch.setattr(uploads, "MOST_BYTES", 3.5 * len(lab_files.plain()))
    paths = []
    for _ in range(4):
        service.now.advance(1)
        paths.append(upload(NIGHT).request.path)
    client.post(f"{paths[-1]}/discard")
    assert [client.get(path).status_code for path in paths] == [404, 200, 200, 404]
    assert kept(service) == 2
    service.now.advance(2 * 3600)
    sweep(service)
    assert kept(service) == 0


def test_an_erasure_takes_the_uploads_that_may_be_the_patients(service, runner, settings, client, upload):
    job = send(service, counted_study(patient="77"))
    runner.run(job.id)
    withdraw(service, job.id, "never happened", "test")
    paths = [upload(NIGHT, patient=each).request.path for each in ("77", "", "88")]
    assert run_command(settings, "erase", job.id, "--reason", "asked", "--confirm").exit_code == 0
    assert [client.get(path).status_code for path in paths] == [404, 404, 200]
    assert kept(service) == 1


@pytest.mark.parametrize(("first", "second"), [("77", "88"), ("88", "77")])
def test_an_erasure_takes_an_upload_of_which_any_version_names_the_patient(
    service, runner, settings, client, upload, first, second
):
    job = send(service, counted_study(patient="77"))
    runner.run(job.id)
    withdraw(service, job.id, "never happened", "test")
    path = upload(NIGHT, patient=first).request.path
    client.post(path, data={"patient": second}, follow_redirects=True)
    client.get(f"{path}?version={1 if first == '88' else 2}")
    assert run_command(settings, "erase", job.id, "--reason", "asked", "--confirm").exit_code == 0
    assert kept(service) == 0


def test_no_pdf_is_offered_that_cannot_be_made(upload, monkeypatch):
    monkeypatch.setitem(sys.modules, "weasyprint", None)
    text = words(upload(NIGHT).text)
    assert "PDF" not in text
    assert "Report to print" in text


def test_a_files_name_never_reaches_the_servers_own_files(upload, tmp_path):
    for name, text in lab_files.ucd().items():
        (tmp_path / name).write_text(text)
    name = "lab7_respevt.txt"
    assert upload({str(tmp_path / name): lab_files.ucd()[name]}).status_code == 400


def test_whoever_already_has_the_number_is_named_before_saving(service, runner, upload, sign_in):
    number = [{"system": "urn:example:mrn", "value": "7700000"}]
    person = b.person("1950-03-04", name=[{"family": "Quill", "given": ["Ada"]}], identifier=number)
    runner.run(send(service, b.night(60, 6, person)).id)
    assert "Quill, Ada, born 1950-03-04" in words(upload(NIGHT, patient="7700000").text)
    for other in ("7700001", "Quill"):
        assert "Ada" not in upload(NIGHT, patient=other).text
    sign_in([Scope.SUBMIT], name="sender")
    assert "Quill" not in upload(NIGHT, patient="7700000").text
