"""Random histories, against a model that is written from the manual and shares no code with the service.

`MODEL_SEEDS=200 pytest tests/ehr/test_model.py` tries more of them.
"""

import os
import random
import re
from contextlib import suppress
from dataclasses import dataclass, field

import hl7
import pytest

from sleepbounds.app.auditing.verify import Verification
from sleepbounds.app.patients.ehr_check import check_next
from sleepbounds.app.patients.merges import merge, unmerge
from sleepbounds.app.results.stored_reports import stored_report
from sleepbounds.auth import Scope
from sleepbounds.errors import InputError
from sleepbounds.store.work import jobs
from sleepbounds.web import create_app
from tests.ehr.test_month import accession_of, ahi_of, night
from tests.ehr.test_oru import front as front
from tests.support.bundles import bundle, encoded, epworth
from tests.support.hl7_peers import HOST
from tests.support.hospital import chart, deliver
from tests.support.service import ANALYZE, ASYNC, headers_for

PEOPLE, ACCESSIONS, STEPS = ("a", "b", "c"), ("S1", "S2", "S3"), 40
SEEDS = sorted({*range(int(os.environ.get("MODEL_SEEDS", "2"))), 48})
"""The last reinstates a study whose two patients were parted while it was withdrawn."""
REASON = {"resourceType": "Parameters", "parameter": [{"name": "reason", "valueString": "asked for"}]}


@dataclass(eq=False)
class Filed:
    patient: str
    accession: str
    id: str | None = None
    ahi: int = 0
    epworth: int | None = None
    sent: list = field(default_factory=list)
    """The patient and the AHI of each submission."""
    is_withdrawn: bool = False
    is_held: bool = False


class Model:
    """Each method says whether the service should accept that request."""

    def __init__(self):
        self.studies, self.merged_into = [], {}

    def survivor(self, patient):
        return self.survivor(self.merged_into[patient]) if patient in self.merged_into else patient

    def are_one(self, *patients):
        return len(set(map(self.survivor, patients))) == 1

    def live(self, accession):
        return next((s for s in self.studies if s.accession == accession and not s.is_withdrawn), None)

    def post(self, patient, accession, ahi):
        if earlier := [s for s in self.studies if (patient, ahi) in s.sent]:
            return not earlier[0].is_withdrawn
        if (study := self.live(accession)) is None:
            self.studies.append(study := Filed(patient, accession))
        elif not self.are_one(study.patient, patient):
            return False
        study.sent.append((patient, ahi))
        study.ahi = ahi
        return True

    def add(self, study, patient, score):
        if study.is_withdrawn or not self.are_one(patient, study.sent[-1][0]):
            return False
        study.epworth = score
        return True

    def reinstate(self, study):
        study.is_withdrawn = self.live(study.accession) is not None
        study.is_held |= not study.is_withdrawn and self.is_of_two(study)
        return not study.is_withdrawn

    def merge(self, old, new):
        if old in self.merged_into:
            return self.are_one(old, new)
        if self.are_one(old, new):
            return False
        self.merged_into[old] = new
        return True

    def unmerge(self, old):
        if self.merged_into.pop(old, None) is None:
            return False
        for study in self.studies:
            study.is_held |= not study.is_withdrawn and self.is_of_two(study)
        return True

    def is_of_two(self, study):
        return not self.are_one(*(patient for patient, _ in study.sent))

    def shown(self, patient):
        return {
            s.accession: (s.ahi, s.epworth)
            for s in self.studies
            if self.are_one(s.patient, patient) and not (s.is_withdrawn or s.is_held)
        }


class Trial:
    """Each step is made at the service and in the model, and gives both answers."""

    def __init__(self, service, runner, charted, seed):
        self.service, self.runner, self.charted = service, runner, charted
        self.client, self.headers = create_app(service).test_client(), headers_for(service, scopes=set(Scope))
        self.model, self.random, self.sent = Model(), random.Random(seed), []
        # No AHI comes twice, and each score is of a later day than the last.
        self.ahis, self.days = iter(self.random.sample(range(1, 100), STEPS)), iter(range(1, STEPS + 1))

    def _call(self, path, resource):
        answer = self.client.post(path, data=encoded(resource), headers=self.headers | ASYNC)
        assert answer.status_code in (200, 202, 409), answer.text
        return answer

    def _on(self, study, operation, resource=REASON):
        return self._call(f"/fhir/DiagnosticReport/{study.id}/${operation}", resource).status_code != 409

    def post(self, again=None):
        sent = again or (self.random.choice(PEOPLE), self.random.choice(ACCESSIONS), next(self.ahis))
        self.sent.append(sent)
        answer, expected = self._call(ANALYZE, night(*sent)), self.model.post(*sent)
        if expected and answer.status_code == 202 and not (study := self.model.live(sent[1])).id:
            study.id = re.search(r"[0-9a-f]{32}", answer.headers["Content-Location"])[0]
        return answer.status_code != 409, expected

    def retry(self):
        return self.post(self.random.choice(self.sent))

    def correct(self):
        study = self.random.choice(self.model.studies)
        return self.post((study.patient, study.accession, next(self.ahis)))

    def add_facts(self):
        study, score = self.random.choice(self.model.studies), self.random.randrange(25)
        patient = self.random.choice([study.patient, *PEOPLE])
        facts = bundle(
            epworth(score, effectiveDateTime=f"{2030 + next(self.days)}-01-01"), patient=f"Patient/{patient}"
        )
        return self._on(study, "add-facts", facts), self.model.add(study, patient, score)

    def withdraw_or_reinstate(self):
        self.work()  # a withdrawal would discard unfinished jobs, which the model does not have
        study = self.random.choice(self.model.studies)
        if study.is_withdrawn:
            return self._on(study, "reinstate"), self.model.reinstate(study)
        study.is_withdrawn = True
        return self._on(study, "withdraw"), True

    def merge(self):
        old, new = self.random.sample(PEOPLE, 2)
        pairs = [(f"Patient/{old}", f"Patient/{new}")]
        return _succeeds(merge, self.service, pairs, "twice registered", "test"), self.model.merge(old, new)

    def unmerge(self):
        old = self.random.choice([*self.model.merged_into] or PEOPLE)
        return _succeeds(unmerge, self.service, f"Patient/{old}", None, "twins", "test"), self.model.unmerge(
            old
        )

    def work(self):
        while True:
            with self.service.database.reading() as connection:
                job_id = jobs.longest_queued(connection)
            if job_id is None:
                break
            self.runner.run(job_id)
        self.runner.seal_acts()

    def compare(self):
        self.work()
        while check_next(self.service):
            pass
        deliver(self.service)
        charted = self.charted()
        held = {s.accession for s in self.model.studies if s.is_held and not s.is_withdrawn}
        for patient in PEOPLE:
            found = self.client.get(f"/fhir/DiagnosticReport?patient={patient}", headers=self.headers).json
            reports = filter(_is_in_force, (each["resource"] for each in found.get("entry", ())))
            shown = self.model.shown(patient)
            assert {accession_of(each): (ahi_of(each), self._epworth(each)) for each in reports} == shown
            own = [
                (accession, ahi)
                for whose, accession, ahi in charted
                if self.model.are_one(patient, whose) and accession not in held
            ]
            assert sorted(own) == sorted((accession, ahi) for accession, (ahi, _) in shown.items())

    def _epworth(self, report):
        return stored_report(self.service, report["id"]).result.heading.epworth


def _is_in_force(report):
    return report["status"] != "entered-in-error"


def _succeeds(use_case, *arguments):
    with suppress(InputError):
        use_case(*arguments)
        return True
    return False


def by_fhir(hospital):
    return [
        (each["subject"]["reference"].removeprefix("Patient/"), accession_of(each), ahi_of(each))
        for each in filter(_is_in_force, hospital.held("DiagnosticReport"))
    ]


def by_hl7(front):
    """A receiver keeps the last message for each patient and accession number."""
    last = {}
    for message in (hl7.parse(each.decode()) for each in front.messages):
        whose = message["PID.3.1.1"], message["OBR.3.1.1"]
        if message["OBR.25"] == "X":
            last.pop(whose, None)
        else:
            # One that knows of a merge has moved the earlier message to the survivor.
            last = {key: ahi for key, ahi in last.items() if key[1] != whose[1] or message["OBR.25"] == "F"}
            last[whose] = ahi_of({"conclusion": re.search(r"AHI \d.*", str(message))[0]})
    return [(*whose, ahi) for whose, ahi in last.items()]


@pytest.fixture
def site(front, seed):
    """The FHIR server is slow, so most histories go by HL7."""
    url = f"mllp://{HOST}:{front.server_address[1]}"
    return {"SLEEPBOUNDS_EHR_ROUTES": "hl7", "SLEEPBOUNDS_EHR_MLLP_URL": url} if seed % 20 else {}


@pytest.mark.parametrize("seed", SEEDS)
def test_any_order_of_events_ends_as_the_model_does(service, runner, hospital, front, site, seed):
    hospital.put(*(chart(each, each) for each in PEOPLE))
    trial = Trial(service, runner, lambda: by_hl7(front) if site else by_fhir(hospital), seed)
    kinds = ("post", "retry", "correct", "add_facts", "withdraw_or_reinstate", "merge", "unmerge")
    for kind in ["post", *trial.random.choices(kinds, (3, 2, 2, 2, 2, 2, 1), k=STEPS - 1)]:
        accepted, expected = getattr(trial, kind)()
        print(kind, accepted, trial.sent[-1], trial.model.merged_into)  # the history, should it fail
        assert accepted == expected
        if trial.random.random() < 0.3:
            trial.compare()
    trial.compare()
    assert list(Verification(service)) == []
