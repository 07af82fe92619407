"""Stated limits, well above what a lab brings. Input past one is refused before it is worked on."""

MAX_BYTES = 64 * 1024 * 1024
MAX_RECORDING_HOURS = 24
MAX_RECORDINGS = 31
MAX_DAYS_POOLED = 366
MAX_SCORERS = 16
MAX_EVENTS_IN_INDEX = 20_000
MAX_EPWORTH = 24
MAX_BODY_MASS_INDEX = 300
