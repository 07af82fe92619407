"""The ways in which input is refused. Each door turns these into its own kind of answer."""


class InputError(ValueError):
    """Input that cannot be used. The message gives the cause, and `place` says where it is.

    A message may quote what was submitted, so it goes back to the sender and never into a log.
    """

    def __init__(self, cause: str, place: str | None = None) -> None:
        super().__init__(cause, place)
        self.cause = cause
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause


class MalformedError(InputError):
    """The input breaks the rules of its format."""


class UnsoundError(InputError):
    """The input is well formed, but any number computed from it would be wrong."""


class TooLargeError(InputError):
    """The input has more bytes than the stated limit."""


class SettingsError(InputError):
    """A setting, or a file that one names, cannot be used."""


def quoted(text: str, limit: int = 60) -> str:
    """Submitted text for a message: cut short, with control characters escaped."""
    return repr(text if len(text) <= limit else text[:limit] + "...")
