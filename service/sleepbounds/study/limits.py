"""Stated limits, well above what a lab brings. Input past one is refused before it is worked on."""

MAX_BYTES = 64 * 1024 * 1024
MAX_JSON_VALUES = 3_000_000
MAX_TEXT_BYTES = 2**20
"""Of one JSON string, and of one tag or text in a lab's XML."""
MAX_LINE_CHARS = 100_000
MAX_LAB_FILE_LINES, MAX_TABLE_LINES = 250_000, 1_000_000
MAX_BLANK_LINES = 1000
"""In a row, in a JSON-lines file. The file itself may hold any number of studies."""
MEAN_CELLS_IN_LINE = 20
"""A table may have this many cells for each line that it may have."""
MAX_RESOURCES = 200_000
MAX_XML_MARKS = 1_000_000
MAX_NAMESPACE_CHARS = 200
MAX_CONCEPT_CHARS = 100_000
MAX_REFERENCE_CHARS = 100_000
MAX_RECORDING_HOURS = 24
LONGEST_EPOCH_S = 300
MAX_RECORDINGS = 31
MAX_DAYS_POOLED = 366
MAX_DAYS_TO_REPORT = 21
"""A lab may date its figures by the day of its report, which comes at most this long after the night."""
MAX_SCORERS = 16
MAX_EVENTS_IN_INDEX = 20_000
MAX_EPWORTH = 24
MIN_BODY_MASS_INDEX, MAX_BODY_MASS_INDEX = 10, 150
MAX_AGE = 120
MAX_REMARKS, MAX_REMARK_CHARS = 100, 1000
# Unix time of the years 1900 and 3000: wide enough for any study, and clear of overflow in date arithmetic.
EARLIEST_S, LATEST_S = -2_208_988_800, 32_503_680_000
