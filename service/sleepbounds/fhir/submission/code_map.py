"""What a CodeableConcept means: by our own code, else by the site's ConceptMap, else by a standard code."""

from typing import Literal, TypeVar

from sleepbounds.errors import ForOperator, InputError, SettingsError, TooLargeError, UnsoundError, quoted
from sleepbounds.fhir.decoding import decode
from sleepbounds.fhir.structs import Concept, Element
from sleepbounds.study import (
    Condition,
    EventKind,
    HypopneaRule,
    Index,
    LabFigure,
    NeverCounted,
    Position,
    Stage,
    StudyType,
)
from sleepbounds.study.limits import MAX_CONCEPT_CHARS
from sleepbounds.study.terms import OWN_SYSTEM, SYNONYMS, Term

_READ = (Term, EventKind, NeverCounted, Index, LabFigure, Stage, Position, StudyType, HypopneaRule, Condition)
MEANINGS: dict[str, str] = {member.value: member for vocabulary in _READ for member in vocabulary}
"""Each of our codes that a submission may hold, as the member of its enum."""

HOW_TO_MAP = ForOperator(
    "map it in the ConceptMap that SLEEPBOUNDS_CONCEPT_MAP names", "ask your administrator to map it"
)

_OWN = {(OWN_SYSTEM, code): meaning for code, meaning in MEANINGS.items()}
_Meaning = TypeVar("_Meaning")
_CACHE_LIMIT = 1000
_NOT_A_MATCH = ("unmatched", "disjoint")


class _MapTarget(Element):
    code: str | None = None
    equivalence: str = "equivalent"
    depends_on: list[object] = []


class _Mapping(Element):
    code: str
    target: list[_MapTarget] = []


class _MapGroup(Element):
    element: list[_Mapping]
    source: str = ""
    target: str = OWN_SYSTEM


class _ConceptMap(Element):
    resource_type: Literal["ConceptMap"]
    group: list[_MapGroup]


class CodeMap:
    def __init__(self, concept_map: bytes | None = None) -> None:
        """A group with no `source` maps codes that have no system, and concepts that have only text."""
        try:
            self._site = {} if concept_map is None else _read_concept_map(concept_map)
        except InputError as error:
            raise SettingsError(error.cause, error.place) from None
        self._known: dict[bytes, str] = {}
        self.event_details: dict[bytes, tuple[float, int, float | None]] = {}
        """Caches the fall, arousal and nadir in an event's components. A site has a few hundred forms."""

    def meaning_of_json(self, code: bytes, place: str) -> str | None:
        if code in self._known:
            return self._known[code]
        meaning = self.meaning(decode(code, Concept, f"{place}.code"), place)
        if meaning:
            remember(self._known, code, meaning)
        return meaning

    def codes_for(self, *meanings: str) -> list[tuple[str, str]]:
        """The standard and the site's codes, each with its system, by which to search for these."""
        known = SYNONYMS | self._site
        return [key for key, meaning in known.items() if meaning in meanings and key[0]]

    def meaning_of_value(self, value: Concept, place: str) -> str | None:
        """A value may also be our own code as plain text, since its element says what kind it is."""
        return self.meaning(value, place) or (None if value.coding else MEANINGS.get(value.text))

    def meaning(self, concept: Concept, place: str) -> str | None:
        keys = [(coding.system, coding.code) for coding in concept.coding] or [("", concept.text)]
        for table in (_OWN, self._site, SYNONYMS):
            meanings = {table[key] for key in keys if key in table}
            if len(meanings) > 1:
                meanings.discard(NeverCounted.IGNORED)
            if len(meanings) > 1:
                raise UnsoundError(f"its codings disagree: {' and '.join(sorted(meanings))}", place)
            if meanings:
                return meanings.pop()
        return None


def remember(memory: dict[bytes, _Meaning], text: bytes, meaning: _Meaning) -> None:
    """Cache a meaning across Bundles, since senders repeat themselves. The limits bound the memory."""
    if len(text) < _CACHE_LIMIT and len(memory) < _CACHE_LIMIT:
        memory[text] = meaning


def describe(concept: Concept) -> str:
    """A short name for the concept, as an error message or the ledger shows it."""
    codes = sorted(f"{coding.system}|{coding.code}" for coding in concept.coding if coding.code)
    return (codes[0] if codes else words_of(concept).strip())[:200] or "no code"


def words_of(concept: Concept) -> str:
    words = " ".join([concept.text, *(f"{coding.code} {coding.display}" for coding in concept.coding)])
    if len(words) > MAX_CONCEPT_CHARS:
        raise TooLargeError(f"the words of a code are over the limit of {MAX_CONCEPT_CHARS:,} characters")
    return words


def _read_concept_map(data: bytes) -> dict[tuple[str, str], str]:
    table: dict[tuple[str, str], str] = {}
    for g, group in enumerate(decode(data, _ConceptMap, "ConceptMap").group):
        for e, element in enumerate(group.element):
            place = f"ConceptMap.group[{g}].element[{e}]"
            for target in element.target:
                if target.equivalence in _NOT_A_MATCH:
                    continue
                if target.depends_on:
                    raise SettingsError("a mapping with `dependsOn` cannot be followed", place)
                key = (group.target, target.code or "")
                meaning = _OWN.get(key) or SYNONYMS.get(key)
                if meaning is None:
                    raise SettingsError(f"the target {quoted(key[1])} is not a code of {OWN_SYSTEM}", place)
                if table.setdefault((group.source, element.code), meaning) != meaning:
                    raise SettingsError(f"{quoted(element.code)} is mapped to two different codes", place)
    return table
