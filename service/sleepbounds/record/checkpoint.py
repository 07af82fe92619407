"""A checkpoint: the end of the chain at some moment, as one line to be kept outside the database.

A record's link lies inside its body, so following the links would show other patients' data. A checkpoint
therefore also has a trail: a running hash of all the digests, which can be followed with the digests alone.
"""

import re
from typing import NamedTuple

from sleepbounds.errors import MalformedError, quoted
from sleepbounds.record.entries import digest_of

PREFIX = "sleepbounds-checkpoint-"
NO_TRAIL = "0" * 64

_END = "([0-9]{1,18}):([0-9a-f]{64})"
_CHECKPOINT = re.compile(rf"{PREFIX}(?:1:{_END}|2:{_END}:([0-9a-f]{{64}}))")


class Checkpoint(NamedTuple):
    number: int
    digest: str
    trail: str = ""
    """Empty in a checkpoint of release 0.1.0."""

    def __str__(self) -> str:
        return f"{PREFIX}2:{self.number}:{self.digest}:{self.trail}"


def extended(trail: str, digest: str) -> str:
    """The trail after one more record."""
    return digest_of(f"{trail}{digest}".encode())


def parse_checkpoints(text: str) -> list[Checkpoint]:
    """Every checkpoint in a text, such as a log of them. A damaged one is refused, never passed over."""
    found = [list(filter(None, groups)) for groups in _CHECKPOINT.findall(text)]
    if not found or len(found) != text.count(PREFIX):
        raise MalformedError(
            f"{quoted(text)} is not what `sleepbounds audit checkpoint` prints", "checkpoint"
        )
    return [Checkpoint(int(number), *digests) for number, *digests in found]
