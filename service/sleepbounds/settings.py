"""Settings, read from `SLEEPBOUNDS_*` environment variables.

Each part of the program declares its own settings as a Struct beside the code that uses them: the
field `data_dir` is the variable `SLEEPBOUNDS_DATA_DIR`. An empty variable counts as unset.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from sleepbounds.errors import SettingsError

PREFIX = "SLEEPBOUNDS_"

Section = TypeVar("Section", bound=msgspec.Struct)


def variable(field: str) -> str:
    return PREFIX + field.upper()


def load(section: type[Section], environ: Mapping[str, str] = os.environ) -> Section:
    """Read and check one section. The error names the variable, and never shows a secret."""
    given = {field: text for field in section.__struct_fields__ if (text := environ.get(variable(field)))}
    try:
        return msgspec.convert(given, section, strict=False, dec_hook=lambda kind, text: kind(text))
    except msgspec.ValidationError as error:
        found = re.fullmatch(r"(.*) - at `\$\.(\w+)`", str(error))
        raise SettingsError(*((found[1], variable(found[2])) if found else (str(error),))) from None


def read_file(path: Path, field: str) -> bytes:
    """The content of a file that a setting names."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}", variable(field)) from None
