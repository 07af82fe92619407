"""An Excel workbook's sheets as tab-separated text, so that one reader serves workbooks and CSV files."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from sleepbounds.errors import InputError, MalformedError, TooLargeError
from sleepbounds.study.expansion import check_namespaces, check_xml_texts, long_stretches

ZIP_START = b"PK\x03\x04"
MAX_UNPACKED_BYTES = 64 * 2**20
MAX_CELLS = 2_000_000
# Styles and other parts are loaded whole, at about 1 kB of memory an element. Sheets are streamed.
_MOST_LOADED_ELEMENTS = 1_000_000
_MOST_STREAMED_ELEMENTS = 5_000_000
_MOST_ROW_BYTES = 2 * 2**20  # a row is loaded whole
# Excel counts days from 1900 or 1904, so a clock time that has run past midnight falls in that year.
_LAST_YEAR_OF_CLOCK_TIMES = 1904


def sheets_of(data: bytes) -> dict[str, str]:
    """The visible sheets by name. A line of the text is a row of the sheet."""
    try:
        _check_archive(data)
        # openpyxl warns of every style and extension that it drops.
        with warnings.catch_warnings(action="ignore"):
            return dict(_sheets(data))
    except InputError:
        raise
    except Exception:  # openpyxl lets through whatever its parsers raise
        raise MalformedError("this workbook or ZIP archive is damaged, or was cut short") from None


def _check_archive(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise MalformedError(
                "this is a ZIP archive and no Excel workbook; unpack it, or save the sheet as .xlsx or CSV"
            )
        # zipfile never unpacks more than the size that is stated here.
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise TooLargeError(f"the workbook unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")
        loaded = streamed = 0
        for part in archive.infolist():
            check_namespaces(content := archive.read(part))
            is_sheet = part.filename.startswith("xl/worksheets/")
            if part.filename.endswith(".xml"):
                check_xml_texts(content)
                if is_sheet and any(True for _ in long_stretches(content, _MOST_ROW_BYTES, b"row")):
                    raise TooLargeError(f"a row of the workbook takes more than {_MOST_ROW_BYTES >> 20} MiB")
            elements = content.count(b"<") - content.count(b"</")
            if is_sheet:
                streamed += elements
            else:
                loaded += elements
        if loaded > _MOST_LOADED_ELEMENTS or streamed > _MOST_STREAMED_ELEMENTS:
            raise TooLargeError("the workbook holds too many XML elements; save the sheet as CSV")


def _sheets(data: bytes) -> Iterator[tuple[str, str]]:
    from openpyxl import load_workbook

    cells = characters = 0
    for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False).worksheets:
        if sheet.sheet_state != "visible":
            continue
        sheet.reset_dimensions()  # some programs state too small a size, which would cut the table short
        text = io.StringIO()
        writer = csv.writer(text, delimiter="\t", lineterminator="\n")
        for row in sheet.iter_rows():
            cells += len(row) or 1
            # Many cells may share one long string, so the text can outgrow the archive.
            characters += sum(len(cell.value) for cell in row if isinstance(cell.value, str))
            if cells > MAX_CELLS or characters > MAX_UNPACKED_BYTES:
                limits = f"{MAX_CELLS:,} cells or {MAX_UNPACKED_BYTES >> 20} MiB of text"
                raise TooLargeError(f"the workbook spans more than {limits}")
            writer.writerow(map(_text, row))
        yield sheet.title, text.getvalue()


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{_number(value * 100)}%" if cell.number_format.endswith("%") else _number(value)
    if isinstance(value, datetime) and value.year <= _LAST_YEAR_OF_CLOCK_TIMES:
        return str(value.time())
    if isinstance(value, timedelta) and value >= timedelta():
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return " ".join(str(value).split())


def _number(value: float) -> str:
    """With Excel's 15 digits. A fourth decimal keeps 1.234 from being read as a thousand."""
    text = f"{value:.15g}"
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
