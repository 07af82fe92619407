"""The project's codes for a submission's other parts, and the standard codes that mean the same as ours.

Only codes whose meaning was checked against a published source are listed.
"""

from enum import StrEnum
from typing import NamedTuple

from sleepbounds.study.vocabulary import EventKind, Index, NeverCounted, Position, Stage

OWN_SYSTEM = "https://sleepbounds.dev/fhir/CodeSystem/sleep"
LOINC = "http://loinc.org"
SNOMED = "http://snomed.info/sct"
DICOM = "http://dicom.nema.org/resources/ontology/DCM"
IEEE_11073 = "urn:iso:std:iso:11073:10101"
SOCIAL_SECURITY = ("http://hl7.org/fhir/sid/us-ssn", "urn:oid:2.16.840.1.113883.4.1")


class Term(StrEnum):
    """What a submission is made of, besides events and indices."""

    STUDY = "study"
    SLEEP_STAGE = "sleep-stage"
    HYPNODENSITY = "hypnodensity"
    BODY_POSITION = "body-position"
    TOTAL_SLEEP_TIME = "total-sleep-time"
    EPWORTH_SCORE = "epworth-score"
    BODY_MASS_INDEX = "body-mass-index"
    STUDY_TYPE = "study-type"
    HYPOPNEA_RULE = "hypopnea-rule"
    PAP_START = "pap-start"
    LIGHTS_OFF = "lights-off"
    LIGHTS_ON = "lights-on"
    PROBLEM_LIST_COMPLETE = "problem-list-complete"
    SCORED = "scored"
    DATE_UNKNOWN = "date-unknown"
    ZONE_UNKNOWN = "zone-unknown"
    RESIDUAL_AHI = "residual-ahi"
    ADDED_LATER = "added-later"
    INPUT_CAUTION = "input-caution"
    INPUT_NOTE = "input-note"


LIGHTS = (Term.LIGHTS_OFF, Term.LIGHTS_ON)


class StandardCode(NamedTuple):
    system: str
    code: str
    display: str | None = None


POLYSOMNOGRAPHY_REPORT = StandardCode(LOINC, "28633-6", "Polysomnography (sleep) study")
POLYSOMNOGRAPHY_PANEL = StandardCode(LOINC, "90568-7", "Polysomnography panel")

# These standard codes are written beside our own in output, and accepted in its place in input.
EQUIVALENTS: dict[str, StandardCode] = {
    Index.AHI: StandardCode(LOINC, "69990-0", "Apnea hypopnea index 24 hour"),
    Index.RDI: StandardCode(LOINC, "90566-1", "Respiratory disturbance index"),
    Index.OAHI: StandardCode(LOINC, "90563-8", "Obstructive apnea hypopnea index"),
    Index.CAI: StandardCode(LOINC, "70003-9", "Central apnea index 24 hour"),
    Index.CAHI: StandardCode(LOINC, "90564-6", "Central apnea hypopnea index"),
    Index.ODI: StandardCode(LOINC, "90567-9", "Oxygen desaturation index"),
    Term.TOTAL_SLEEP_TIME: StandardCode(LOINC, "93832-4", "Sleep duration"),
    Term.BODY_MASS_INDEX: StandardCode(LOINC, "39156-5", "Body mass index (BMI) [Ratio]"),
    Term.BODY_POSITION: StandardCode(LOINC, "8361-8", "Body position with respect to gravity"),
    Term.EPWORTH_SCORE: StandardCode(SNOMED, "763254009"),
    Term.SLEEP_STAGE: StandardCode(SNOMED, "258158006", "Sleep, function (observable entity)"),
}

HYPOPNEA_TOTAL = StandardCode(LOINC, "90555-4")
"""Unlike our `hypopnea`, this count includes the hypopneas that are also counted by type."""
BREATHING_TOTAL = StandardCode(LOINC, "90559-6")
"""The count of all apneas and hypopneas."""

# These stand for a study's count, never for one event.
COUNT_CODES: dict[tuple[str, str], str] = {
    (LOINC, "90560-4"): EventKind.OBSTRUCTIVE_APNEA,
    (LOINC, "90553-9"): EventKind.CENTRAL_APNEA,
    (LOINC, "90552-1"): EventKind.MIXED_APNEA,
    HYPOPNEA_TOTAL[:2]: EventKind.HYPOPNEA,
    (LOINC, "90556-2"): EventKind.OBSTRUCTIVE_HYPOPNEA,
    (LOINC, "90558-8"): EventKind.CENTRAL_HYPOPNEA,
    (LOINC, "90557-0"): EventKind.RERA,
    BREATHING_TOTAL[:2]: Index.AHI,
    (LOINC, "90554-7"): EventKind.DESATURATION,
}

# Parts of the AHI, and durations by stage. If unknown, their names would stop a study. They are safe to skip.
_UNUSED_LOINC = "90561-2 90562-0 90565-3 70002-1 93829-0 93830-8 93831-6 93828-2 103213-5 103215-0"

SYNONYMS: dict[tuple[str, str], str] = {
    **{(standard.system, standard.code): ours for ours, standard in EQUIVALENTS.items()},
    **COUNT_CODES,
    **{(LOINC, code): NeverCounted.IGNORED for code in _UNUSED_LOINC.split()},
    POLYSOMNOGRAPHY_REPORT[:2]: NeverCounted.IGNORED,
    POLYSOMNOGRAPHY_PANEL[:2]: NeverCounted.IGNORED,
    (SNOMED, "708735004"): Term.EPWORTH_SCORE,
    (SNOMED, "1023001"): EventKind.APNEA,
    (SNOMED, "72863001"): NeverCounted.SNORE,
    (SNOMED, "248218005"): Stage.WAKE,
    (SNOMED, "248220008"): Stage.ASLEEP,
    (SNOMED, "60984000"): Stage.NREM,
    (SNOMED, "89129007"): Stage.REM,
    (SNOMED, "40199007"): Position.SUPINE,
    (SNOMED, "1240000"): Position.PRONE,
    (SNOMED, "102536004"): Position.LEFT,
    (SNOMED, "102535000"): Position.RIGHT,
    (SNOMED, "32185000"): Position.LATERAL,
    (DICOM, "130834"): Stage.N1,
    (DICOM, "130835"): Stage.N2,
    (DICOM, "130836"): Stage.N3,
    (IEEE_11073, "154744"): Stage.WAKE,
    (IEEE_11073, "154752"): Stage.REM,
    (IEEE_11073, "154736"): Stage.UNSCORED,
    (IEEE_11073, "154872"): EventKind.AROUSAL,
    (IEEE_11073, "8410792"): Term.RESIDUAL_AHI,
    (IEEE_11073, "199680"): EventKind.APNEA,
    (IEEE_11073, "199854"): EventKind.DESATURATION,
}
