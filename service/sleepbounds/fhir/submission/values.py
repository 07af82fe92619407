"""The value of an Observation or a component, as the number or code that it must be."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TypeVar

from msgspec import Raw

from sleepbounds.errors import MalformedError, UnsoundError, quoted
from sleepbounds.fhir.decoding import decode
from sleepbounds.fhir.structs import Concept, Valued
from sleepbounds.fhir.submission.code_map import HOW_TO_MAP, CodeMap, describe
from sleepbounds.study import Draft
from sleepbounds.study.units import Dimension, in_base_unit

_Code = TypeVar("_Code", bound=StrEnum)
_LARGEST_INTEGER = 2**53


def number(valued: Valued, dimension: Dimension, place: str) -> float:
    quantity = valued.value_quantity
    if valued.value_integer is not None:
        value = max(-_LARGEST_INTEGER, min(valued.value_integer, _LARGEST_INTEGER))
        return in_base_unit(value, "", dimension, f"{place}.valueInteger")
    if quantity is None or quantity.value is None:
        raise UnsoundError(f"a value is needed: a valueQuantity in {dimension}", place)
    if quantity.comparator:
        cause = f"a value with the comparator {quoted(quantity.comparator)} is not a number to count with"
        raise UnsoundError(cause, f"{place}.valueQuantity")
    return in_base_unit(quantity.value, quantity.code or quantity.unit, dimension, f"{place}.valueQuantity")


@contextmanager
def optional(what: str, draft: Draft) -> Iterator[None]:
    """Wraps the reading of something that no index needs. If that fails, the ledger lists it as skipped."""
    try:
        yield
    except (MalformedError, UnsoundError):
        draft.skip(what, "it could not be read")


def has_value(valued: Valued) -> bool:
    quantity = valued.value_quantity
    others = (valued.value_integer, valued.value_boolean, valued.value_date_time)
    return bool(valued.value_string or valued.value_codeable_concept) or any(
        each is not None for each in (*others, quantity and quantity.value)
    )


def flag(valued: Valued, place: str) -> bool:
    if valued.value_boolean is None:
        raise UnsoundError("a valueBoolean is needed", place)
    return valued.value_boolean


def concept(valued: Valued, place: str) -> Concept:
    if valued.value_codeable_concept:
        return decode(bytes(valued.value_codeable_concept), Concept, f"{place}.valueCodeableConcept")
    return Concept(text=valued.value_string or "")


def coded(valued: Valued, vocabulary: type[_Code], codes: CodeMap, place: str) -> _Code:
    value = concept(valued, place)
    meaning = codes.meaning_of_value(value, place)
    if not isinstance(meaning, vocabulary):
        cause = f"the value {quoted(describe(value), 120)} is none of {', '.join(vocabulary)}; "
        raise UnsoundError((cause, HOW_TO_MAP), place)
    return meaning


def components(
    raw: bytes, codes: CodeMap, place: str, keep_empty: bool = False
) -> list[tuple[str | None, Valued, str]]:
    """Each component that has a value, with its meaning and its place.

    `keep_empty` adds those that have neither a value nor a reason for its absence.
    """
    found = []
    for position, component in enumerate(decode(raw, list[Valued], f"{place}.component") if raw else ()):
        here = f"{place}.component[{position}]"
        refuse_modifier(component.modifier_extension, here)
        if component.data_absent_reason is None and (has_value(component) or keep_empty):
            found.append((codes.meaning_of_json(bytes(component.code), here), component, here))
    return found


def refuse_modifier(extension: Raw, place: str) -> None:
    if extension:
        raise UnsoundError("a modifierExtension may change what this means, and none is understood", place)
