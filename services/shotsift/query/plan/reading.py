"""Reads a request as a formula over keywords, and says how it was read."""

import re
from collections.abc import Iterator
from functools import cache

from shotsift.concepts.defaults import default_banks
from shotsift.concepts.vocabulary import NameTable, Vocabulary
from shotsift.query.parse.language import Node, Then, keywords, render
from shotsift.query.parse.people import persons_name
from shotsift.query.parse.phrasing import Find
from shotsift.query.parse.request import RequestReader
from shotsift.query.parse.tokens import QUOTED, without_fields
from shotsift.query.plan.fields import field_term
from shotsift.query.plan.selection import Selector
from shotsift.query.terms.registry import FIELDS
from shotsift.v1 import query_pb2 as pb

# Words that may have been meant as more than a picture, and what to say about them.
_DOUBTS = [
    (re.compile(pattern), note)
    for pattern, note in [
        (
            r"\w [-!\u2013] \w",
            "a mark between spaces is only punctuation; to rule X out, write not X",
        ),
        (
            r"\b(?:on|from) (?!TV\b)[A-Z]{3,5}\d?\b",
            "only the picture was searched; to choose a channel, use --channel or the page",
        ),
        (
            r"(?i)\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|20\d\d|\d\d?:\d\d)\b",
            "only the picture was searched; to choose a time, use --since and --until, or the page",
        ),
        (
            r"(?i)\b(?:mention(?:s|ing|ed)?|(?:talk|speak)(?:s|ing)? about|discuss(?:es|ing))\b",
            'only the picture was searched; for what is said, write said:"words"',
        ),
    ]
]
_NEGATION = re.compile(r"\b(?:no|not|without)\b(?!-)", re.IGNORECASE)
_ORDER = re.compile(r"(?<=\w)(?<!\bback)(?<!\bthe),? (?:then|followed by) (?!and\b)", re.IGNORECASE)


def read(text: str, selector: Selector, response: pb.SearchResponse) -> Node:
    """Returns the request's formula, and tells `response` how it was read."""
    find, scores_phrases = selector.vocabulary.find, selector.scores_phrases
    if selector.is_index_empty:  # A query that is saved now is shown as it will be read.
        find, scores_phrases = _default_vocabulary().find, not selector.drops_unmatched
    reader = RequestReader(find, selector.fitting_sense, FIELDS, scores_phrases)
    reading = plain = reader.read(text)
    if scores_phrases and (wider := reader.with_names(reading, text)).names:
        # Without text to search, the plain reading is quicker and gives the same order.
        reading = wider if selector.is_index_empty or selector.has_text else reading
    for keyword in (keyword for keyword, _ in keywords(reading.root) if keyword.field):
        field_term(keyword)  # So that an empty index refuses what any other would.
    response.interpretation = render(reading.root)
    if not reading.is_formula:
        response.notes.append(f"read as {response.interpretation}")
    response.notes.extend(_doubts(text, plain.root, find))
    if reading.names:
        response.notes.append(
            f"faces are not identified, so speech, captions and screen text were searched for "
            f"{' and '.join(reading.names)} too; a hit without a quote may show anyone"
        )
    elif not any(k.slack == "~" for k, _ in keywords(reading.root)) and (
        name := persons_name(without_fields(text), find)
    ):
        response.notes.append(
            f"faces are not identified, so if {name} is a person, the hits may show anyone; "
            f'said:"{name}" finds where the name is spoken'
        )
    return reading.root


def _default_vocabulary() -> Vocabulary:
    names = _default_names()
    return Vocabulary(names, dict.fromkeys(names.banks, 1), 1)


@cache
def _default_names() -> NameTable:
    return NameTable({bank.name: bank for bank in default_banks().values()})


def _doubts(text: str, root: Node, find: Find) -> Iterator[str]:
    """Yields a note for each other thing that the request may have meant."""
    unquoted = re.sub(QUOTED, '""', text)
    leaves = [keyword for keyword, _ in keywords(root)]
    for name in re.findall(r"(?<!\w)\w+ and \w+(?!\w)", unquoted, re.IGNORECASE):
        if find(name) and not any(name.lower() in leaf.text.lower() for leaf in leaves):
            yield f'read as two keywords; quote "{name}" for the one concept'
    if _ORDER.search(unquoted) and not isinstance(root, Then):
        yield 'read as one shot; for one shot after another, write "A" then "B", with the quotes'
    plain = (leaf.text for leaf in leaves if leaf.is_phrase and f'"{leaf.text}"' not in text)
    if negation := _NEGATION.search(" ".join(plain)):
        yield f"{negation[0]!r} was read as part of the phrase; to rule X out, add: and not X"
    if not any(leaf.field for leaf in leaves):
        yield from (note for pattern, note in _DOUBTS if pattern.search(unquoted))
