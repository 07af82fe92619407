"""The parts of what a person types to find a study, as copied from a chart or a referral."""

import re
import unicodedata
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from sleepbounds.study.folding import typed_words
from sleepbounds.tabular.spelling import DateOrder, parse_moment

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_BIRTH = re.compile(
    r"(?<![\w/.-])(?:(?:dob|born|date of birth)[ :]*)?"
    rf"(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[- ]{_MONTH}[- ]\d{{4}}|{_MONTH} \d\d?,? \d{{4}})(?![\w/-])",
    re.IGNORECASE,
)
_NUMBER = re.compile(
    r"(?<!\w)(?:(?:mrn?|id|record|acc|accession)(?: no\.?| number)?(?:[ :#]+|(?=\d)))?"
    r"((?=[\w/.-]{0,40}\d)\w[\w/.-]*)",
    re.IGNORECASE,
)
_LONGEST_TEXT, _LONGEST_UNSPACED_NAME = 200, 8


class Parts(NamedTuple):
    name: str
    number: str | None
    births: frozenset[date]
    """Several, where the text leaves open the century, or which of day and month is first."""


def parts_of(text: str) -> Parts:
    """
    >>> name, number, [birth] = parts_of("Doe, Jane (DOB: 15/06/1970) MRN 77-01")
    >>> typed_words(name), number, str(birth)
    (['doe', 'jane'], '77-01', '1970-06-15')
    """
    text = " ".join(unicodedata.normalize("NFKC", text[:_LONGEST_TEXT]).split())
    births: frozenset[date] = frozenset()
    if (found := _BIRTH.search(text)) and (births := _days(found[1])):
        text = text.replace(found[0], " ", 1)
    if found := _NUMBER.search(text):
        return Parts(text.replace(found[0], " ", 1), found[1], births)
    return Parts(text, None, births)


def name_readings(name: str) -> list[list[str]]:
    """Each is a list of `typed_words`. In Chinese, Japanese and Korean no space shows where a name parts.

    >>> name_readings("王小明")
    [['王小明'], ['王', '小明'], ['王小', '明']]
    """
    readings = [name]
    letters = "".join(filter(str.isalpha, unicodedata.normalize("NFKC", name)))
    if len(letters) <= _LONGEST_UNSPACED_NAME and set(map(unicodedata.east_asian_width, letters)) == {"W"}:
        readings += [f"{letters[:cut]} {letters[cut:]}" for cut in range(len(letters))]
    return [list(words) for words in dict.fromkeys(tuple(typed_words(each)) for each in readings) if words]


def _days(text: str) -> frozenset[date]:
    days = set()
    for order in DateOrder:
        with suppress(ValueError):
            if isinstance(day := parse_moment(text, order), date):
                days.add(day)
                if str(day.year) not in text:
                    days.add(day.replace(year=day.year - 100))
    return frozenset(days)
