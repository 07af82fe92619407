"""An ORU^R01 as a whole: which of its parts are the study, and what its statuses ask of us."""

from enum import Enum, auto
from typing import NamedTuple

from sleepbounds.errors import MalformedError, UnsoundError, quoted
from sleepbounds.hl7.inbound.observations import Obx, ObxStatus, read_observation
from sleepbounds.hl7.parsing import UNREADABLE, Message, Segment, parse
from sleepbounds.hl7.site import Site
from sleepbounds.hl7.writing import CONCLUSION, OWN_CODES
from sleepbounds.study.terms import Term

SCORES = (Term.EPWORTH_SCORE, Term.BODY_MASS_INDEX)
TEST_MESSAGE = ("test message", "MSH-11 says that it is not of a real patient")
"""The ledger's entry for a study that was read from a test message."""

# HL7 table 0123.
_FINAL = ("F", "C", "M", "")
_PRELIMINARY = ("P", "A", "R")
_NOT_YET = ("O", "I", "S", "Y", "Z")
_CANCELLED = "X"
# HL7 table 0155. One of these in MSH-14 is no continuation pointer: the sender has shifted MSH-15 there.
_ACKNOWLEDGEMENT_TYPES = ("AL", "NE", "ER", "SU")
# The fields that say whose and what kind of study it is.
_MUST_BE_READABLE = {"MSH": (4,), "PID": (3,), "PV1": (19,), "ORC": (2, 3), "OBR": (2, 3, 4)}


class UnsupportedMessageError(MalformedError):
    """The message is not an ORU^R01."""


class Purpose(Enum):
    RESULT = auto()
    WITHDRAWAL = auto()
    FINALISATION = auto()
    """The stored preliminary result is now final, and its values are not repeated."""
    FACTS = auto()
    """Only an Epworth score or a body mass index, for a study that is stored."""
    NO_RESULT = auto()
    """There is nothing to analyse: not yet, or nothing could be measured."""


class Report(NamedTuple):
    message: Message
    requests: list[Segment]
    """The study's OBRs, which share one accession number. Other OBRs hold only patient facts."""
    observations: list[Obx]
    is_test: bool

    @property
    def request(self) -> Segment:
        return self.requests[0]

    @property
    def figures(self) -> list[Obx]:
        """The indices and counts that have a value."""
        return [each for each in self.observations if each.is_figure and each.has_value]

    @property
    def is_preliminary(self) -> bool:
        return any(request.code(25) in _PRELIMINARY + _NOT_YET for request in self.requests)

    @property
    def purpose(self) -> Purpose:
        statuses = {request.code(25) for request in self.requests}
        if statuses == {_CANCELLED}:
            return Purpose.WITHDRAWAL
        if self._only_finalises:
            return Purpose.FINALISATION
        if self.figures:
            return Purpose.RESULT
        obx_statuses = {each.status for each in self.observations if each.is_of_breathing}
        # An Epworth score, a PLMI or a remark that is deleted on its own does not withdraw the study.
        is_partial = any(each.meaning or each.segment.code(11) == "D" for each in self.observations)
        if not obx_statuses and not is_partial:
            obx_statuses = {each.status for each in self.observations}
        if obx_statuses == {ObxStatus.VOID} or (obx_statuses == {ObxStatus.NO_RESULT} and "C" in statuses):
            return Purpose.WITHDRAWAL
        if obx_statuses == {ObxStatus.NO_RESULT} or statuses <= set(_NOT_YET):
            return Purpose.NO_RESULT
        given = {each.meaning for each in self.observations if each.is_read and each.has_value}
        if not obx_statuses and given and given <= set(SCORES):
            return Purpose.FACTS
        return Purpose.RESULT

    @property
    def _only_finalises(self) -> bool:
        left_out = [each for each in self.observations if each.is_unchanged and not each.has_value]
        sent = self.figures
        if not left_out or _changes(self.observations):
            return False
        if any(each.is_of_breathing for each in left_out):
            return not any(each.is_of_breathing for each in sent)
        # A score or a remark alone says nothing of the scoring, unless the report is final too.
        return not sent and (any(each.is_figure for each in left_out) or self.request.code(25) == "F")


def _changes(observations: list[Obx]) -> bool:
    """Whether any row gives a new value or takes one back."""
    return any(
        each.is_read and not each.is_unchanged and (each.has_value or each.status is ObxStatus.VOID)
        for each in observations
    )


def read_report(data: bytes, site: Site) -> Report:
    message = parse(data)
    header = message.header
    if (header.code(9), header.code(9, 2) or "R01") != ("ORU", "R01"):
        cause = f"only ORU^R01 is read, not {quoted(header.field(9).text)}"
        raise UnsupportedMessageError(cause, header.place(9))
    is_test = is_test_message(header)
    if patients := message.all("PID")[1:]:
        raise UnsoundError("a second patient begins here; send one in a message", patients[0].place())
    _refuse_fragment(message)
    observations = _observations(message, site)
    _refuse_garbled(message, observations)
    _refuse_partial_update(observations)
    with_figures = {each.request.number for each in observations if each.is_figure}
    requests = [each for each in message.all("OBR") if each.number in with_figures] or message.all("OBR")
    if not requests:
        raise MalformedError("there is no OBR segment, so no study", header.place())
    for request in requests:
        if request.field(3).part() != requests[0].field(3).part():
            raise UnsoundError("a second study begins here; send one in a message", request.place(3))
    return Report(message, requests, observations, is_test)


def is_test_message(header: Segment) -> bool:
    """Whether the message is marked as training or debugging."""
    if header.code(11) not in ("P", "T", "D"):
        cause = f"the processing id must be P, T or D, not {quoted(header.code(11))}"
        raise MalformedError(cause, header.place(11))
    return header.code(11) != "P"


def _refuse_fragment(message: Message) -> None:
    """Part of a message could lack a count, or end in the middle of a number."""
    if message.header.code(14) not in ("", *_ACKNOWLEDGEMENT_TYPES):
        raise UnsoundError("the message continues an earlier one; send it whole", message.header.place(14))
    for segment in message.segments:
        if segment.name == "ADD" or (segment.name == "DSC" and segment.field(1).text):
            raise UnsoundError("the message is continued in another; send it whole", segment.place())


def _refuse_garbled(message: Message, observations: list[Obx]) -> None:
    """Bytes of another character set do no harm in a note, but could hide an identifier or a code."""
    fields = [(each, field) for each in message.segments for field in _MUST_BE_READABLE.get(each.name, ())]
    fields += [(each.segment, 3) for each in observations if each.meaning is None and each.is_numeric]
    for segment, field in fields:
        if UNREADABLE in segment.whole(field).text:
            cause = f"this is not {segment.charset}; name the character set in MSH-18, such as 8859/1"
            raise MalformedError(cause, segment.place(field))


def _refuse_partial_update(observations: list[Obx]) -> None:
    """A revision made of the new values alone would lose those that are not repeated."""
    left_out = [each for each in observations if each.is_read and each.is_unchanged and not each.has_value]
    if left_out and _changes(observations):
        cause = (
            f"status U leaves out the value of {', '.join(quoted(each.label) for each in left_out)}, but "
            "other rows change the result; repeat every value, or give every row the status U"
        )
        raise UnsoundError(cause, left_out[0].segment.place(11))


def _observations(message: Message, site: Site) -> list[Obx]:
    observations, request = [], None
    for segment in message.segments:
        if segment.name == "OBR":
            request, status = segment, segment.code(25)
            if status not in (*_FINAL, *_PRELIMINARY, *_NOT_YET, _CANCELLED):
                cause = f"the report's status must be one such as F, P, C or X, not {quoted(status)}"
                raise MalformedError(cause, request.place(25))
        elif segment.name == "OBX":
            if request is None:
                raise MalformedError("an OBX must follow an OBR", segment.place())
            if (segment.field(3).part(), segment.code(3, 3)) == (CONCLUSION, OWN_CODES):
                # If we accepted our own result, it would replace the lab's scoring and be sent out in a loop.
                raise UnsoundError("this is a result of sleepbounds, not a lab's", segment.place(3))
            found = read_observation(segment, request, site)
            cancelled = request.code(25) == _CANCELLED
            observations.append(found._replace(status=ObxStatus.VOID) if cancelled else found)
    return observations
