"""The form in which names and captions are compared."""

import re
import unicodedata

_ACCENTS = re.compile(r"[\u0300-\u036f\u05b0-\u05bd\u05c1\u05c2\u064b-\u0652]")
_WORD = re.compile(r"[^\W_]+")
# Unicode does not take these apart.
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})


def without_accents(text: str) -> str:
    """Lowers the text's case, and drops accents and the vowel points of Hebrew and Arabic."""
    if text.isascii():
        return text.lower()
    parts = unicodedata.normalize("NFKD", text.casefold()).translate(_STROKED)
    return unicodedata.normalize("NFC", _ACCENTS.sub("", parts))


def fold(text: str) -> str:
    """Returns the text in lower case, without accents or punctuation, and with single spaces."""
    if text.isascii() and text.replace(" ", "").isalnum():  # As nearly every concept's name is.
        return " ".join(text.lower().split())
    return " ".join(_WORD.findall(without_accents(text).replace("'", "").replace("\u2019", "")))


def concept_name(text: str) -> str:
    """Turns a label such as "Ballot_Box" into the name "ballot box"."""
    return " ".join(text.lower().replace("_", " ").split())
