"""How the store in this folder was made: `python -m tests.released.format_2.make`.

It runs against commit 5e63f89 (schema 0006), and is kept as provenance. Later code writes other
records, so the files are never made again.
"""

import json
from pathlib import Path

from sleepbounds.app.delivery.courier import Courier
from sleepbounds.app.jobs.runner import Runner
from sleepbounds.app.jobs.sweeper import sweep
from sleepbounds.app.operations.keys import load_signer
from sleepbounds.app.patients.ehr_check import check_next
from tests.released.making import Site, counted, freeze, message, of, person, scattered
from tests.support import bundles as b
from tests.support import hl7_messages as v2
from tests.support.hospital import MRN

ACTED_ON = ("merged", "survivor", "parted", "held", "released", "reinstated", "withdrawn", "late")
OTHERS = ("corrected", "delivered", "erased", "night", "mllp", "failed", "queued")


def night():
    stages = [b.stage("wake", 0, 900), b.stage("n2", 900, 3 * b.HOUR), b.stage("rem", 3 * b.HOUR, 4 * b.HOUR)]
    return of("night", b.study(4, identifier="night"), stages, scattered("hypopnea", 24, 3.5, 1000))


def born_otherwise(name):
    """The chart has another birth date, so the study is held."""
    return of(
        name, b.study(identifier=name), b.sleep_time(6), b.count("hypopnea", 85), birth_date="1981-02-03"
    )


class Release(Site):
    root = Path(__file__).parent
    searches = (
        *(f"DiagnosticReport?patient={name}" for name in ("corrected", "late", "survivor", "held", "erased")),
        "DiagnosticReport?patient=withdrawn&status=entered-in-error",
        "DiagnosticReport?identifier=urn:example:accession|held",
        f"DiagnosticReport?patient:identifier={MRN}|parted",
        "Observation?patient=night&code=69990-0",
    )
    cards = ("corrected", "withdrawn", "late", "survivor", "held", "released", "reinstated")
    lease = "sleepbounds.app.jobs.runner.JOB_LEASE"

    def new_runner(self):
        return Runner(self.service, load_signer(self.service))

    def courier(self, route):
        return Courier(self.service, route)

    def sweep(self):
        sweep(self.service)

    def charts(self):
        return [person(name) for name in ACTED_ON + OTHERS]

    def scenario(self):
        """In three parts: what is delivered, what no route takes, and what is left to do."""
        self.post("corrected-first", counted("corrected", 70, issued=b.at(b.DAY)))
        self.post("withdrawn", counted("withdrawn", 95), fate="withdrawn")
        self.post("delivered", counted("delivered", 200))
        self.catch_up()
        self.deliver()

        self.reopen(SLEEPBOUNDS_EHR_ROUTES="none")
        self.post("erased", counted("erased", 64), fate="erased")
        self.post("night", night(), [("policy", "inclusive"), ("rule", "osa-adult")])
        self.post("late", counted("late", 60))
        self.add_facts("late", b.epworth(15))
        for name in ("merged", "parted"):
            self.post(name, counted(name, 88))
        self.post("reinstated", counted("reinstated", 93))
        self.post("released", born_otherwise("released"))
        self.load("imported", "hl7", message("imported"), [])
        self.catch_up()
        self.run("keys", "rotate")
        self.runner.follow_rotation()
        for name in ("merged", "parted"):
            self.run(
                "patients", "merge", f"Patient/{name}", "Patient/survivor", "--reason", "Registered twice"
            )
        self.run("patients", "unmerge", "Patient/parted", "--reason", "Twins")
        self.run("holds", "release", self.jobs["released"], "--reason", "The lab mistyped the date")
        self.withdraw("reinstated")
        self.withdraw("erased")
        self.catch_up()
        self.run("reinstate", self.jobs["reinstated"], "--reason", "Withdrawn by mistake")
        self.erased = self.jobs.pop("erased")
        self.run("erase", self.erased, "--reason", "Stored without consent", "--confirm")
        self.catch_up()

        self.reopen()
        self.post("corrected-second", counted("corrected", 87, issued=b.at(2 * b.DAY)))
        self.catch_up()
        self.be_put_off()
        self.withdraw("withdrawn")
        self.post("held", born_otherwise("held"), fate="held")
        self.catch_up()
        self.tell("mllp", message("mllp", *v2.figures()))  # the EHR has yet to confirm its patient
        self.tell("rejected", message("rejected", v2.obx(v2.AHI, "<5", "/h")), fate="rejected")
        self.post("failed", counted("failed", 66), fate="failed")
        self.post("queued", counted("queued", 102), fate="queued")

    def add_facts(self, name, *facts):
        path = f"/fhir/DiagnosticReport/{self.jobs[name]}/$add-facts"
        body = b.encoded(b.bundle(*facts, patient=f"Patient/{name}"))
        answer = self.client.post(
            path, data=body, content_type=b.FHIR_JSON, headers={"Prefer": "respond-async"}
        )
        assert answer.status_code == 202, answer.text
        self._note(f"{name}-facts", "json", body, "sealed", door="add-facts")

    def catch_up(self):
        """What a worker does between jobs."""
        while check_next(self.service):
            pass
        self.runner.seal_acts()
        self.runner.seal_accesses()

    def finish(self):
        self.catch_up()
        for each in map(json.loads, self.run("deliveries", "list", "--format", "json").splitlines()):
            held = each["report"] == self.jobs["held"]
            self.run("deliveries", "cancel" if held else "resend", each["id"])
        self.deliver()

    def answers(self):
        shown = {
            name: self.run("patients", "show", f"Patient/{name}", "--format", "json") for name in ACTED_ON
        }
        return super().answers() | {
            "erased": self.erased,
            "patients": {name: json.loads(text) for name, text in shown.items()},
            "holds": self.run("holds", "list", "--format", "json"),
        }


if __name__ == "__main__":
    freeze(Release, commit="5e63f89", record_format=2)
