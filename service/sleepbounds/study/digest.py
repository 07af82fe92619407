"""A fingerprint of a study's content, by which a repeated submission is known."""

import hashlib
from datetime import UTC, datetime

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sleepbounds.study.values import Study


def _array_bytes(array: NDArray[np.number]) -> bytes:
    # The same bytes on every processor: NaN has more than one bit pattern, and intp more than one size.
    if array.dtype.kind == "f":
        return np.where(np.isnan(array), -1.0, array).astype("<f8").tobytes()
    return array.astype("<i8").tobytes()


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_array_bytes, order="deterministic")


def study_digest(study: Study) -> str:
    """Equal for studies that differ only in the order, spacing or time zone in which they were written."""
    recordings = tuple(replace(recording, start=_in_utc(recording.start)) for recording in study.recordings)
    day = None if study.start else study.day
    plain = replace(study, recordings=recordings, day=day, issued=_in_utc(study.issued))
    return hashlib.sha256(_ENCODER.encode(plain)).hexdigest()


def _in_utc(moment: datetime | None) -> datetime | None:
    return moment.astimezone(UTC) if moment and moment.tzinfo else moment
