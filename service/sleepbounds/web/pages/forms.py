"""Reading a form field by field, so that each problem is shown beside the field that has it."""

import re
from collections.abc import Callable, Mapping
from datetime import date
from typing import TypeVar

from werkzeug.datastructures import MultiDict

_Value = TypeVar("_Value")
Parser = Callable[[str], _Value]
"""Raises ValueError with words for the person who typed."""

# Three digits after a comma could be thousands.
_NUMBER = re.compile(r"[0-9]{1,9}(\.[0-9]{0,9}|,[0-9]{1,2})?|\.[0-9]{1,9}")


class Form:
    def __init__(self, values: MultiDict[str, str]) -> None:
        self.values = values
        self.problems: dict[str, str] = {}

    def get(self, name: str, parse: Parser[_Value], if_empty: str | None = None) -> _Value | None:
        """None where the field is empty or wrong. `if_empty` is the problem with leaving it out."""
        text = self.values.get(name, "").strip()
        if not text and if_empty:
            self.problems[name] = if_empty
        try:
            return parse(text) if text else None
        except ValueError as error:
            self.refuse(name, str(error))
            return None

    def refuse(self, name: str, cause: str) -> None:
        self.problems[name] = cause[:1].upper() + cause[1:]

    @property
    def status(self) -> int:
        return 400 if self.problems else 200


def number(low: float, high: float) -> Parser[float]:
    def parse(text: str) -> float:
        if not (_NUMBER.fullmatch(text) and low <= (value := float(text.replace(",", "."))) <= high):
            raise ValueError(f"Enter a number from {low:g} to {high:g}.")
        return value

    return parse


def whole(high: int) -> Parser[int]:
    def parse(text: str) -> int:
        if not (re.fullmatch("[0-9]{1,9}", text) and int(text) <= high):
            raise ValueError(f"Enter a whole number from 0 to {high}.")
        return int(text)

    return parse


def one_of(choices: Mapping[str, _Value]) -> Parser[_Value]:
    def parse(text: str) -> _Value:
        if text not in choices:
            raise ValueError("Choose from the list.")
        return choices[text]

    return parse


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError("Enter a date such as 2026-03-01.") from None
