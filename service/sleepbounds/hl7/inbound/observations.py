"""One OBX: what its code means, what its status says, and its value."""

import re
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from sleepbounds.errors import ForOperator, MalformedError, UnsoundError, quoted
from sleepbounds.hl7.parsing import Field, Segment
from sleepbounds.hl7.site import MEANINGS, Site
from sleepbounds.hl7.writing import OWN_CODES
from sleepbounds.study import EventKind, Index, NeverCounted
from sleepbounds.study.terms import LOINC, OWN_SYSTEM, SNOMED, SYNONYMS
from sleepbounds.study.units import Dimension, in_base_unit
from sleepbounds.study.vocabulary import BREATHING, BREATHING_INDICES

HOW_TO_MAP = ForOperator(
    "under [codes] in the file that SLEEPBOUNDS_HL7_SITE names", "with your administrator's help"
)
SNOMED_NAMES = ("SCT", "SNOMED", "SNOMED-CT", "SNOMEDCT")

_NUMBER = re.compile(r"[+-]?([0-9]+\.?|[0-9]*\.[0-9]+)")
_LONGEST_NUMBER = 40
_NO_VALUE = ("", "N/A", "NA", "-", "--")
_STANDARD = dict.fromkeys(("LN", "LOINC", ""), LOINC) | dict.fromkeys(SNOMED_NAMES, SNOMED)
_OWN = (OWN_CODES, OWN_SYSTEM.upper(), "L", "")


class ObxStatus(Enum):
    FINAL = auto()
    PRELIMINARY = auto()
    NO_RESULT = auto()
    VOID = auto()


# HL7 table 0085.
_STATUS_OF_CODE = {
    **dict.fromkeys("FCUABV", ObxStatus.FINAL),
    **dict.fromkeys("PRS", ObxStatus.PRELIMINARY),
    **dict.fromkeys("XINO", ObxStatus.NO_RESULT),
    **dict.fromkeys("WD", ObxStatus.VOID),
}


class Obx(NamedTuple):
    segment: Segment
    request: Segment
    """The OBR that it comes under."""
    meaning: str | None
    status: ObxStatus

    @property
    def label(self) -> str:
        """The sender's name for this observation, as an error message or the ledger shows it."""
        code = self.segment.field(3)
        return (code.part() or code.part(2) or code.part(4))[:200]

    @property
    def is_figure(self) -> bool:
        return isinstance(self.meaning, Index | EventKind)

    @property
    def is_of_breathing(self) -> bool:
        return self.meaning in BREATHING or self.meaning in BREATHING_INDICES

    @property
    def has_value(self) -> bool:
        text = self.segment.whole(5).text.strip(self.segment.delimiters.component)
        return self.status in (ObxStatus.FINAL, ObxStatus.PRELIMINARY) and text.upper() not in _NO_VALUE

    @property
    def is_read(self) -> bool:
        """Whether its value would go into the study."""
        return self.meaning is not None and not isinstance(self.meaning, NeverCounted)

    @property
    def is_unchanged(self) -> bool:
        """Status U: what was sent as preliminary is now final, and need not be repeated."""
        return self.segment.code(11) == "U"

    @property
    def is_share(self) -> bool:
        return any(each.startswith("%") or each.casefold() == "percent" for each in self._unit_spellings)

    @property
    def is_duration(self) -> bool:
        with suppress(UnsoundError):
            self.number(Dimension.TIME, Site())
            return True
        return False

    @property
    def _unit_spellings(self) -> list[str]:
        """The unit's code, its text, and the whole field, since senders leave the ^ of kg/m^2 unescaped."""
        unit = self.segment.field(6)
        return list(filter(None, (unit.part(), unit.part(2), unit.text)))

    @property
    def is_numeric(self) -> bool:
        """Some systems type every value as text."""
        return self.segment.code(2) in ("NM", "SN") or _is_number(self.segment.whole(5).text)

    def number(self, dimension: Dimension, site: Site) -> float:
        """The value in the dimension's base unit: seconds, per hour, a count or kg/m2."""
        value = self.segment.whole(5)
        text = value.text.rstrip(value.delimiters.component)
        if self.segment.code(2) == "SN" and value.part() in ("", "=") and not value.part(3) + value.part(4):
            text = value.part(2)
        if not _is_number(text):
            cause = f"{self.meaning} needs one plain number, such as 16.2, not {quoted(value.text)}"
            raise UnsoundError(cause, self.segment.place(5))
        spellings = self._unit_spellings
        for spelling in spellings:
            with suppress(UnsoundError):
                return in_base_unit(float(text), spelling, dimension)
        stated = spellings[0] if spellings else site.units.get(self.label.casefold(), "")
        return in_base_unit(float(text), stated, dimension, self.segment.place(6))


def _is_number(text: str) -> bool:
    return len(text) <= _LONGEST_NUMBER and bool(_NUMBER.fullmatch(text))


def read_observation(segment: Segment, request: Segment, site: Site) -> Obx:
    status = segment.code(11)
    if not status and request.code(25):
        status = "F"  # the report's status in OBR-25 then decides whether it is preliminary
    found = Obx(
        segment, request, meaning_of(segment.field(3), site), _STATUS_OF_CODE.get(status, ObxStatus.FINAL)
    )
    if status not in _STATUS_OF_CODE and found.is_read and found.has_value:
        cause = f"the result status must be one such as F, P, C, X or W, not {quoted(status)}"
        raise MalformedError(cause, segment.place(11))
    return found


def meaning_of(coded: Field, site: Site) -> str | None:
    """Look the field's two codes up in the site's table, then among our codes, then among standard ones."""
    codes = [(coded.part(at), coded.part(at + 2).upper()) for at in (1, 4) if coded.part(at)]
    for code, system in codes or [(coded.part(2), "")]:
        for key in (f"{code}^{system}", code):
            if ours := site.codes.get(key.casefold()):
                return MEANINGS[ours]
    for code, system in codes:
        if system in _OWN and code in MEANINGS:
            return MEANINGS[code]
    for code, system in codes:
        if (ours := SYNONYMS.get((_STANDARD.get(system, system.lower()), code))) and ours in MEANINGS:
            return ours
    return None
