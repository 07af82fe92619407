"""XML as a tree whose elements know their line, with entities refused and namespaces dropped."""

import math
from collections.abc import Collection
from datetime import date, datetime, time
from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from sleepbounds.errors import MalformedError, TooLargeError, quoted
from sleepbounds.labfiles.export import fall_between
from sleepbounds.study.expansion import check_namespaces, check_xml_texts
from sleepbounds.tabular.spelling import parse_moment, parse_number
from sleepbounds.tabular.text import decode

_MOST_ELEMENTS = 1_000_000
_LINE = " line"  # No attribute of a document can have this name.


class _Builder(TreeBuilder):
    def __init__(self, roots: Collection[str], blank_lines: int) -> None:
        super().__init__()
        self.parser = DefusedXMLParser(target=self)
        self._roots, self._blank_lines, self._elements = roots, blank_lines, 0

    def start(self, tag: str, attrs: dict[str, str], /) -> Element:
        name = tag.rpartition("}")[2]
        if not self._elements and name not in self._roots:
            known = ", ".join(self._roots)
            raise MalformedError(
                f"this is XML of another kind: its root is {quoted(name)}, not one of {known}"
            )
        self._elements += 1
        if self._elements > _MOST_ELEMENTS:
            raise TooLargeError(f"more than {_MOST_ELEMENTS:,} XML elements")
        line = self.parser.parser.CurrentLineNumber + self._blank_lines
        return super().start(name, attrs | {_LINE: str(line)})

    def end(self, tag: str, /) -> Element:
        return super().end(tag.rpartition("}")[2])


def parse_xml(data: bytes, roots: Collection[str]) -> Element:
    """The declared encoding is ignored, because editors change a file's encoding without updating it."""
    check_xml_texts(data)
    if data.count(b"<") > 2 * _MOST_ELEMENTS or data.count(b"=") > _MOST_ELEMENTS:
        raise TooLargeError(f"more than {_MOST_ELEMENTS:,} XML elements or attributes")
    check_namespaces(data)
    text = decode(data)
    body = text.lstrip()
    blank_lines = text.count("\n", 0, len(text) - len(body))
    parser = _Builder(roots, blank_lines).parser
    fault = "this is not well-formed XML"
    try:
        parser.feed(body)
        fault = "the XML stops before its end; the file was cut short"
        root: Element = parser.close()
    except DefusedXmlException:
        raise MalformedError("XML that declares entities is not read") from None
    except ParseError as error:
        place = f"line {error.position[0] + blank_lines}"
        raise MalformedError(f"{fault} ({ErrorString(error.code)})", place) from None
    return root


def line_of(element: Element) -> int:
    return int(element.attrib[_LINE])


def text_of(element: Element, name: str) -> str:
    """An attribute, or else the text of a child; empty where there is neither."""
    return (element.get(name) or element.findtext(name) or "").strip()


def fault(element: Element, cause: str) -> MalformedError:
    return MalformedError(cause, f"line {line_of(element)}, element {element.tag}")


def required_text(element: Element, name: str) -> str:
    if text := text_of(element, name):
        return text
    raise fault(element, f"{name} is missing")


def number(element: Element, name: str) -> float:
    """Programs write these files, so a point or a comma is a decimal mark, and nothing is negative."""
    text = required_text(element, name)
    try:
        value = parse_number(text, "," if "," in text else ".")
    except ValueError as error:
        raise fault(element, f"{name} {quoted(text)} {error}") from None
    if value < 0:
        raise fault(element, f"{name} {quoted(text)} is negative")
    return value


def optional_number(element: Element, name: str) -> float | None:
    return number(element, name) if text_of(element, name) else None


def number_or_nan(element: Element, name: str) -> float | None:
    """For a value that no index needs. If it cannot be read it is NaN, which the ledger lists as unknown."""
    try:
        return optional_number(element, name)
    except MalformedError:
        return math.nan


def fall(element: Element, before: str, lowest: str) -> float | None:
    return fall_between(optional_number(element, before), optional_number(element, lowest))


def moment(element: Element, name: str) -> datetime:
    text = required_text(element, name)
    try:
        found = parse_moment(text)
    except ValueError as error:
        raise fault(element, f"{name} {quoted(text)} {error}") from None
    if not isinstance(found, date):
        raise fault(element, f"{name} {quoted(text)} has no date")
    return found if isinstance(found, datetime) else datetime.combine(found, time())
