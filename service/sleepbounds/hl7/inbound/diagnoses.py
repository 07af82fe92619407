"""DG1 segments as entries of the problem list."""

import re

from sleepbounds.hl7.inbound.observations import SNOMED_NAMES
from sleepbounds.hl7.inbound.times import read_date
from sleepbounds.hl7.parsing import Message, Segment
from sleepbounds.study import Diagnosis, Draft, Problem
from sleepbounds.study.conditions import from_icd_10, from_snomed

_ICD_10_SYSTEM = re.compile(r"I(CD)?[- ]?10[- ]?(CM?)?|")
_NOT_CONFIRMED = ("A", "W")  # HL7 table 0052: admitting, working


def add_problems(message: Message, draft: Draft) -> None:
    for segment in message.all("DG1"):
        if segment.code(21) == "D":
            draft.skip("diagnosis", "withdrawn by the sender")
        elif segment.field(3).text or segment.field(4).text:
            when = read_date(segment, 5, None, "date of a diagnosis", draft)
            draft.problems.append(Problem(_diagnosis(segment), day=when.day))


def _diagnosis(segment: Segment) -> Diagnosis | None:
    """None for a code that is not recognised, which could be any condition."""
    found = []
    for at in (1, 4):
        code, system = segment.code(3, at), segment.code(3, at + 2) or segment.code(2)
        if (_ICD_10_SYSTEM.fullmatch(system) and (diagnosis := from_icd_10(code))) or (
            system in SNOMED_NAMES and (diagnosis := from_snomed(code))
        ):
            found.append(diagnosis)
    return Diagnosis.union(found, confirmed=segment.code(6) not in _NOT_CONFIRMED) if found else None
