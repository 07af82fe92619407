"""The pages that read what is stored: the audit, and what they share."""

import re

import pytest

from sleepbounds.auth import Scope
from sleepbounds.fhir.search.query import Search
from sleepbounds.store import access_log
from tests.support import bundles as b
from tests.support.report_cases import MARKUP, words
from tests.support.service import send

# In 6 h: clearly under 15, uncertain under it, uncertain over it, and clearly over it.
EVENTS = {"a": 12, "b": 84, "c": 96, "d": 300}


@pytest.fixture
def reports(service, runner):
    """By patient, the id of a study on each of four days from 1 March."""
    ids = {}
    for day, (name, events) in enumerate(EVENTS.items()):
        header = b.study(start_s=day * b.DAY, identifier=f"{name}{MARKUP}", complete=True)
        counts = (b.sleep_time(6), b.count("hypopnea", events), b.epworth(3))
        ids[name] = send(service, b.bundle(header, *counts, patient=f"Patient/{name}")).id
        runner.run(ids[name])
    return ids


def listed(answer):
    assert answer.status_code == 200
    assert "<img" not in answer.text
    return "".join(re.findall(r">Patient/(\w)</a>", answer.text))


def logged_patients(service, call):
    with service.database.reading() as connection:
        entries = access_log.search(connection, Search(), 100).values()
    return {each.patient for each in entries if each.call.startswith(call) and each.caller == "physician"}


def test_the_cohort_audit_counts_the_sealed_verdicts_of_a_period(client, sign_in, reports):
    sign_in()
    whole = client.get("/app/cohort")
    text = words(whole.text)
    # Clopper-Pearson for 2 of 4.
    assert "Currently eligible 2 of 4 50.0% 6.8 to 93.2%" in text
    assert "Eligible with the uncertain 3 of 4" in text
    assert "Eligible without the uncertain: 25.0%" in text
    assert listed(whole) == "bc"
    assert "Uncertain 1 of 2" in words(client.get("/app/cohort?from=2026-03-03").text)
    assert "judged no study" in client.get("/app/cohort?rule=osa-child").text


def test_the_cohort_needs_the_audit_scope_and_names_patients_only_to_readers(client, sign_in, reports):
    sign_in([Scope.AUDIT])
    assert listed(client.get("/app/cohort")) == ""
    assert client.get("/app/analyses").status_code == 403
    sign_in([Scope.READ], name="reader")
    assert client.get("/app/cohort").status_code == 403


@pytest.mark.parametrize(
    ("address", "field"),
    [
        ("cohort?from=March", "from"),
        ("cohort?from=2026-03-02&to=2026-03-01", "to"),
        ("cohort?rule=none", "rule"),
        ("analyses?from=2026-03-02&to=2026-03-01", "to"),
    ],
)
def test_a_wrong_value_is_explained_at_its_own_field(client, sign_in, address, field):
    sign_in()
    answer = client.get(f"/app/{address}")
    assert answer.status_code == 400
    assert re.findall(r'class="problem" id="(\w+)-help"', answer.text) == [field]


@pytest.mark.parametrize(
    ("address", "patients"), [("analyses", "abcd"), ("cohort", "bc"), ("analyses/{d}", "d")]
)
def test_the_access_log_names_every_patient_whom_a_page_showed(
    service, client, sign_in, reports, address, patients
):
    sign_in()
    client.get(f"/app/{address.format(**reports)}")
    assert logged_patients(service, "GET /app/") == {f"Patient/{name}" for name in patients}
