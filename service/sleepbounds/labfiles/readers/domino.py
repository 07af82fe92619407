"""SOMNOmedics Domino's text export: one file for each channel, known by its header and not by its name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

from sleepbounds.errors import IncompleteError, MalformedError, Option, UnsoundError, quoted
from sleepbounds.labfiles.details import Details
from sleepbounds.labfiles.export import Export, Listed, Span
from sleepbounds.labfiles.folder import Folder
from sleepbounds.study import EventKind, Stage, StudyType
from sleepbounds.tabular.spelling import DateOrder, date_orders, parse_moment, parse_number
from sleepbounds.tabular.text import decode, decode_lines

_HEAD_BYTES = 1024
_FIELD = re.compile(r"^\"?([A-Za-z ]+):[ \t]*(.*)", re.MULTILINE)
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)?"
_TIMES = re.compile(rf"((?:\S+ )?{_CLOCK})(?: ?- ?((?:\S+ )?{_CLOCK}))?")
_STAGES, _FLOW = "schlafprofil\\profil", "flow"
# Lists of events that are read, by the start of their Signal ID: breathing, desaturations and arousals.
_EVENT_LISTS = (_FLOW, "spo2", "korrelationma")
_ARTIFACT_EPOCHS = {"a", "artefact", "artifact", "artefakt", "movement", "bewegung"}
_SAME_NIGHT = timedelta(minutes=10)
# A place is this number times the file's position, plus a line.
_LINES_IN_FILE = 10**9


class Channel(NamedTuple):
    name: str
    fields: dict[str, str]

    @property
    def signal(self) -> str:
        return self.fields["signal id"].lower()

    @property
    def lists_events(self) -> bool:
        return self.fields.get("signal type", "impuls").lower().startswith("impuls")

    @property
    def is_scoring(self) -> bool:
        return self.signal == _STAGES or (self.lists_events and self.signal.startswith(_EVENT_LISTS))

    def start(self, order: DateOrder) -> datetime | None:
        return _start_time(self.fields.get("start time", ""), order)

    def shares_night(self, other: "Channel") -> bool:
        starts = [(self.start(order), other.start(order)) for order in DateOrder]
        is_near = any(ours and theirs and abs(ours - theirs) <= _SAME_NIGHT for ours, theirs in starts)
        return is_near or self.fields.get("start time") == other.fields.get("start time")


@lru_cache(maxsize=4096)
def _start_time(text: str, order: DateOrder) -> datetime | None:
    with suppress(ValueError):
        if isinstance(start := parse_moment(text, order), datetime):
            return start.replace(tzinfo=None)
    return None


def channel_of(name: str, head: bytes) -> Channel | None:
    """None if these are not the first bytes of a Domino file."""
    if b"signal id:" not in head[:_HEAD_BYTES].replace(b"\0", b"").lower():
        return None
    with suppress(MalformedError):
        text = decode(head[:_HEAD_BYTES]).replace("\r", "\n")
        fields = {key.lower(): value.rstrip('"; \t') for key, value in _FIELD.findall(text)}
        return Channel(name, fields) if "signal id" in fields else None
    return None


def channels_in(folder: Folder, names: Iterable[str]) -> list[Channel]:
    texts = (name for name in names if name.lower().endswith(".txt"))
    return [each for name in texts if (each := channel_of(name, folder.head(name, _HEAD_BYTES) or b""))]


class _Calendar:
    """Channels by the day they began, so that a large folder takes linear time."""

    def __init__(self, channels: Iterable[Channel] = ()) -> None:
        self._by_day: dict[object, list[Channel]] = defaultdict(list)
        for channel in channels:
            self.add(channel)

    def add(self, channel: Channel) -> None:
        for day in self._days(channel, (0,)):
            self._by_day[day].append(channel)

    def night_of(self, channel: Channel) -> Iterator[Channel]:
        near = (each for day in self._days(channel, (-1, 0, 1)) for each in self._by_day[day])
        return filter(channel.shares_night, near)

    @staticmethod
    def _days(channel: Channel, steps: tuple[int, ...]) -> list[object]:
        starts = filter(None, map(channel.start, DateOrder))
        days: list[object] = [start.toordinal() + step for start in starts for step in steps]
        return days or [channel.fields.get("start time")]


def nights_of(channels: list[Channel]) -> list[list[str]]:
    """The names of each night's files. The first of each is the one to open."""
    firsts, nights = _Calendar(), defaultdict(list)
    for channel in sorted(channels, key=lambda channel: not channel.is_scoring):
        first = next(firsts.night_of(channel), channel)
        if first is channel:
            firsts.add(channel)
        nights[first.name].append(channel.name)
    return list(nights.values())


def companions_of(channels: list[Channel]) -> dict[str, frozenset[str]]:
    """For each file that can stand for its night, all that `read_domino` would take with it."""
    calendar = _Calendar(channels)
    scorings = (each for each in channels if each.is_scoring)
    return {given.name: frozenset(each.name for each in calendar.night_of(given)) for given in scorings}


def read_domino(given: Channel, content: bytes, details: Details, folder: Folder) -> Export:
    beside = channels_in(folder, (name for name in folder.names() if name != given.name))
    night = sorted([given, *filter(given.shares_night, beside)], key=lambda each: (each.signal, each.name))
    read: dict[str, tuple[Channel, list[str]]] = {}
    for channel in (each for each in night if each.is_scoring):
        lines = decode_lines(content if channel is given else folder.read(channel.name) or b"").splitlines()
        first, first_lines = read.setdefault(channel.signal, (channel, lines))
        if first_lines != lines:
            both = f"{quoted(first.name, 200)} and {quoted(channel.name, 200)}"
            raise UnsoundError(f"{both} hold the same channel of one night; give each scoring its own folder")
    _require_pair(list(read), details)
    names = [channel.name for channel, _ in read.values()]

    def locate(place: int) -> str:
        return f"{names[place // _LINES_IN_FILE]}, line {place % _LINES_IN_FILE}" if place >= 0 else ""

    export = Export(locate)
    rows = (line[:24] for _, lines in read.values() for line in lines if line[:1].isdigit())
    shown = date_orders(row.partition(" ")[0] + " 0:00" for row in rows)
    order = details.date_order or (shown.pop() if len(shown) == 1 else DateOrder.DAY_FIRST)
    for number, (channel, lines) in enumerate(read.values()):
        for span in _spans(channel, lines, number * _LINES_IN_FILE, order, export):
            export.add(span)
        if channel.signal.startswith(_FLOW):
            export.scored.add(EventKind.APNEA)  # the list is the lab's statement, even when it is empty
    for channel in night:
        if channel.lists_events and not channel.is_scoring:
            export.skipped[f"channel {channel.fields['signal id']}", "not read"] += 1
    export.started = _start(night, export)
    day = f"{export.started:%Y-%m-%d}" if isinstance(export.started, datetime) else ""
    export.study_id = "-".join(filter(None, [folder.name or "domino", day]))
    return export


def _require_pair(signals: list[str], details: Details) -> None:
    missing = []
    if not details.scored and not any(signal.startswith(_FLOW) for signal in signals):
        missing.append("Flow Events")
    if _STAGES not in signals and details.study_type is not StudyType.HOME_TEST:
        missing.append("Sleep profile")
    if missing:
        cause = (
            f"no Domino file of {' or '.join(missing)} with the same Start Time is beside it. Export both "
            "into one folder; a home test needs no profile, but "
        )
        raise IncompleteError((cause, Option("study-type", "home-test")))


def _spans(
    channel: Channel, lines: list[str], place: int, order: DateOrder, export: Export
) -> Iterator[Span]:
    for number, line in enumerate(lines, place + 1):
        cells = [cell.strip('" ') for cell in re.split("[;\t]", line)]
        if not any(cells) or _FIELD.match(line):
            continue
        try:
            yield _span(channel, cells, number, order, export)
        except (ValueError, IndexError):
            cause = f"{quoted(line, 100)} is cut short, or is no row of a Domino export"
            raise MalformedError(cause, export.locate(number)) from None


def _span(channel: Channel, cells: list[str], place: int, order: DateOrder, export: Export) -> Span:
    times = _TIMES.fullmatch(cells[0])
    is_stage = channel.signal == _STAGES
    label = cells[1 if is_stage else 2]
    if not (times and label and (is_stage or times[2])):
        raise ValueError(cells[0])
    onset = _moment(times[1], order)
    if is_stage:
        label = Stage.UNSCORED if label.lower() in _ARTIFACT_EPOCHS else label
        epoch_s = parse_number(channel.fields.get("rate", "30").removesuffix("s").strip())
        return Span(label, onset, epoch_s, place, listed=Listed.STAGES)
    end = _moment(times[2], order)
    if isinstance(onset, datetime) and isinstance(end, time):
        end = datetime.combine(onset.date() + timedelta(days=end.hour < onset.hour - 1), end)
    is_fall = channel.signal.startswith("spo2") and channel.fields.get("unit") == "%"
    fall = parse_number(cells[1]) if is_fall else None
    listed = Listed.BREATHING if channel.signal.startswith(_FLOW) else None
    return Span(label, onset, None, place, end=end, desaturation=fall, listed=listed)


def _moment(text: str, order: DateOrder) -> datetime | time:
    if not isinstance(moment := parse_moment(text, order), datetime | time):
        raise ValueError(text)
    return moment


def _start(night: list[Channel], export: Export) -> datetime | time | None:
    """The header's date may be month first while the rows are day first, so dated rows settle it."""
    starts = {start for order in DateOrder if (start := night[0].start(order))}
    onsets = [span.onset for span in export.spans if isinstance(span.onset, datetime)]
    if onsets:
        first = min(onsets)
        return min([first, *(start for start in starts if abs(first - start) < timedelta(days=1))])
    return starts.pop() if len(starts) == 1 else next((start.time() for start in starts), None)
