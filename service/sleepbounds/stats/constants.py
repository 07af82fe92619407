"""The fitted constants behind the `estimated` and `clustered` intervals."""

from typing import Annotated

from msgspec import Meta, Struct


class Constants(Struct, frozen=True, forbid_unknown_fields=True):
    """What `sleepbounds calibrate fit` prints. The ranges are checked when JSON is decoded."""

    estimated_lower: Annotated[float, Meta(gt=0, le=1)] = 0.93
    """The `estimated` lower bound is this times the Poisson one."""
    estimated_upper: Annotated[float, Meta(ge=1, le=10)] = 1.16
    """The `estimated` upper bound is this times the Poisson one."""
    dispersion: Annotated[float, Meta(ge=1, le=100)] = 4.0
    """The variance-to-mean ratio of a count at 20 events an hour."""


SHIPPED = Constants()
