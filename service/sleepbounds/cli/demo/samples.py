"""Files to try the uploads with: a lab's export of one more night, and a payer's decisions on the month."""

import math
from datetime import date, timedelta
from pathlib import Path

from sleepbounds.api.synthetic import synthetic_night
from sleepbounds.cli.demo.bookings import BOOKINGS
from sleepbounds.report.csv import csv_lines
from sleepbounds.study.vocabulary import MARKS

_DAYS_TO_DECIDE = 5


def write_samples(folder: Path, today: date) -> tuple[Path, Path]:
    night, decisions = folder / "night.csv", folder / "decisions.csv"
    night.write_bytes(_night())
    decisions.write_bytes(_decisions(today))
    return night, decisions


def _night() -> bytes:
    """Its AHI is about 12, so the verdict turns on the Epworth score that is typed in with it."""
    marks = synthetic_night(rate=12, seed=0).marks
    columns = zip(marks.start_s, marks.end_s, marks.number, marks.desaturation, strict=True)
    rows = (
        (start_s, end_s - start_s, str(MARKS[number]), None if math.isnan(fall) else fall)
        for start_s, end_s, number, fall in sorted(columns)
    )
    return b"".join(csv_lines(("onset", "duration", "label", "desaturation"), rows))


def _decisions(today: date) -> bytes:
    """This payer looks at the index alone, and so denies some whom the rule would let through."""
    rows = (
        (
            each.accession,
            str(each.night(today) + timedelta(days=_DAYS_TO_DECIDE)),
            "approved" if each.rate >= 15 else "denied",
        )
        for each in BOOKINGS
        if each.nights_ago > _DAYS_TO_DECIDE
    )
    return b"".join(csv_lines(("study", "date", "decision"), rows))
