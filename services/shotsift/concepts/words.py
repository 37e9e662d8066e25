"""The forms that one word takes."""

import re
import unicodedata

_PLURAL_ENDINGS = (
    (re.compile(r"(?<!s)s$"), ""),
    (re.compile(r"(s|x|z|ch|sh|o)es$"), r"\1"),
    (re.compile(r"ies$"), "y"),
    (re.compile(r"ves$"), "f"),
    (re.compile(r"ves$"), "fe"),
    (re.compile(r"men$"), "man"),
)


def fold(text: str) -> str:
    """Ignores letter case, accents, punctuation and spacing."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    bare = re.sub(r"[\u0300-\u036f'\u2019]", "", letters)
    return " ".join(re.findall(r"[^\W_]+", bare))


def singulars(folded: str) -> list[str]:
    """What the text would be if it were a plural, likeliest first."""
    head, of, rest = folded.partition(" of ")
    return [
        pattern.sub(ending, head) + of + rest
        for pattern, ending in _PLURAL_ENDINGS
        if pattern.search(head)
    ]
