"""Who slept in the synthetic lab, night by night. Nobody here is real."""

from datetime import date, datetime, time, timedelta
from enum import Enum, auto
from typing import NamedTuple

from sleepbounds.api.synthetic import synthetic_night
from sleepbounds.labfiles import Details, apply_details
from sleepbounds.study import Condition, EventKind, HypopneaRule, Study, StudyType, assemble

_HOSPITAL, _CLINIC = "urn:example:general-hospital", "urn:example:north-clinic"


class Sequel(Enum):
    """What happened once the study was on record."""

    REVIEWED = auto()
    RESCORED = auto()
    WITHDRAWN = auto()
    NOT_DELIVERED = auto()


class Booking(NamedTuple):
    nights_ago: int
    name: str
    number: str
    age: int
    rate: float
    epworth: int | None
    """With none, the problem list is not known either."""
    sequel: Sequel | None = None
    conditions: frozenset[Condition] = frozenset()
    at_home: bool = False
    authority: str = _HOSPITAL

    @property
    def accession(self) -> str:
        return f"SL-{1100 - self.nights_ago}"

    def night(self, today: date) -> date:
        return today - timedelta(days=self.nights_ago)

    def study(self, today: date, issued: datetime) -> Study:
        draft = synthetic_night(self.rate, seed=self.nights_ago, staged=not self.at_home)
        draft.issued = issued
        details = Details(
            patient=f"{self.authority}|{self.number}",
            patient_name=self.name,
            study_id=f"urn:example:sleep-lab|{self.accession}",
            start=datetime.combine(self.night(today), time(22, 30)).astimezone(),
            birth_date=today - timedelta(days=366 * self.age + int(self.number) % 300),
            epworth=self.epworth,
            body_mass_index=round(24 + self.rate / 4, 1) if self.age >= 18 else None,
            conditions=self.conditions,
            problem_list_complete=self.epworth is not None or None,
            hypopnea_rule=HypopneaRule.THREE_PERCENT_OR_AROUSAL,
            study_type=StudyType.HOME_TEST if self.at_home else StudyType.PSG,
            recording_hours=max(draft.marks.end_s) / 3600 if self.at_home else None,
            scored=frozenset({EventKind.HYPOPNEA}),
        )
        apply_details(draft, details)
        return assemble(draft)


_HYPERTENSION = frozenset({Condition.HYPERTENSION})

BOOKINGS = (
    Booking(30, "Sample, Ada", "7700101", 58, 42, 14, Sequel.REVIEWED),
    Booking(29, "Example, Ben", "7700138", 34, 1.5, 4, Sequel.REVIEWED),
    Booking(28, "Fictive, Carmen", "7700175", 61, 13.8, 6, Sequel.REVIEWED),
    Booking(27, "Specimen, Dev", "7700212", 47, 27, 12, Sequel.REVIEWED, at_home=True),
    Booking(25, "Madeup, Elif", "7700249", 52, 11, 8, Sequel.REVIEWED, _HYPERTENSION),
    Booking(24, "Notreal, Farid", "7700286", 66, 58, 17, Sequel.REVIEWED, _HYPERTENSION),
    Booking(22, "Mockford, Grace", "7700323", 41, 7.5, 5, Sequel.REVIEWED),
    Booking(21, "Testcase, Hiro", "7700360", 55, 33, 11, Sequel.WITHDRAWN),
    Booking(20, "Pretend, Imani", "7700397", 49, 16.1, 7, Sequel.REVIEWED),
    Booking(18, "Standin, Jonas", "7700434", 72, 24, 9, Sequel.REVIEWED),
    Booking(17, "Invented, Keiko", "7700471", 29, 2.2, 13, Sequel.REVIEWED),
    Booking(15, "Sample, Luis", "7700508", 63, 36, 15, Sequel.REVIEWED),
    Booking(14, "Example, Maya", "7700545", 44, 9, None),
    Booking(13, "Fictive, Noor", "7700582", 57, 19, 12, Sequel.REVIEWED, at_home=True),
    # Another person, whose clinic has given her the number that Ada Sample has at the hospital.
    Booking(11, "Specimen, Olga", "7700101", 38, 3.1, 3, Sequel.REVIEWED, authority=_CLINIC),
    Booking(10, "Madeup, Pavel", "7700619", 69, 47, 16, Sequel.REVIEWED),
    Booking(9, "Notreal, Quinn", "7700656", 51, 4.6, 12),
    Booking(8, "Mockford, Rosa", "7700693", 60, 31, 10, Sequel.REVIEWED),
    Booking(7, "Testcase, Sami", "7700730", 46, 12.5, 8, Sequel.RESCORED),
    # Filed under Luis Sample's number by mistake. The birth dates differ, so the study is held.
    Booking(6, "Sample, Lucia", "7700508", 35, 22, 11),
    Booking(5, "Pretend, Theo", "7700767", 7, 6.5, None),
    Booking(4, "Standin, Uma", "7700804", 54, 38, 13, Sequel.NOT_DELIVERED),
    Booking(3, "Invented, Victor", "7700841", 48, 1.8, 6, at_home=True),
    Booking(2, "Fictive, Wen", "7700878", 59, 8.4, None),
    Booking(1, "Example, Yara", "7700915", 53, 14.2, 7),
)
