"""One row of a table, with its cells read as text, numbers, flags and times."""

from collections.abc import Callable
from datetime import date, datetime, time
from typing import Protocol, TypeVar

from sleepbounds.errors import MalformedError, quoted
from sleepbounds.tabular.spelling import Ambiguous, DateOrder, parse_moment, parse_number

_Value = TypeVar("_Value")
BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null"})
_FLAGS = dict.fromkeys(["1", "1.0", "true", "t", "yes", "y", "+", "x", "oui", "vrai", "ja", "wahr"], True)
_FLAGS |= dict.fromkeys(["0", "0.0", "false", "f", "no", "n", "-", "non", "faux", "nein", "falsch"], False)


class Source(Protocol):
    """What a row asks of its table."""

    positions: dict[str, int]

    @property
    def date_order(self) -> DateOrder | None: ...
    def decimal_mark(self, column: str) -> str | None: ...
    def heading(self, column: str) -> str: ...


class Row:
    """Cells by the name of their column. A column that the table lacks is blank."""

    __slots__ = ("_cells", "_table", "line")

    def __init__(self, table: Source, line: int, cells: list[str]) -> None:
        self._table, self.line, self._cells = table, line, cells

    def text(self, column: str) -> str:
        position = self._table.positions.get(column)
        return "" if position is None or position >= len(self._cells) else self._cells[position]

    def get(self, column: str) -> str | None:
        """The text, or None where the cell is empty or says so (`NA`, `n/a`, `-`)."""
        text = self.text(column)
        return None if text.lower() in BLANKS else text

    def number(self, column: str, unit: str = "") -> float:
        """`unit` may follow the number in the cell, as in `4 %`."""
        text = self.text(column).removesuffix(unit).rstrip()
        return self._parse(column, text, parse_number, lambda: self._table.decimal_mark(column))

    def optional_number(self, column: str, unit: str = "") -> float | None:
        return None if self.get(column) is None else self.number(column, unit)

    def flag(self, column: str) -> bool | None:
        """Yes or no, in the usual spellings; None where the cell is blank."""
        flag = _FLAGS.get(self.text(column).lower())
        if flag is None and self.get(column) is not None:
            raise self.fault(column, "is neither yes nor no")
        return flag

    def moment(
        self, column: str, order: DateOrder | None = None, respelled: str | None = None
    ) -> datetime | date | time:
        """A date, a clock time or both. `order` serves where the table's own dates do not show one."""
        text = respelled or self.text(column)
        return self._parse(column, text, parse_moment, lambda: self._table.date_order or order)

    def _parse(
        self, column: str, text: str, parse: Callable[..., _Value], hint: Callable[[], object]
    ) -> _Value:
        """`hint` has to scan the table, so it is called only if the text has two readings."""
        try:
            try:
                return parse(text)
            except Ambiguous:
                return parse(text, hint())
        except MalformedError:
            raise
        except ValueError as error:
            raise self.fault(column, str(error)) from None

    def day(self, column: str) -> date:
        moment = self.moment(column)
        if isinstance(moment, time):
            raise self.fault(column, "is not a date")
        return moment.date() if isinstance(moment, datetime) else moment

    def fault(self, column: str, cause: str) -> MalformedError:
        """An error to raise, whose `cause` follows the value: "is negative"."""
        text, heading = self.text(column), quoted(self._table.heading(column))
        words = f"{quoted(text)} {cause}" if text else "the cell is empty"
        return MalformedError(words, f"line {self.line}, column {heading}")
