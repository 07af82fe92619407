"""Bytes to structs, with errors that name the place as a FHIRPath."""

import re
from functools import cache
from typing import Any, TypeVar

import msgspec

from sleepbounds.errors import MalformedError, UnsoundError

_Decoded = TypeVar("_Decoded")
_AT = re.compile(r"(.*) - at `\$(.*)`", re.DOTALL)


@cache
def _decoder(kind: object) -> "msgspec.json.Decoder[Any]":
    """Working out a type such as `list[Valued]` takes longer than decoding a component with it."""
    return msgspec.json.Decoder(kind)


def decode(data: bytes | str, kind: type[_Decoded], place: str) -> _Decoded:
    try:
        decoder: msgspec.json.Decoder[_Decoded] = _decoder(kind)
        return decoder.decode(data)
    except msgspec.ValidationError as error:
        found = _AT.fullmatch(str(error))
        cause, path = found.groups() if found else (str(error), "")
        if cause == "Number out of range":
            raise UnsoundError("a number is not finite", place + path) from None
        raise MalformedError(f"not valid FHIR: {cause[:200]}", place + path) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise MalformedError(f"not valid JSON: {error}", place) from None
    except RecursionError:
        raise MalformedError("the JSON is nested too deeply", place) from None


def entry_path(entry: int) -> str:
    return f"Bundle.entry[{entry}].resource" if entry >= 0 else "Bundle"
