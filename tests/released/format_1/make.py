"""How the store in this folder was made: `python -m tests.released.format_1.make`.

It runs against commit 62ddb20 (release 0.1.0), and is kept as provenance. Later code writes other
records, so the files are never made again.
"""

from pathlib import Path

from sleepbounds.app import Courier, Runner, load_signer, sweep
from sleepbounds.fhir.xml import from_json
from tests.released.making import XML, Site, counted, freeze, message, of, person, scattered
from tests.support import bundles as b
from tests.support import hl7_messages as v2
from tests.support.hospital import MRN

SEARCHES = (
    "DiagnosticReport?patient=corrected",
    "DiagnosticReport?patient=withdrawn",
    "DiagnosticReport?patient=withdrawn&status=entered-in-error",
    "DiagnosticReport?status=preliminary",
    "DiagnosticReport?identifier=urn:example:accession|nights",
    f"DiagnosticReport?patient:identifier={MRN}|mrn-only",
    f"Observation?patient:identifier={MRN}|mllp",
    "Observation?patient=night&code=69990-0&_sort=-date&_count=1",
    "Observation?patient=panel&method=osa-adult",
    "Observation?patient=split&date=ge2026-03-01&date=le2026-03-02",
    "Observation?patient=nights",
    "Provenance?patient=xml",
)


def whole_night():
    stages = (("wake", 0, 0.25), ("n1", 0.25, 0.5), ("n2", 0.5, 2), ("n3", 2, 3), ("rem", 3, 4.25))
    order = {"identifier": {"system": "urn:example:order", "value": "order-1"}}
    visit = {"identifier": {"system": "urn:example:visit", "value": "visit-1"}}
    header = {"rule": "3-percent-or-arousal", "scored": ("rera",), "complete": True}
    return of(
        "night",
        b.study(4.25, identifier="night", basedOn=[order], encounter=visit, **header),
        [b.stage(value, start * b.HOUR, end * b.HOUR) for value, start, end in stages],
        b.position("supine", 0, 2 * b.HOUR),
        b.position("left", 2 * b.HOUR, 4.25 * b.HOUR),
        scattered("hypopnea", 39, 4, 900, desaturation=4, arousal=True),
        b.events("obstructive-apnea", 15, 4, 1000, desaturation=3),
        b.events("central-apnea", 3, 4, 1100),
        b.events("rera", 4, 4, 1200),
        b.events("leg-movement", 8, 0.07, 5000, duration_s=2),
        b.epworth(7),
        b.bmi(29.5),
        b.condition("J45.909"),
    )


def several_nights():
    nights = [b.study(3, day * b.DAY, name) for day, name in enumerate(("nights", "nights-2", "nights-3"))]
    for day, events in enumerate((11, 19, 14)):
        nights += [b.sleep(3, day * b.DAY), *scattered("hypopnea", events, 3, day * b.DAY)]
    return of("nights", nights)


def split_night():
    before, after = scattered("obstructive-apnea", 44, 2), b.events("hypopnea", 7, 3, 2 * b.HOUR)
    return of("split", b.study(5, identifier="split", pap_s=2 * b.HOUR), b.sleep(5), before, after)


def panel():
    scorings = []
    for scorer, awake_s, events in (("a", 600, 12), ("b", 900, 15), ("c", 1500, 17)):
        scorings += [b.stage("wake", 0, awake_s, by=scorer), b.stage("n2", awake_s, 3 * b.HOUR, by=scorer)]
        scorings += scattered("hypopnea", events, 2.5, 1800, by=scorer)
    return of("panel", b.study(3, identifier="panel"), scorings)


def by_record_number():
    subject = {"subject": {"identifier": {"system": MRN, "value": "mrn-only"}}}
    parts = (b.study(identifier="mrn-only"), b.sleep_time(6), b.count("hypopnea", 88))
    return b.bundle([each | subject for each in parts], patient=None)


def with_parameters():
    parameters = [
        {"name": "bundle", "resource": counted("parameters", 33, b.epworth(14))},
        {"name": "policy", "valueCode": "exclusive"},
        {"name": "confidence", "valueDecimal": 0.8},
        {"name": "rule", "valueString": "osa-adult"},
    ]
    return {"resourceType": "Parameters", "parameter": parameters}


def lab_file():
    rows = ["onset,duration,label", "0,600,Wake", "600,7200,N2", "7800,3600,REM"]
    rows += [
        f"{700 + 7 * n * n},{14 + n % 9},{'Hypopnea' if n % 3 else 'Obstructive apnea'}" for n in range(38)
    ]
    return "".join(f"{row}\n" for row in rows).encode()


def plain_night():
    events = [{"kind": "hypopnea", "onset_s": 400 + 11 * n * n, "duration_s": 14} for n in range(25)]
    return {
        "id": "plain-night",
        "epoch_s": 30,
        "stages": ["W"] * 10 + ["N2"] * 200 + ["R"] * 50,
        "events": events,
    }


def scenario(site):
    """In three parts: what is delivered, what no route takes, and what is left to do."""
    site.post("corrected-first", counted("corrected", 70, b.count("rera", 9), issued=b.at(b.DAY)))
    site.post("withdrawn", counted("withdrawn", 95), fate="withdrawn")
    site.post("delivered", counted("delivered", 200))
    site.deliver()

    site.reopen(SLEEPBOUNDS_EHR_ROUTES="none")
    site.post("xml", from_json(b.encoded(counted("xml", 84, b.epworth(12)))), media_type=XML)
    site.post("parameters", with_parameters())
    chosen = [("method", "poisson"), ("policy", "standard"), ("confidence", "0.9")]
    site.post("options", counted("options", 86), [*chosen, ("rule", "medicare-cpap"), ("rule", "osa-adult")])
    site.post(
        "defaults-given", counted("defaults-given", 40), [("method", "empirical"), ("confidence", "0.95")]
    )
    site.post("two-ways-first", counted("two-ways", 92))
    site.post("two-ways-second", counted("two-ways", 92), [("sides", "lower"), ("headline", "icsd3-osa")])
    site.post(
        "home-test", of("home", b.study(7, identifier="home", kind="home-test"), b.count("hypopnea", 50))
    )
    child = (b.study(identifier="child"), b.sleep_time(8), b.count("obstructive-apnea", 11))
    site.post("child", of("child", *child, birth_date="2019-02-01"))
    site.post("preliminary", counted("preliminary", 60, status="preliminary"))
    site.post(
        "reported-index",
        of("reported", b.study(identifier="reported"), b.reported("ahi", 14.0), b.sleep_time(5.5)),
    )
    site.post("no-identifier", counted("no-identifier", 28, identifier=None))
    site.post("no-identifier-or-start", of("undated", b.sleep_time(6), b.count("hypopnea", 180)))
    details = ["--patient", "Patient/lab-file", "--start", "2026-02-14T23:00:00-05:00", "--epworth", "11"]
    site.load("lab-file", "csv", lab_file(), details)
    site.load("plain-night", "json", plain_night(), ["--method", "bootstrap"])
    site.load("imported-bundle", "json", counted("imported-bundle", 77), [])
    site.load("imported-message", "hl7", message("imported-message"), [])
    site.reopen(SLEEPBOUNDS_EHR_ROUTES="none", SLEEPBOUNDS_EHR_FETCH="true")
    site.post("fetched", counted("fetched", 48))

    site.reopen()
    site.post("night", whole_night())
    site.be_put_off()
    site.post("corrected-second", counted("corrected", 87, issued=b.at(2 * b.DAY)))
    site.withdraw("withdrawn")
    site.runner.seal_withdrawals()
    site.post("nights", several_nights())
    site.post("split-night", split_night())
    site.post("panel", panel())
    site.post("mrn-only", by_record_number())
    facts = (v2.obx(v2.EPWORTH, 12), "DG1|1||I10^Hypertension^I10C|||F")
    site.tell("mllp", message("mllp", *v2.figures(), *facts))
    site.tell("rejected", message("rejected", v2.obx(v2.AHI, "<5", "/h")), fate="rejected")
    site.post("failed", counted("failed", 66), fate="failed")
    site.post("queued", counted("queued", 102), fate="queued")


def charts():
    names = ("corrected", "withdrawn", "delivered", "fetched", "night", "nights", "split", "panel")
    subject = {"subject": {"reference": "Patient/fetched"}}
    score = b.observation(b.concept("763254009", "http://snomed.info/sct"), valueInteger=15)
    facts = (
        b.condition("I10", id="fetched-1"),
        score | {"id": "fetched-2", "effectiveDateTime": b.at(-b.DAY)},
    )
    people = map(person, (*names, "mrn-only", "mllp", "failed", "queued"))
    return [*people, *(each | subject for each in facts)]


class Release(Site):
    root = Path(__file__).parent
    searches = SEARCHES
    cards = ("night", "corrected", "withdrawn", "delivered", "mrn-only", "preliminary")
    lease = "sleepbounds.app.running.LEASE"
    charts = staticmethod(charts)
    scenario = scenario

    def new_runner(self):
        return Runner(self.service, load_signer(self.service.settings))

    def courier(self, route):
        return Courier(self.service, route)

    def sweep(self):
        sweep(self.service)


if __name__ == "__main__":
    freeze(Release, commit="62ddb20", record_format=1)
