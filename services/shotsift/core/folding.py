"""The form in which names and captions are compared."""

import re
import unicodedata

# Unicode does not take these apart.
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})


def fold(text: str) -> str:
    """Ignores letter case, accents, punctuation and spacing."""
    if text.isascii():
        return " ".join(re.findall(r"[a-z0-9]+", text.lower().replace("'", "")))
    letters = unicodedata.normalize("NFKD", text.casefold()).translate(_STROKED)
    bare = re.sub(r"[\u0300-\u036f'\u2019]", "", letters)
    return " ".join(re.findall(r"[^\W_]+", bare))


def concept_name(text: str) -> str:
    """The name for a label such as "Ballot_Box"."""
    return " ".join(text.lower().replace("_", " ").split())
