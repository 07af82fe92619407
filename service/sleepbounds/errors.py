"""The ways in which input is refused. Each door turns these into its own kind of answer."""

from typing import NamedTuple, TypeAlias


class Option(NamedTuple):
    """A detail that a message asks for. The command line takes it as an option, and a form as a field."""

    name: str
    value: str = ""

    def __str__(self) -> str:
        return f"--{self.name} {self.value}".rstrip()


class ForOperator(NamedTuple):
    """Advice that only someone with the settings or the command line can follow."""

    text: str
    otherwise: str | tuple[str | Option, ...] = ""
    """What everyone else is told."""

    def __str__(self) -> str:
        return self.text


Phrase: TypeAlias = tuple[str | Option | ForOperator, ...]
"""A cause in parts, so that each door can name what it mentions in its own words."""


class InputError(ValueError):
    """Input that cannot be used. The message gives the cause, and `place` says where it is.

    A message may quote what was submitted, so it goes back to the sender and never into a log.
    """

    def __init__(self, cause: str | Phrase, place: str | None = None) -> None:
        super().__init__(cause, place)
        self.phrase: Phrase = (cause,) if isinstance(cause, str) else cause
        self.cause = "".join(map(str, self.phrase))
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause

    def within(self, whole: str) -> "InputError":
        """The same error, with the name of a file before its place."""
        return type(self)(self.phrase, f"{whole}, {self.place}" if self.place else whole)


class MalformedError(InputError):
    """The input breaks the rules of its format."""


class UnsoundError(InputError):
    """The input is well formed, but any number computed from it would be wrong."""


class IncompleteError(UnsoundError):
    """The input lacks something that another file beside it could supply."""


class ConflictError(InputError):
    """The input contradicts what is stored."""


class InUseError(ConflictError):
    """The study's identifier is stored under another patient."""


class TooLargeError(InputError):
    """The input has more bytes than the stated limit."""


class SettingsError(InputError):
    """A setting, or a file that one names, cannot be used."""


def quoted(text: str, limit: int = 60) -> str:
    """Submitted text for a message: cut short, with control characters escaped."""
    return repr(text if len(text) <= limit else text[:limit] + "...")


def cause_and_path(error: Exception) -> tuple[str, str]:
    """Take apart a message of msgspec's. The path is like `.entry[3].id`, and empty at the top level."""
    cause, found, path = str(error).rpartition(" - at `$")
    return (cause, path.removesuffix("`")) if found else (path, "")
