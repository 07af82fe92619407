"""A body in JSON or FHIR XML as JSON text, within the limits. The XML reader is imported on first use."""

import json
import re

from sleepbounds.errors import MalformedError
from sleepbounds.fhir.elements import FHIR_XML
from sleepbounds.study.expansion import check_json, check_json_strings

_NOT_ASCII = re.compile(rb"[\x80-\xff]+")
_ASCII = bytes(range(128))
_LARGE_BYTES, _MOST_ESCAPED_BYTES = 8 * 2**20, 2**20


def fhir_text(body: bytes, media_type: str) -> str:
    """A resource in either format, as JSON."""
    if media_type != FHIR_XML:
        return json_text(body)
    from sleepbounds.fhir.xml import to_json

    return json_text(to_json(body))


def xml_root(data: bytes) -> str | None:
    from sleepbounds.fhir.xml import root_of

    return root_of(data)


def json_text(data: bytes) -> str:
    try:
        if (encoding := json.detect_encoding(data)) != "utf-8":
            data = data.decode(encoding).encode()
        check_json_strings(data)
        text = _narrowed(data).decode()
    except UnicodeError as error:
        raise MalformedError(f"not valid JSON: {error}") from None
    check_json(text)
    return text


def _narrowed(data: bytes) -> bytes:
    """Escape what is not ASCII in a large body. One emoji would make Python take four bytes a character."""
    if len(data) < _LARGE_BYTES or not 0 < len(data.translate(None, _ASCII)) <= _MOST_ESCAPED_BYTES:
        return data
    return _NOT_ASCII.sub(lambda run: json.dumps(run[0].decode())[1:-1].encode(), data)
