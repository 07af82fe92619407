"""Settings, read from `SLEEPBOUNDS_*` environment variables.

Each part of the program declares its own settings as a Struct beside the code that uses them: the
field `data_dir` is the variable `SLEEPBOUNDS_DATA_DIR`. An empty variable counts as unset.
`SLEEPBOUNDS_DATABASE_URL_FILE` names a file that holds the value, and so for every setting, which
keeps secrets out of the environment.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from sleepbounds.errors import SettingsError, cause_and_path

PREFIX = "SLEEPBOUNDS_"

Section = TypeVar("Section", bound=msgspec.Struct)


def variable(field: str) -> str:
    return PREFIX + field.upper()


def load(section: type[Section], environ: Mapping[str, str] = os.environ) -> Section:
    """Read and check one section. The error names the variable, and never shows a secret."""
    given = {field: text for field in section.__struct_fields__ if (text := _text(field, environ))}
    try:
        return msgspec.convert(given, section, strict=False, dec_hook=lambda kind, text: kind(text))
    except msgspec.ValidationError as error:
        cause, path = cause_and_path(error)
        raise SettingsError(cause, variable(path.lstrip(".")) if path else None) from None


def _text(field: str, environ: Mapping[str, str]) -> str | None:
    in_file = f"{field}_file"
    text, path = environ.get(variable(field)), environ.get(variable(in_file))
    if not path:
        return text
    if text:
        raise SettingsError(f"set either this or {variable(in_file)}", variable(field))
    try:
        text = read_file(Path(path), in_file).decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text", variable(in_file)) from None
    if not text:  # taken as unset, it would send studies to the default database
        raise SettingsError(f"{path} is empty", variable(in_file))
    return text


def read_file(path: Path, field: str) -> bytes:
    """The content of a file that a setting names."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}", variable(field)) from None
