"""Synthetic messages, as a sleep system sends them."""

from sleepbounds import api
from sleepbounds.analysis import Basis
from sleepbounds.ingest.sources import HL7_V2

AHI = "69990-0^Apnea hypopnea index 24 hour^LN"
SLEEP = "93832-4^Sleep duration^LN"
EPWORTH = "763254009^Epworth^SCT"
BMI = "39156-5^BMI^LN"
HYPOPNEAS = "90555-4^^LN"
OBSTRUCTIVE = "90560-4^^LN"
CENTRAL = "90553-9^^LN"


def fields(name, given):
    first = 2 if name == "MSH" else 1
    return "|".join([name, *(str(given.get(number, "")) for number in range(first, max(given) + 1))])


def obx(code, value, unit="", kind="NM", status="F", at=""):
    return fields("OBX", {1: 1, 2: kind, 3: code, 5: value, 6: unit, 11: status, 14: at})


def figures(ahi=13.5, status="F"):
    """At the default rate, 81 events in six hours."""
    return obx(AHI, ahi, "/h", status=status), obx(SLEEP, 360, "min", status=status)


def request(changes=None):
    usual = {1: 1, 2: "ORD1^EHR", 3: "ACC1^LAB", 4: "28633-6^Polysomnography^LN", 7: "20260301223000-0500"}
    return fields("OBR", usual | {25: "F"} | (changes or {}))


def oru(*segments, msh=None, pid=None, obr=None, charset="utf-8"):
    """`msh`, `pid` and `obr` change fields, by number."""
    header = {2: "^~\\&", 3: "SLEEPSYS", 4: "LAB", 5: "SB", 6: "HOSP", 7: "20260302120000-0500"}
    header |= {9: "ORU^R01^ORU_R01", 10: "M1", 11: "P", 12: "2.5.1"}
    lines = (
        fields("MSH", header | (msh or {})),
        fields("PID", {1: 1, 3: "12345^^^HOSP^MR", 5: "Doe^Jane", 7: "19700615"} | (pid or {})),
        fields("PV1", {1: 1, 2: "O", 19: "V77^^^HOSP"}),
        request(obr),
        *(segments or figures()),
    )
    return "".join(f"{line}\r" for line in lines).encode(charset)


def basis_with(site=""):
    return Basis(api.load_basis({}).parts | {"hl7-site": site.encode()})


def read(message, site=""):
    return api.read_submission(message, HL7_V2, basis_with(site))


def result_of(message, site=""):
    return api.as_json(api.analyze(read(message, site), basis=basis_with(site)))
