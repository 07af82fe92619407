"""How a call to the hospital fails. The texts are stored and logged, so hold no patient data or secret."""


class EhrError(Exception):
    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status
        """The HTTP status, if there was an answer."""

    @property
    def is_unsupported(self) -> bool:
        return self.status in (405, 501)

    @property
    def is_write_only(self) -> bool:
        """Whether a failed read or search shows that the server takes only writes. A 400 does not."""
        return self.status in (403, 404, 405, 501)


class TransientError(EhrError):
    """The same call may succeed later. A write may or may not have been made."""

    def __init__(self, reason: str, status: int | None = None, wait_s: float = 0.0) -> None:
        super().__init__(reason, status)
        self.wait_s = wait_s
        """What the receiver asked for in `Retry-After`."""


class UnreachableError(TransientError):
    """No answer came."""


class RefusedError(EhrError):
    """Nothing will change until a person looks."""


class TooManyEntriesError(RefusedError):
    """The receiver takes only smaller transactions."""
