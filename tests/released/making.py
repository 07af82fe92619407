"""What each release's `make.py` shares. It writes these files, of synthetic studies only:

    manifest.json       each input: its door, media type, options as given, study digest and fate
    inputs/             the bytes that were sent, and the HL7 site file
    sqlite/, postgresql/
        database.*.xz   the store, with its tokens revoked
        public-keys.pem, checkpoint.txt, evidence.json.xz
        answers.json.xz what the release answered, what the EHR held, and what the release then sent it

The private keys were never kept.
"""

import hashlib
import json
import lzma
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import zlib
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from unittest import mock

from sqlalchemy import text

from sleepbounds.app import Service, ServiceSettings
from sleepbounds.mllp import Admission, MllpSettings, listening
from sleepbounds.settings import load
from sleepbounds.web.application import create_app
from tests.released.receivers import holdings, mllp_receiver
from tests.support import bundles as b
from tests.support import hl7_messages as v2
from tests.support.hl7_peers import code_of, exchange
from tests.support.hospital import MRN, Hospital, chart, medplum_server
from tests.support.servers import Postgres, started
from tests.support.service import environment_with, run_command

BASE_URL = "https://sleep.example"
FAMILY = "Synthetic"
XML, HL7 = "application/fhir+xml", "x-application/hl7-v2+er7"
SITE = f'time_zone = "America/New_York"\npatient_authority = "HOSP"\n\n[systems]\nHOSP = "{MRN}"\n'
LARGE = 12_000


def person(name, birth_date="1970-06-01"):
    return chart(name, name, birthDate=birth_date, name=[{"family": FAMILY, "given": [name.title()]}])


def of(name, *resources, birth_date="1970-06-01"):
    return b.bundle(person(name, birth_date), *resources, patient=f"Patient/{name}")


def counted(name, events, *more, **header):
    study = b.study(**{"identifier": name} | header)
    return of(name, study, b.sleep_time(6), b.count("hypopnea", events), *more)


def scattered(kind, number, hours, start_s=0, **more):
    """Unevenly, so that the night's own pattern shows in its intervals."""
    onsets = (round(((n + 0.5) / number) ** 1.3 * (hours * b.HOUR - 30)) for n in range(number))
    return [b.event(kind, start_s + onset, **more) for onset in onsets]


def message(name, *segments):
    patient = {3: f"{name}^^^HOSP^MR", 5: f"{FAMILY}^{name.title()}", 7: "19700601"}
    order = {2: f"order-{name}^EHR", 3: f"{name}^LAB", 7: "20260301223000"}
    return v2.oru(*segments, msh={10: name}, pid=patient, obr=order)


def save(path, content):
    """Gives the file's name, which ends in `.xz` if it had to be compressed."""
    if not isinstance(content, bytes):
        content = json.dumps(content, indent=1).encode()
    if len(content) > LARGE:
        path, content = path.with_name(f"{path.name}.xz"), lzma.compress(content, preset=9)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return path.name


class Site:
    """The service in this process, with this script as its worker, so that work can be left undone.

    A release's subclass gives its folder as `root`, its `searches`, the patients whose `cards` are kept,
    its `charts` and `scenario`, and its own `new_runner`, `courier`, `sweep` and name of a job's `lease`.
    """

    def __init__(self, folder, database_url, hospital, receiver):
        self.folder, self.hospital, self.receiver = folder, hospital, receiver
        self.inputs, self.jobs, self.service = [], {}, None
        self.usual = {
            "LOGNAME": "operator",  # the caller that a command is sealed under
            "SLEEPBOUNDS_DATA_DIR": str(folder),
            "SLEEPBOUNDS_DATABASE_URL": database_url,
            "SLEEPBOUNDS_BASE_URL": BASE_URL,
            "SLEEPBOUNDS_HL7_SITE": str(self.root / "inputs" / "hl7-site.toml"),
            "SLEEPBOUNDS_EHR_URL": hospital.url,
            "SLEEPBOUNDS_EHR_MLLP_URL": receiver.url,
            "SLEEPBOUNDS_EHR_ROUTES": "fhir,document,hl7",
        }
        self.settings = self.usual
        self.run("migrate")
        self.token = self.run(
            "token", "create", "lab", *(f"--scope={s}" for s in ("submit", "read", "withdraw"))
        )
        self.reopen()

    def reopen(self, **changes):
        self.close()
        self.settings = self.usual | changes
        environment = environment_with(self.settings)
        os.environ.clear()
        os.environ.update(environment)
        self.service = Service.open(load(ServiceSettings))
        self.runner = self.new_runner()
        self.client = create_app(self.service).test_client()
        self.client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {self.token.strip()}"

    def close(self):
        if self.service:
            self.service.close()

    def run(self, *arguments):
        done = run_command(self.settings, *map(str, arguments))
        assert done.exit_code == 0, done.output
        return done.stdout

    def rows(self, query):
        with self.service.database.reading() as connection:
            return connection.execute(text(query)).all()

    def post(self, name, body, options=(), media_type=b.FHIR_JSON, fate="sealed"):
        body, headers = b.encoded(body), {"Prefer": "respond-async", "Content-Type": media_type}
        answer = self.client.post("/fhir/$analyze", data=body, query_string=list(options), headers=headers)
        assert answer.status_code == 202, answer.text
        fetch = self.service.settings.ehr_fetch
        suffix = "xml" if media_type == XML else "json"
        self._note(name, suffix, body, fate, door="http", media_type=media_type, options=options, fetch=fetch)

    def tell(self, name, body, fate="sealed"):
        with (
            socket.create_server(("127.0.0.1", 0)) as listener,
            listening(self.service, listener, Admission(load(MllpSettings))),
        ):
            ack = exchange(listener.getsockname()[1], body)
        assert code_of(ack) == ("AE" if fate == "rejected" else "AA"), ack
        self._note(name, "hl7", body, fate, door="mllp", media_type=HL7, options=[])

    def load(self, name, suffix, body, arguments):
        path = self.folder / f"{name}.{suffix}"
        path.write_bytes(b.encoded(body))
        self.run("import", path, *arguments)
        self._note(name, suffix, b.encoded(body), "sealed", door="import", options=arguments)

    def _note(self, name, suffix, body, fate, **sent):
        """Add the input to the manifest, and take its job as far as its fate."""
        file = "inputs/" + save(self.root / "inputs" / f"{name}.{suffix}", body)
        noted = {"name": name, "file": file, "sha256": hashlib.sha256(body).hexdigest(), **sent, "fate": fate}
        self.inputs.append(noted)
        if fate == "rejected":
            return
        (job,) = (row for row in self.rows("SELECT * FROM jobs") if row.id not in self.jobs.values())
        self.jobs[name] = job.id
        noted |= {"revision": job.revision, "study_digest": job.study_digest}
        noted |= {"stored_media_type": job.media_type, "stored_options": job.options}
        if fate == "failed":
            with mock.patch(self.lease, timedelta()):
                while self.runner.claim(job.id):  # as a worker that dies in every attempt
                    self.sweep()
            assert json.loads(self.get(f"/fhir/Task/{job.id}"))["status"] == "failed"
        elif fate != "queued":
            self.runner.run(job.id)

    def withdraw(self, name):
        reason = {"name": "reason", "valueString": "Filed under the wrong patient"}
        path = f"/fhir/DiagnosticReport/{self.jobs[name]}/$withdraw"
        answer = self.client.post(path, json={"resourceType": "Parameters", "parameter": [reason]})
        assert answer.status_code == 200, answer.text

    def deliver(self):
        for route in self.service.settings.routes:
            courier = self.courier(route)
            while courier.deliver_next():
                pass
        assert not self.run("deliveries", "list")

    def finish(self):
        self.run("deliveries", "resend", "--all")
        self.deliver()

    def be_put_off(self):
        """Leave one ORU that has been tried, and so must be repeated to the byte."""
        self.receiver.code = "AR"
        assert self.courier(self.service.settings.routes[-1]).deliver_next()
        self.receiver.code = "AA"

    def get(self, path):
        answer = self.client.get(path)
        assert answer.status_code == 200, (path, answer.text)
        return answer.text

    def answers(self):
        entries = [
            json.loads(zlib.decompress(row.deflated))["entry"]
            for row in self.rows("SELECT deflated FROM records WHERE length(deflated) > 0 ORDER BY number")
        ]
        results = {entry["id"]: entry for entry in entries if entry["kind"] == "analysis"}
        paths = [
            f"/fhir/{each['resource']['resourceType']}/{each['resource']['id']}"
            for entry in results.values()
            for each in entry["bundle"]["entry"]
        ]
        listed = self.run("deliveries", "list", "--last", 999, "--format", "json")
        return {
            "jobs": self.jobs,
            "records": len(entries),
            "bundles": {id: self.get(f"/fhir/jobs/{id}") for id in results},
            "resources": {path: self.get(path) for path in paths},
            "tasks": {id: self.get(f"/fhir/Task/{id}") for id in self.jobs.values()},
            "searches": {query: self.get(f"/fhir/{query}") for query in self.searches},
            "results": {id: entry["result"] for id, entry in results.items()},
            "reports": {id: self.get(f"/fhir/DiagnosticReport/{id}/$report") for id in results},
            "cards": list(self._cards()),
            "audit_report": json.loads(
                self.run("audit", "report", "--rule", "osa-adult", "--format", "json")
            ),
            "deliveries": [json.loads(line) for line in listed.splitlines()],
        }

    def _cards(self):
        device = {"resourceType": "DeviceRequest", "status": "draft", "intent": "order"}
        device["codeCodeableConcept"] = {"text": "CPAP with mask"}
        orders = {
            "draftOrders": {"resourceType": "Bundle", "type": "collection", "entry": [{"resource": device}]}
        }
        for name in self.cards:
            for service, hook, more in (
                ("borderline-sleep-study", "patient-view", {}),
                ("pap-coverage", "order-sign", orders),
            ):
                call = {"hook": hook, "hookInstance": "00000000-0000-4000-8000-000000000000"}
                call["context"] = {"userId": "Practitioner/1", "patientId": name, **more}
                call["prefetch"] = {"patient": person(name)}
                answer = self.client.post(f"/cds-services/{service}", json=call)
                assert answer.status_code == 200, answer.text
                yield {"service": service, "call": call, "answer": answer.json}


def copy_sqlite(site, target):
    with closing(sqlite3.connect(site.folder / "sleepbounds.db")) as database:
        database.execute("VACUUM INTO ?", [str(site.folder / "copy.db")])
    save(target / "database.db", (site.folder / "copy.db").read_bytes())


def dump_postgresql(site, target):
    """As plain statements, with none of psql's own commands, so that a driver can load it too."""
    command = ["pg_dump", "--no-owner", "--no-acl", "--inserts", site.settings["SLEEPBOUNDS_DATABASE_URL"]]
    lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines(keepends=True)
    save(target / "database.sql", b"".join(each for each in lines if not each.startswith((b"\\", b"--"))))


def _freeze(release, name, database_url, copy, medplum):
    target = release.root / name
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Hospital(medplum).start()) as hospital,
        mllp_receiver() as receiver,
        closing(release(Path(folder), database_url, hospital, receiver)) as site,
    ):
        hospital.put(*site.charts())
        site.scenario()
        answers = site.answers() | {"ehr_before": holdings(hospital), "orus_before": receiver.messages[:]}
        site.run("audit", "export", "Patient/corrected", "-o", site.folder / "evidence.json")
        save(target / "evidence.json", (site.folder / "evidence.json").read_bytes())
        save(target / "checkpoint.txt", site.run("audit", "checkpoint").encode())
        shutil.copyfile(site.folder / "public-keys.pem", target / "public-keys.pem")
        site.run("token", "revoke", "lab")
        site.run("audit", "verify")
        copy(site, target)

        # The copy is taken. What follows shows how this release would have ended its deliveries.
        hospital.calls.clear()
        receiver.messages.clear()
        site.finish()
        writes = [
            {
                "method": call.method,
                "path": call.path,
                "body": call.body.decode().replace(hospital.url, "EHR"),
            }
            for call in hospital.writes
        ]
        sent = {"ehr_writes": writes, "ehr_after": holdings(hospital), "orus_after": receiver.messages}
        save(target / "answers.json", answers | sent)
        return site.inputs


def freeze(release, **about):
    save(release.root / "inputs" / "hl7-site.toml", SITE.encode())
    with medplum_server() as medplum, started(Postgres) as postgres:
        inputs = _freeze(release, "sqlite", "", copy_sqlite, medplum)
        assert inputs == _freeze(release, "postgresql", postgres.new_database(), dump_postgresql, medplum)
    manifest = about | {"base_url": BASE_URL, "inputs": inputs}
    (release.root / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")
