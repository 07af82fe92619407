"""Dates that programs write where they know none."""

from datetime import date, datetime

from sleepbounds.labfiles.export import Export, When

_UNIX_EPOCH = datetime(1970, 1, 1)
# Day zero of Excel, Delphi and Unix, EDF's "not known", and the date to which MNE anonymises.
_NO_DATES = {date(1899, 12, 30), date(1899, 12, 31), date(1900, 1, 1), date(1904, 1, 1)}
_NO_DATES |= {_UNIX_EPOCH.date(), date(1985, 1, 1), date(2000, 1, 1)}
_LAST_UNSET_BIRTH = date(1900, 1, 1)
_NOON = 12


def drop_placeholder_dates(export: Export) -> None:
    """Only the dates are dropped. The times of day stay, so that `--start` can place them."""
    if isinstance(export.started, datetime) and export.started.date() in _NO_DATES:
        export.started = export.started.time()
    onsets = [span.onset.replace(tzinfo=None) for span in export.spans if isinstance(span.onset, datetime)]
    if onsets and (first := min(onsets)).date() in _NO_DATES:
        export.skipped[f"the date {first.date()}", "a placeholder, so it is not the study's date"] += 1
        # MNE writes the seconds since an unknown start as times after midnight.
        undate = _elapsed_s if first.date() == _UNIX_EPOCH.date() and first.hour < _NOON else _clock
        export.spans = [
            span._replace(onset=undate(span.onset), end=span.end and undate(span.end))
            for span in export.spans
        ]
    if export.birth_date and export.birth_date <= _LAST_UNSET_BIRTH:
        export.birth_date = None
        export.unreadable("birth date")


def _elapsed_s(when: When) -> When:
    return (when.replace(tzinfo=None) - _UNIX_EPOCH).total_seconds() if isinstance(when, datetime) else when


def _clock(when: When) -> When:
    return when.time() if isinstance(when, datetime) else when
