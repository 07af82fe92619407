"""Validating a Bundle with fhir.resources, which checks every element and not only those that we read.

A night's entries differ in little but their times. fhir.resources judges an element by which children it has,
and each value by its type alone. So once an entry has passed, another of the same shape needs only its own
values checked. Whatever does not pass that way is left to fhir.resources, which gives every fault.
"""

import json
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from fhir.resources.R4B.bundle import Bundle, BundleEntry
from sleepbounds.errors import MalformedError
from sleepbounds.study.expansion import check_json

MAX_VALUES = 500_000
MAX_FAULTS = 100

_Path = tuple[int | str, ...]
_Values = dict[_Path, Any]


def faults_in(bundle: str) -> list[MalformedError]:
    """The first faults. They may quote the Bundle, so they are for its sender and never for a log."""
    check_json(bundle, MAX_VALUES)
    try:
        plain = json.loads(bundle)
        if isinstance(plain, dict) and isinstance(plain.get("entry"), list):
            plain["entry"] = list(map(_Examples().stand_in, plain["entry"]))
        Bundle.model_validate(plain)
    except ValidationError as error:
        found = error.errors(include_url=False, include_context=False, include_input=False)
        return [MalformedError(each["msg"][:200], _place(each["loc"])) for each in found[:MAX_FAULTS]]
    except Exception:  # an unknown resource type is a KeyError, and other shapes raise other things
        return [MalformedError("not valid FHIR: it cannot be read as a Bundle of known resources", "Bundle")]
    return []


def _place(steps: _Path) -> str:
    return "Bundle" + "".join(f"[{step}]" if isinstance(step, int) else f".{step[:64]}" for step in steps)


class _Example(NamedTuple):
    values: _Values
    passed: BundleEntry


class _Examples:
    """The first entry of each shape, or None if it did not pass."""

    def __init__(self) -> None:
        self._by_shape: dict[object, _Example | None] = {}

    def stand_in(self, entry: object) -> object:
        """A model that has passed, if this entry would pass too. Otherwise the entry itself."""
        with suppress(Exception):
            values = _values_in(entry, (), {})
            shape = (tuple(values), tuple(map(type, values.values())))
            if shape not in self._by_shape:
                self._by_shape[shape] = None
                self._by_shape[shape] = _Example(values, BundleEntry.model_validate(entry))
            if example := self._by_shape[shape]:
                for path, value in values.items():
                    if value != example.values[path]:
                        _check_value(example.passed, path, value)
                return example.passed
        return entry


def _values_in(element: Any, path: _Path, found: _Values) -> _Values:
    for step, child in element.items() if isinstance(element, dict) else enumerate(element):
        if child and isinstance(child, dict | list):
            _values_in(child, (*path, step), found)
        else:
            found[*path, step] = child
    return found


def _check_value(model: Any, path: _Path, value: object) -> None:
    """Raises if the value does not fit there, or if it is no element's own, as a resource's type is not."""
    for step in path[:-1]:
        model = model[step] if isinstance(step, int) else getattr(model, model.get_alias_mapping()[step])
    _type_of(model.__class__, path[-1]).validate_python(value)


@cache
def _type_of(model: Any, element: str) -> TypeAdapter[Any]:
    field = model.model_fields[model.get_alias_mapping()[element]]
    return TypeAdapter(field.rebuild_annotation())
