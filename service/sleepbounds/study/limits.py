"""Stated limits, well above what a lab brings. Input past one is refused before it is worked on."""

MAX_BYTES = 64 * 1024 * 1024
MAX_JSON_VALUES = 3_000_000
MAX_RESOURCES = 200_000
MAX_XML_MARKS = 1_000_000
MAX_NAMESPACE_CHARS = 200
MAX_CONCEPT_CHARS = 100_000
MAX_REFERENCE_CHARS = 100_000
MAX_RECORDING_HOURS = 24
MAX_RECORDINGS = 31
MAX_DAYS_POOLED = 366
MAX_SCORERS = 16
MAX_EVENTS_IN_INDEX = 20_000
MAX_EPWORTH = 24
MAX_BODY_MASS_INDEX = 300
# Unix time of the years 1900 and 3000: wide enough for any study, and clear of overflow in date arithmetic.
EARLIEST_S, LATEST_S = -2_208_988_800, 32_503_680_000
