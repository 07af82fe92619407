import time
from datetime import date

import pytest

from sleepbounds.errors import MalformedError
from sleepbounds.labfiles import Details
from sleepbounds.labfiles.readers.details_file import read_details
from sleepbounds.study import Condition


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lines_are_read_as_people_type_them(encoding):
    text = "#\r\nPatient: 007\r\n\r\nBirth date=1970-06-30\r\nbmi: 31,5\r\nepworth:\r\ncondition: Stroke"
    assert read_details(text.encode(encoding), Details(epworth=3, body_mass_index=20)) == Details(
        patient="007",
        birth_date=date(1970, 6, 30),
        body_mass_index=31.5,
        epworth=3,
        conditions=frozenset({Condition.STROKE}),
    )


@pytest.mark.parametrize(
    "line",
    [
        "patient: 2",
        "patinet: 1",
        "birth-date: 01/02/1970",
        "bmi: nan",
        "study-id: 7 # bed",
        "recording-hours: 0",
    ],
)
def test_a_doubtful_line_is_refused_by_its_number(line):
    with pytest.raises(MalformedError, match=r"^line 2: "):
        read_details(f"patient: 1\n{line}".encode(), Details())


def test_a_long_run_of_spaces_is_refused_in_linear_time():
    began = time.process_time()
    with pytest.raises(MalformedError, match="write NAME: VALUE"):
        read_details(b"patient" + b" " * 50_000 + b"1", Details())
    assert time.process_time() - began < 1
