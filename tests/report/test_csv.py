import csv
import io
import math

import pytest

from sleepbounds.report.csv import csv_lines


def written(*cells):
    return b"".join(csv_lines(["heading"], [cells])).decode().removeprefix('"heading"\r\n')


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-A1", "@SUM(A1)", " =1", "\t=1", "\r=1", "a;=1", 'a;"=1', "a\n=1"]
)
def test_no_cell_starts_a_formula_whichever_separator_the_spreadsheet_expects(text, separator):
    rows = csv.reader(io.StringIO(written(1, text), newline=""), delimiter=separator)
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]


def test_numbers_stay_numbers_and_plain_text_is_unchanged():
    assert written(-3, -0.25, True, 'Müller, "J"-P') == '-3,-0.25,"true","Müller, ""J""-P"\r\n'


def test_a_missing_or_infinite_number_is_an_empty_cell():
    assert next(csv.reader([written(None, math.nan, -math.inf)])) == ["", "", ""]
