"""Names and numbers as they are compared in a search, so that case, accents and punctuation do not matter."""

import re
import unicodedata

LONGEST_WORD, MOST_WORDS = 40, 12
LONGEST_NUMBER = 200

# Unicode does not take these letters apart into a plain one and a mark.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
_APOSTROPHE = re.compile("['`\u00b4\u2018\u2019\u02bb\u02bc]")
_WORD = re.compile(r"[^\W_]+")


def folded_number(text: str) -> str:
    """Its punctuation stays, since 12-34 and 123-4 may be two people."""
    spaced = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return "".join(filter(str.isprintable, spaced))[:LONGEST_NUMBER]


def typed_words(text: str) -> list[str]:
    """Each must begin one of a name's `name_words`.

    >>> typed_words("O'Brien-Sørensen, ZOË")
    ['obrien', 'sorensen', 'zoe']
    """
    return _words(_APOSTROPHE.sub("", text))


def name_words(name: str) -> set[str]:
    """The words of a family or a given name, apart and run together.

    >>> sorted(name_words("de l'Isle"))
    ['de', 'delisle', 'isle', 'l', 'lisle']
    """
    words = typed_words(name)
    return {*words, *_words(_APOSTROPHE.sub(" ", name)), "".join(words)[:LONGEST_WORD]} - {""}


def _words(text: str) -> list[str]:
    apart = unicodedata.normalize("NFKD", text).casefold()
    plain = "".join(each for each in apart if not unicodedata.category(each).startswith("M"))
    return [word[:LONGEST_WORD] for word in _WORD.findall(plain.translate(_PLAIN_LETTERS))[:MOST_WORDS]]
