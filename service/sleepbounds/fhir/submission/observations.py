"""Sending each Observation of a submission to its place in the draft."""

from collections import defaultdict
from contextlib import suppress

from msgspec import Raw
from msgspec.structs import asdict, replace

from sleepbounds.errors import InputError, MalformedError, UnsoundError
from sleepbounds.fhir import times
from sleepbounds.fhir.decoding import decode, entry_path
from sleepbounds.fhir.structs import ABSENT, Concept, Observation, Reference
from sleepbounds.fhir.submission import values
from sleepbounds.fhir.submission.code_map import CodeMap, describe
from sleepbounds.fhir.submission.figures import FigureReader
from sleepbounds.fhir.submission.hypnodensity import read_hypnodensity
from sleepbounds.fhir.submission.lab_figures import LAB_TERMS, read_lab_term
from sleepbounds.fhir.submission.marks import Entries, MarkReader, first_of, is_duration, is_percentage
from sleepbounds.fhir.submission.references import Resolver
from sleepbounds.fhir.submission.study_observation import read_studies
from sleepbounds.fhir.submission.unknown_codes import LONGEST_EVENT_S, UnknownCodes
from sleepbounds.study import (
    Draft,
    EventKind,
    Index,
    Link,
    NeverCounted,
    Position,
    Score,
    Stage,
    StudyType,
)
from sleepbounds.study.assembly.belonging import Sourced, of_other_devices
from sleepbounds.study.terms import (
    BREATHING_TOTAL,
    COUNT_CODES,
    HYPOPNEA_TOTAL,
    POLYSOMNOGRAPHY_PANEL,
    POLYSOMNOGRAPHY_REPORT,
    StandardCode,
    Term,
)
from sleepbounds.study.units import Dimension

VOID_STATUSES = ("entered-in-error", "cancelled")
_NOT_FINAL = ("registered", "preliminary")
_READ = {
    *EventKind,
    *Index,
    Term.STUDY,
    Term.RESIDUAL_AHI,
    Term.SLEEP_STAGE,
    Term.HYPNODENSITY,
    Term.BODY_POSITION,
    Term.TOTAL_SLEEP_TIME,
    Term.EPWORTH_SCORE,
    Term.BODY_MASS_INDEX,
}


class ObservationReader:
    def __init__(self, draft: Draft, codes: CodeMap, links: Resolver) -> None:
        self._draft, self._codes, self._links = draft, codes, links
        self._marks = MarkReader(draft, codes)
        self._studies: list[tuple[Observation, int, str | None]] = []
        self._void_study: str | None = None
        self._unknown = UnknownCodes(draft)
        self._known: list[tuple[str, Concept, Entries]] = []
        self._figures = FigureReader(draft)
        self._untimed_artifact = False
        self.subjects: dict[Link, int] = {}
        """Each distinct subject, with the first entry that names it."""

    def read(self, entries: Entries) -> None:
        """Entries that differ only in time and value form a group, whose codes are read once."""
        groups: defaultdict[object, Entries] = defaultdict(dict)
        usual = first_of(entries)[1] if entries else None
        usual_subject, usual_device = (usual.subject, usual.device) if usual else (ABSENT, ABSENT)
        last_code: Raw | None = None
        for at, one in entries.items():
            if one.modifier_extension or one.data_absent_reason or one.value_boolean is False:
                groups[at][at] = one
            elif (
                one.subject == usual_subject
                and one.device == usual_device
                and one.status == "final"
                and not one.performer
            ):
                # The usual case. Most entries repeat the previous code, which saves building a key.
                if one.code != last_code:
                    last_code, usual_group = one.code, groups[bytes(one.code)]
                usual_group[at] = one
            else:
                by = bytes(one.performer), bytes(one.device)
                groups[bytes(one.code), bytes(one.subject), by, one.status][at] = one
        for group in groups.values():
            self._read_group(group)
        foreign = of_other_devices([self._sourced(m, group) for m, _, group in self._known], self._draft)
        for number, known in enumerate(self._known):
            if number not in foreign:
                self._read_known(*known)
        if self._void_study and not self._studies:
            # If we only skipped it, its events would be filed as a second study with no accession number.
            raise UnsoundError(
                "the study itself is cancelled or in error; withdraw its result", self._void_study
            )
        self._marks.finish()
        read_studies(self._studies, self._draft, self._codes, self._links)
        self._unknown.refuse_those_that_may_count(self._marks.unknown_stages)
        self._figures.refuse_missing_values()
        if self._untimed_artifact and any(
            r.study_type is StudyType.HOME_TEST for r in self._draft.recordings
        ):
            self._draft.cautions.add("some artifact has no times, so it is still in the monitoring time")

    def _sourced(self, meaning: str, entries: Entries) -> Sourced:
        at, first = first_of(entries)
        device = decode(bytes(first.device), Reference, f"{entry_path(at)}.device") if first.device else None
        return Sourced(
            meaning, self._links.name(device) if device else None, len(entries), bool(first.performer)
        )

    def _read_group(self, entries: Entries) -> None:
        at, first = first_of(entries)
        place, draft = entry_path(at), self._draft
        code = decode(bytes(first.code), Concept, f"{place}.code")
        if not (code.coding or code.text):
            raise MalformedError("not valid FHIR: the code is empty", f"{place}.code")
        if first.status in VOID_STATUSES:
            meaning = self._codes.meaning(code, place)
            self._void_study = place if meaning is Term.STUDY else self._void_study
            return draft.skip(meaning or describe(code), first.status, len(entries))
        if first.subject:
            subject = self._links.link(decode(bytes(first.subject), Reference, f"{place}.subject"))
            if subject:
                self.subjects.setdefault(subject, at)
        meaning = self._codes.meaning(code, f"{place}.code")
        if meaning is NeverCounted.ARTIFACT:
            self._read_artifacts(entries)
        if first.component and _has_code(code, POLYSOMNOGRAPHY_PANEL, POLYSOMNOGRAPHY_REPORT):
            self._read_panels(entries)
        if isinstance(meaning, NeverCounted):
            name = describe(code) if meaning is NeverCounted.IGNORED else meaning
            return draft.skip(name, "never counted", len(entries))
        if meaning and meaning in LAB_TERMS:
            return self._read_lab_terms(meaning, entries)
        if meaning is None or meaning not in _READ:
            return self._unknown.skip(code, entries)
        values.refuse_modifier(first.modifier_extension, place)
        if meaning is not Term.STUDY and (first.data_absent_reason or first.value_boolean is False):
            if first.data_absent_reason:
                return self._figures.skip_empty(meaning, at)
            return draft.skip(meaning, "its value is false")
        return self._known.append((meaning, code, entries))

    def _read_lab_terms(self, meaning: str, entries: Entries) -> None:
        for at, one in entries.items():
            values.refuse_modifier(one.modifier_extension, entry_path(at))
            if one.data_absent_reason:
                self._draft.skip(meaning, "it has no value")
            else:
                self._draft.preliminary |= one.status in _NOT_FINAL
                read_lab_term(meaning, one, one, entry_path(at), self._draft)

    def _read_artifacts(self, entries: Entries) -> None:
        for at, one in entries.items():
            start_s = end_s = None
            with suppress(InputError):
                start_s, end_s = times.span(one, entry_path(at))
            if one.value_boolean is False or one.data_absent_reason:
                continue
            if start_s is None or end_s is None or not _fills(one, end_s - start_s):
                self._untimed_artifact = True
            else:
                self._draft.artifacts.append((start_s, end_s))

    def _read_panels(self, entries: Entries) -> None:
        """A panel may hold its figures as components. Each is read as an Observation of its own."""
        for at, panel in entries.items():
            values.refuse_modifier(panel.modifier_extension, entry_path(at))
            for meaning, component, _ in values.components(
                bytes(panel.component), self._codes, entry_path(at), keep_empty=True
            ):
                if meaning is not Term.STUDY:
                    self._read_group({at: replace(panel, component=ABSENT, **asdict(component))})

    def _read_known(self, meaning: str, code: Concept, entries: Entries) -> None:
        at, first = first_of(entries)
        draft, scorer = self._draft, self._scorer(at, first)
        if meaning is Term.EPWORTH_SCORE:
            draft.epworth += self._scores(meaning, Dimension.COUNT, entries)
            return
        if meaning is Term.BODY_MASS_INDEX:
            draft.body_mass_index += self._scores(meaning, Dimension.BODY_MASS, entries)
            return
        draft.preliminary |= first.status in _NOT_FINAL
        if isinstance(meaning, EventKind):
            self._read_events(meaning, code, entries, scorer)
        elif isinstance(meaning, Index):
            is_total = _has_code(code, BREATHING_TOTAL)
            dimension = Dimension.COUNT if is_total else Dimension.RATE
            self._figures.add(meaning, dimension, entries, scorer, is_total=is_total)
        elif meaning is Term.RESIDUAL_AHI:
            self._figures.add(Index.AHI, Dimension.RATE, entries, scorer, on_therapy=True)
        elif meaning is Term.TOTAL_SLEEP_TIME:
            self._figures.add(Term.TOTAL_SLEEP_TIME, Dimension.TIME, entries, scorer)
        elif meaning is Term.HYPNODENSITY:
            # As with any other entry, one that is sent twice counts once.
            distinct = {(bytes(o.component), times.span(o, entry_path(at))): at for at, o in entries.items()}
            draft.hypnodensities += [
                read_hypnodensity(entries[at], at, self._codes) for at in distinct.values()
            ]
        elif meaning is Term.STUDY:
            self._studies += [(one, at, scorer) for at, one in entries.items()]
        else:
            self._marks.add_runs(Stage if meaning is Term.SLEEP_STAGE else Position, entries, scorer)

    def _read_events(self, kind: EventKind, code: Concept, entries: Entries, scorer: str | None) -> None:
        counts = {at: one for at, one in _with_value(entries).items() if _is_count(kind, one, at)}
        if all((coding.system, coding.code) in COUNT_CODES for coding in code.coding) and code.coding:
            counts = entries
        if counts:
            is_total = _has_code(code, HYPOPNEA_TOTAL)
            self._figures.add(kind, Dimension.COUNT, counts, scorer, is_total=is_total)
            entries = {at: one for at, one in entries.items() if at not in counts}
        self._marks.add_events(kind, entries, scorer)

    def _scores(self, meaning: str, dimension: Dimension, entries: Entries) -> list[Score]:
        scores = []
        for at, one in entries.items():
            if not values.has_value(one):
                self._draft.skip(meaning, "it has no value")
                continue
            with values.optional(meaning, self._draft):
                components = values.components(bytes(one.component), self._codes, entry_path(at))
                later = any(each.value_boolean for of, each, _ in components if of is Term.ADDED_LATER)
                scores.append(read_score(one, dimension, at)._replace(added_later=later))
        return scores

    def _scorer(self, entry: int, observation: Observation) -> str | None:
        if not observation.performer:
            return None
        performers = decode(bytes(observation.performer), list[Reference], f"{entry_path(entry)}.performer")
        return ", ".join(sorted(filter(None, map(self._links.name, performers)))) or None


def read_score(observation: Observation, dimension: Dimension, entry: int) -> Score:
    place = entry_path(entry)
    day, moment = times.effective(observation, place)
    return Score(
        values.number(observation, dimension, place), entry, day, moment.timestamp() if moment else 0
    )


def _has_code(concept: Concept, *codes: StandardCode) -> bool:
    return any((one.system, one.code) == (each.system, each.code) for one in concept.coding for each in codes)


def _fills(artifact: Observation, length_s: float) -> bool:
    """Whether the whole period is artifact. It may instead be the night, with a total as its value."""
    if artifact.value_quantity is None:
        return artifact.value_integer in (None, 1)
    with suppress(InputError):
        return abs(values.number(artifact, Dimension.TIME, "") - length_s) <= 60
    return False


def _is_count(kind: EventKind, observation: Observation, entry: int) -> bool:
    """Whether the value is a count of events. A single event's value may be its length, its depth or 1."""
    quantity = observation.value_quantity
    if (kind is EventKind.DESATURATION and is_percentage(observation)) or is_duration(observation):
        return False
    start_s, end_s = times.span(observation, entry_path(entry))
    is_brief = start_s is not None and end_s is not None and end_s - start_s < LONGEST_EVENT_S
    return not (is_brief and (quantity.value if quantity else observation.value_integer) == 1)


def _with_value(entries: Entries) -> Entries:
    return {
        at: one
        for at, one in entries.items()
        if one.value_integer is not None or one.value_quantity or one.value_string
    }
