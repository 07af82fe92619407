"""The details of a study as the fields of a form, and errors in the words of those fields."""

from collections.abc import Iterator
from typing import Any

from werkzeug.datastructures import MultiDict

from sleepbounds.errors import ForOperator, InputError, Option, Phrase
from sleepbounds.labfiles import Details
from sleepbounds.labfiles.detail_table import DETAILS, Detail
from sleepbounds.report.document import HYPOPNEA_RULES, STUDY_TYPES
from sleepbounds.store.engine.database import is_storable
from sleepbounds.store.uploads import Entries
from sleepbounds.study import EventKind
from sleepbounds.web.pages.forms import Form

LONGEST_ENTRY = 300

FIELDS = dict(DETAILS)
FIELDS["patient"] = FIELDS["patient"]._replace(hint="The record number")
FIELDS["study-id"] = FIELDS["study-id"]._replace(hint="")
FIELDS["birth-date"] = FIELDS["birth-date"]._replace(hint="")
FIELDS["scored"] = FIELDS["scored"]._replace(
    choices=(
        EventKind.APNEA,
        EventKind.HYPOPNEA,
        EventKind.RERA,
        EventKind.DESATURATION,
        EventKind.LEG_MOVEMENT,
    )
)
_WORDS = {str(value): words for value, words in (STUDY_TYPES | HYPOPNEA_RULES).items()} | {"rera": "RERA"}


def choice_words(value: str) -> str:
    words = _WORDS.get(value, value.replace("-", " "))
    return words[:1].upper() + words[1:]


def options_of(detail: Detail) -> list[tuple[str, str]]:
    return [("", "As in the file"), *((each, choice_words(each)) for each in detail.choices)]


FIELD_NAMES = {"FIELDS": FIELDS, "choice_words": choice_words, "options_of": options_of}


def entries_in(posted: MultiDict[str, str], earlier: Entries | None = None) -> Entries:
    """A field that was posted takes the place of its earlier entry, and an empty one clears it."""
    entries = dict(earlier or {})
    for name in FIELDS.keys() & posted.keys():
        typed = dict.fromkeys(text.strip()[: LONGEST_ENTRY + 1] for text in posted.getlist(name))
        entries[name] = list(filter(None, typed))[: len(FIELDS[name].choices) or 1]
    return {name: entries[name] for name in FIELDS if entries.get(name)}


def details_in(form: Form) -> Details:
    """What cannot be read is left out, and is one of the form's problems."""
    values: dict[str, Any] = {}
    for name, detail in FIELDS.items():
        try:
            if texts := list(filter(str.strip, form.values.getlist(name))):
                if any(len(text) > LONGEST_ENTRY or not is_storable(text) for text in texts):
                    raise ValueError(f"write plain text of up to {LONGEST_ENTRY} characters")
                Details(**(read := {detail.field: detail.read(texts)}))
                values |= read
        except InputError as error:
            form.refuse(name, f"{in_words(error)}.")
        except ValueError as error:
            form.refuse(name, "Choose from the list." if detail.choices else f"{error}.")
    # With no details at all, a Bundle or a message is saved just as it came.
    return Details(**values, must_agree=bool(values))


def in_words(error: InputError) -> str:
    """The error with the form's labels in place of options, and with no advice on settings."""
    cause = "".join(each if isinstance(each, str) else _label(each) for each in _for_a_user(error.phrase))
    # A lab's file is stored as a Bundle, which its user never sees.
    place = (error.place or "").removesuffix("Bundle").removesuffix(", ")
    return f"{place}: {cause}" if place else cause[:1].upper() + cause[1:]


def fields_named(error: InputError) -> list[str]:
    return [each.name for each in _for_a_user(error.phrase) if isinstance(each, Option)]


def _for_a_user(phrase: Phrase) -> Iterator[str | Option]:
    for part in phrase:
        if not isinstance(part, ForOperator):
            yield part
        else:
            yield from [part.otherwise] if isinstance(part.otherwise, str) else part.otherwise


def _label(option: Option) -> str:
    field = FIELDS[option.name]
    return f"“{field.label}”" + (
        f" as “{choice_words(option.value)}”" if option.value in field.choices else ""
    )
