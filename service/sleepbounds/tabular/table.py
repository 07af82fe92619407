"""The one reader of delimited text and workbooks, as people and their spreadsheets save it.

    table = Table(data, {"events": ["count"], "hours": ["sleep (h)"], "note": []}, required=["events"])
    for row in table:
        row.line, row.number("events"), row.number("hours"), row.get("note")

A column is found under its own name or another listed for it, whatever the case, accents, spacing and
punctuation. A unit is part of the name, so that `sleep (min)` is never taken for `sleep (h)`.
Every fault is a MalformedError that names the line, the column and the value.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TypeVar

from sleepbounds.errors import InputError, MalformedError, TooLargeError, quoted
from sleepbounds.study.limits import MAX_LAB_FILE_LINES, MEAN_CELLS_IN_LINE
from sleepbounds.tabular.delimited import split_rows
from sleepbounds.tabular.header import MOST_ROWS_ABOVE_HEADER, find_header, find_sheet, find_units
from sleepbounds.tabular.row import Row
from sleepbounds.tabular.spelling import DateOrder, date_orders, decimal_marks
from sleepbounds.tabular.text import decode_lines, fold, lines_of
from sleepbounds.tabular.workbook import ZIP_START, sheets_of

_Value = TypeVar("_Value")


class Table:
    """Rows are read as they are asked for, and may be gone through more than once.

    Two headings for one column are refused, unless `ranked` is set: then the name listed first wins.
    Set `forgiving` if the rows are independent. A broken row is then skipped, and `read_each` reports it.
    `headings` are for tab-separated text that has no header.
    """

    def __init__(
        self,
        data: bytes | str,
        columns: Mapping[str, Iterable[str]],
        required: Collection[str],
        date_order: DateOrder | None = None,
        *,
        ranked: bool = False,
        forgiving: bool = False,
        headings: Sequence[str] | None = None,
        most_above: int = MOST_ROWS_ABOVE_HEADER,
        most_lines: int = MAX_LAB_FILE_LINES,
    ) -> None:
        self.broken: dict[str | None, MalformedError] = {}
        self._forgiving = forgiving
        self._stated_order = date_order
        if isinstance(data, bytes) and data.startswith(ZIP_START):
            self._text, header = find_sheet(sheets_of(data), columns, required, most_above)
        else:
            self._text = decode_lines(data, most_lines) if isinstance(data, bytes) else data
            header = find_header(
                "\t".join(headings) if headings else self._text, columns, required, most_above
            )
        if self._text.count(header.delimiter) > (most_cells := most_lines * MEAN_CELLS_IN_LINE):
            raise TooLargeError(f"over the limit of {most_cells:,} cells")
        self._header = header._replace(line=0) if headings else header
        self._decimal_mark_of: dict[str, str | None] = {}
        self.positions: dict[str, int] = {}
        for column, position in header.found:
            first = self.positions.setdefault(column, position)
            is_same_name = fold(header.cells[first]) == fold(header.cells[position])
            if first != position and (is_same_name or not ranked):
                both = f"{quoted(header.cells[first])} and {quoted(header.cells[position])}"
                raise MalformedError(f"{both} both name the column {column}; keep one", f"line {header.line}")
        self._units = find_units(self._text, self._header, self.positions.values())

    def __contains__(self, column: str) -> bool:
        return column in self.positions

    @property
    def headings(self) -> list[str]:
        """The header as written, with the columns that nobody asked for."""
        return self._header.cells

    def heading(self, column: str) -> str:
        return self.headings[self.positions[column]] if column in self else column

    @property
    def preamble(self) -> str:
        """The text above the header."""
        return "".join(
            line.rstrip("\r\n") + "\n" for line in islice(lines_of(self._text), self._header.line - 1)
        )

    def unit(self, column: str) -> str:
        """What a row of units under the header says of the column, folded. Empty if nothing."""
        at = self.positions.get(column, len(self._units))
        return fold(self._units[at]) if at < len(self._units) else ""

    def __iter__(self) -> Iterator[Row]:
        """The rows under the header, without empty ones, `#` comments, units and repeats of the header."""
        try:
            yield from self._rows()
        except MalformedError as error:
            if not self._forgiving:
                raise
            self.broken[error.place] = MalformedError(f"{error.cause}; no more was read", error.place)

    def read_each(self, read: Callable[[Row], _Value | None], noun: str) -> Iterator[_Value | InputError]:
        """Yield what `read` makes of each row, or the row's error. `read` returns None to skip a row."""
        empty = True
        for row in self:
            value: _Value | InputError | None
            try:
                value = read(row)
            except InputError as error:
                value = error
            if value is not None:
                empty = False
                yield value
        yield from self.broken.values()
        if empty and not self.broken:
            yield MalformedError(f"there is a header, and no {noun} under it")

    def _refuse(self, cause: str, line: int) -> None:
        error = MalformedError(cause, f"line {line}")
        if not self._forgiving:
            raise error
        self.broken[error.place] = error

    def _rows(self) -> Iterator[Row]:
        header, width = self._header, len(self.headings)
        line, length, usual_length = 0, 0, 0
        for line, cells in split_rows(self._text, header.delimiter):
            usual_length, length = length, len(cells)
            if line <= header.line or not any(cells) or cells[:width] == header.cells:
                continue
            if cells == self._units or (cells[0].startswith("#") and not any(cells[1:])):
                continue
            if any(cells[width:]):
                cause = "this row has more cells than the header; is a separator or a decimal comma unquoted?"
                self._refuse(cause, line)
                continue
            if self._forgiving and length == 1 < width:
                if any(map(str.isdigit, cells[0])):  # With no digit it is surely a note.
                    self._refuse("only one cell; is this a note, or a row with another separator?", line)
                continue
            if length < min(width, usual_length) and line == self._unfinished_line:
                raise MalformedError("the file ends in the middle of a row; it was cut short", f"line {line}")
            yield Row(self, line, cells)

    def cells(self, column: str) -> Iterator[str]:
        return (row.text(column) for row in self)

    def decimal_mark(self, column: str) -> str | None:
        """The decimal mark, judged from the column, else from the other columns, else from the separator."""
        if column not in self._decimal_mark_of:
            marks = decimal_marks(self.cells(column)) or self._all_decimal_marks
            if not marks and self._header.delimiter != ";":
                marks = {"."} if not any("," in cell for cell in self.cells(column)) else set()
            self._decimal_mark_of[column] = next(iter(marks)) if len(marks) == 1 else None
        return self._decimal_mark_of[column]

    @cached_property
    def date_order(self) -> DateOrder | None:
        """The order of day and month, as the caller stated it or else as the table's dates show it."""
        if self._stated_order:
            return self._stated_order
        orders = date_orders(self._wanted_cells())
        return orders.pop() if len(orders) == 1 else None

    @cached_property
    def _all_decimal_marks(self) -> set[str]:
        return decimal_marks(self._wanted_cells())

    @cached_property
    def _unfinished_line(self) -> int | None:
        if self._text.endswith(("\n", "\r")):
            return None
        return sum(1 for _ in lines_of(self._text))

    def _wanted_cells(self) -> Iterator[str]:
        return (row.text(column) for row in self for column in self.positions)
