"""The fitted constants behind the `estimated` and `clustered` intervals."""

from typing import Annotated

from msgspec import Meta, Struct


class Constants(Struct, frozen=True, forbid_unknown_fields=True):
    """What `sleepbounds calibrate fit` prints. The ranges are checked when JSON is decoded.

    The `estimated` factors default to the paper's, and the rest to the fit in docs/calibration.md.
    """

    estimated_lower: Annotated[float, Meta(gt=0, le=1)] = 0.93
    """The `estimated` lower bound is this times the Poisson one."""
    estimated_upper: Annotated[float, Meta(ge=1, le=10)] = 1.16
    """The `estimated` upper bound is this times the Poisson one."""
    burst_rate: Annotated[float, Meta(ge=1, le=1000)] = 50.73
    """Events an hour inside a typical burst."""
    burst_hours: Annotated[float, Meta(ge=0, le=100)] = 0.305
    """The time over which being in a burst, or out of one, persists."""
    window_dispersion: Annotated[float, Meta(gt=0, le=1000)] = 4.377
    """A typical night's variance-to-mean ratio of the counts in 10-minute windows."""
    window_factor: Annotated[float, Meta(gt=0, le=100)] = 1.907
    """The dispersion of a night's whole count is this times that of its windows."""
    untimed_factor: Annotated[float, Meta(ge=1, le=100)] = 1.14
    """What the dispersion is multiplied by where only counts are known."""


SHIPPED = Constants()
