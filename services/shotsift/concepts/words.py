"""Inflects English words by the regular rules."""

import re

from shotsift.core.folding import fold

_PLURAL_ENDINGS = (
    (re.compile(r"(?<!s)s$"), ""),
    (re.compile(r"(s|x|z|ch|sh|o)es$"), r"\1"),
    (re.compile(r"ies$"), "y"),
    (re.compile(r"ves$"), "f"),
    (re.compile(r"ves$"), "fe"),
    (re.compile(r"men$"), "man"),
)
_ARTICLES = re.compile(r"\b(?:an?|the|his|her|their) (?=.)")


def singulars(folded: str) -> list[str]:
    """Returns the singulars that the text could be the plural of, likeliest first."""
    head, of, rest = folded.partition(" of ")
    return [
        pattern.sub(ending, head) + of + rest
        for pattern, ending in _PLURAL_ENDINGS
        if pattern.search(head)
    ]


def bare(text: str) -> str:
    """Folds the text and drops its articles, so that "riding a horse" becomes "riding horse"."""
    head, space, rest = fold(text).partition(" ")
    return head + space + (_ARTICLES.sub("", rest) if " " in rest else rest)


def plural(name: str) -> str:
    """Returns the regular plural, which is near enough for a prompt."""
    head, *rest = re.split(r"( of | \()", name, maxsplit=1)
    if re.search(r"(ss|us|x|z|ch|sh)$", head):
        head += "es"
    elif re.search(r"[^aeiou]y$", head):
        head = f"{head[:-1]}ies"
    elif not head.endswith("s"):
        head += "s"
    return "".join([head, *rest])


def gerunds(folded: str) -> list[str]:
    """Returns the text with its first word in each possible -ing form, as actions are named."""
    verb, space, rest = folded.partition(" ")
    stems = [verb, *singulars(verb), *([verb[:-2]] if verb.endswith("ed") else [])]
    forms = (form for stem in stems for form in (stem, stem.removesuffix("e"), stem + stem[-1:]))
    return [f"{form}ing{space}{rest}" for form in dict.fromkeys(forms) if len(form) > 2]
