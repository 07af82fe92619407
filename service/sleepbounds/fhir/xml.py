"""FHIR's XML form, to and from its JSON form.

Only the definitions of fhir.resources are used: which elements repeat, their types and their order.
Its own XML reader is slow, drops unknown elements and alters numbers. This module converts everything as
it stands and leaves the checks to the JSON reader, so XML gets the same results and the same refusals.
"""

import io
import re
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring, tostring

import msgspec
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from sleepbounds.errors import MalformedError, TooLargeError, quoted
from sleepbounds.study.expansion import check_xml

MAX_XML_BYTES = 16 * 2**20
_OPENING_BYTES = 2**16

NAMESPACE = "http://hl7.org/fhir"
_IN_FHIR = f"{{{NAMESPACE}}}"
_NARRATIVE = "{http://www.w3.org/1999/xhtml}div"
_INTEGER = re.compile(r"-?(0|[1-9][0-9]*)")
_LITERALS = dict.fromkeys(("integer", "unsignedInt", "positiveInt"), _INTEGER) | {
    "decimal": re.compile(_INTEGER.pattern + r"(\.[0-9]+)?([eE][+-]?[0-9]+)?"),
    "boolean": re.compile("true|false"),
}
_DECLARATION = "<?xml version='1.0' encoding='UTF-8'?>\n"
_ESCAPES = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    '"': "&quot;",
    "\t": "&#09;",
    "\n": "&#10;",
    "\r": "&#13;",
}
_SPECIAL = re.compile('[&<>"\x00-\x1f\ufffe\uffff]')
"""XML has no way to write those of these that have no escape."""
_DIGITS_KEPT = msgspec.json.Decoder(float_hook=str)


class _Definition(NamedTuple):
    type: str
    repeats: bool
    is_primitive: bool


_UNKNOWN = _Definition("Element", repeats=False, is_primitive=False)


@cache
def _definitions(type_name: str) -> dict[str, _Definition]:
    """A type's elements, in order. fhir.resources is imported late: a lab's XML never needs it."""
    from fhir_core import utils

    from fhir.resources.R4B import get_fhir_model_class

    model = get_fhir_model_class(type_name)
    prefix, aliases = utils.determine_version_prefix_from_class(model), model.get_alias_mapping()
    fields = {name: model.model_fields[aliases[name]] for name in model.elements_sequence()}
    types = {name: utils.get_fhir_type_name(field, prefix) for name, field in fields.items()}
    return {
        name: _Definition(types[name], utils.is_list_type(field), is_primitive=types[name][0].islower())
        for name, field in fields.items()
    }


@cache
def _by_tag(type_name: str) -> dict[str, tuple[str, _Definition]]:
    return {_IN_FHIR + name: (name, definition) for name, definition in _definitions(type_name).items()}


def root_of(data: bytes) -> str | None:
    """The type of the resource, if these bytes begin as FHIR XML."""
    with suppress(ParseError, ValueError, LookupError):
        tag: str = next(iterparse(io.BytesIO(data[:_OPENING_BYTES]), ("start",)))[1].tag
        return tag.removeprefix(_IN_FHIR) if tag.startswith(_IN_FHIR) else None
    return None


def to_json(data: bytes) -> bytes:
    if len(data) > MAX_XML_BYTES:
        raise TooLargeError(f"over the limit of {MAX_XML_BYTES >> 20} MiB for XML; send it as JSON")
    check_xml(data)
    try:
        # A DOCTYPE can only come before the root. With none there, the faster parser is safe too.
        next(iterparse(io.BytesIO(data), ("start",), forbid_dtd=True))
        root = fromstring(data)
    except DefusedXmlException:
        raise MalformedError("FHIR XML may have no DOCTYPE and no entities") from None
    except (ParseError, ValueError, LookupError) as error:
        raise MalformedError(f"not valid XML: {str(error)[:200]}") from None
    place = _name_of(root, None)
    try:
        return msgspec.json.encode(_read_resource(root, place))
    except RecursionError:
        raise MalformedError("the XML is nested too deeply", place) from None


def _name_of(element: Element, place: str | None) -> str:
    if not element.tag.startswith(_IN_FHIR):
        raise MalformedError(f'not valid FHIR: {quoted(element.tag)} needs xmlns="{NAMESPACE}"', place)
    return element.tag.removeprefix(_IN_FHIR)


def _read_resource(element: Element, place: str) -> dict[str, Any]:
    name = _name_of(element, place)
    try:
        _definitions(name)
    except ValueError:  # fhir.resources has R4B's types, so the JSON reader decides whether R4 has this one
        return {"resourceType": name}
    return _read_children(element, name, place) | {"resourceType": name}


def _read_children(element: Element, type_name: str, place: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, text in element.items():
        if key in ("id", "url"):
            found[key] = text
    groups: dict[str, list[Element]] = {}
    loose_text = element.text and element.text.strip()
    for child in element:
        loose_text = loose_text or (child.tail and child.tail.strip())
        groups.setdefault(child.tag, []).append(child)
    if loose_text:
        raise MalformedError("not valid FHIR: a value belongs in the attribute `value`", place)
    if narratives := groups.pop(_NARRATIVE, None):
        found["div"] = tostring(narratives[-1], "unicode")
    known = _by_tag(type_name)
    for tag, group in groups.items():
        name, definition = known.get(tag) or (_name_of(group[0], place), _UNKNOWN)
        if len(group) == 1 and not definition.repeats:
            value, extra = _read_element(group[0], definition, f"{place}.{name[:64]}")
        else:
            value, extra = _read_group(group, definition, f"{place}.{name[:64]}")
        if value is not None:
            found[name] = value
        if extra is not None:
            found[f"_{name}"] = extra
    return found


def _read_group(group: list[Element], definition: _Definition, place: str) -> tuple[object, object]:
    """As `_read_element`, for all the children that have one name."""
    read = [_read_element(each, definition, f"{place}[{n}]") for n, each in enumerate(group)]
    values, extras = zip(*read, strict=True)
    return (
        values if values.count(None) < len(group) else None,
        extras if extras.count(None) < len(group) else None,
    )


def _read_element(element: Element, definition: _Definition, place: str) -> tuple[object, object]:
    """Its value, and for a primitive its id and extensions."""
    if definition.type == "Resource":
        if len(element) != 1:
            raise MalformedError("not valid FHIR: exactly one resource belongs here", place)
        return _read_resource(element[0], place), None
    text = element.get("value")
    if text is None and not definition.is_primitive:
        return _read_children(element, definition.type, place), None
    is_bare = not len(element) and not element.text
    extras = None if is_bare else _read_children(element, "Element", place) or None
    if text is None:
        if extras is None:
            raise MalformedError("not valid FHIR: the attribute `value` is missing", place)
        return None, extras
    literal = _LITERALS.get(definition.type)
    return msgspec.Raw(text) if literal and literal.fullmatch(text) else text, extras


def from_json(data: bytes) -> bytes:
    """Convert one of our own resources. Narratives and extensions on primitives are not supported."""
    resource = _DIGITS_KEPT.decode(data)
    name = resource.pop("resourceType")
    document = _DECLARATION + _written(name, name, resource, f' xmlns="{NAMESPACE}"')
    return document.encode()


def _written(tag: str, type_name: str, children: dict[str, Any], attributes: str = "") -> str:
    """Joining text takes a fraction of the time that building and serialising a tree would."""
    definitions, parts = _definitions(type_name), []
    for name in sorted(children, key=_order(type_name).__getitem__):
        definition, value = definitions[name], children[name]
        if (type_name, name) == ("Extension", "url") or (name == "id" and "meta" not in definitions):
            attributes += f' {name}="{_escaped(value)}"'
            continue
        for each in value if definition.repeats else (value,):
            if definition.is_primitive:
                parts.append(f'<{name} value="{_escaped(each)}" />')
            elif definition.type == "Resource":
                kind = each.pop("resourceType")
                parts.append(f"<{name}>{_written(kind, kind, each)}</{name}>")
            else:
                parts.append(_written(name, definition.type, each))
    return f"<{tag}{attributes}>{''.join(parts)}</{tag}>" if parts else f"<{tag}{attributes} />"


@cache
def _order(type_name: str) -> dict[str, int]:
    return {name: place for place, name in enumerate(_definitions(type_name))}


def _escaped(value: object) -> str:
    if not isinstance(value, str):
        return str(value).lower()
    return _SPECIAL.sub(lambda found: _ESCAPES.get(found[0], "\ufffd"), value)
