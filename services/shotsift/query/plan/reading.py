"""Reads a request as a formula over keywords, and says how it was read."""

import re
from functools import partial

from shotsift.core.limits import MAX_QUERY_TERMS
from shotsift.query.parse.english import Reading, read_english
from shotsift.query.parse.language import Keyword, Node, Then, flattened, keywords, parse, render
from shotsift.query.plan.selection import Selector
from shotsift.query.terms.registry import FIELDS
from shotsift.v1 import query_pb2 as pb

# Matches "then" and "followed by" outside quotation marks.
_THEN = re.compile(
    r'\b(?:then|followed by)\b(?=[^"“”]*(?:["“„][^"“”]*["“”][^"“”]*)*$)', re.IGNORECASE
)


def read(text: str, selector: Selector, response: pb.SearchResponse) -> Node:
    """Returns the request's formula, and tells `response` how it was read."""
    find = selector.vocabulary.find
    if root := parse(text, lambda name: find(name) is not None, FIELDS):
        response.interpretation = render(root)
        for name in re.findall(r'(?<!["\w])\w+ and \w+(?!["\w])', text, re.IGNORECASE):
            if find(name):
                response.notes.append(f'read as two keywords; quote "{name}" for the one concept')
        return root

    english = partial(
        read_english,
        find=find,
        sense=selector.fitting_sense,
        fields=FIELDS,
        phrases=selector.scores_phrases,
    )
    steps = [english(step).root for step in _THEN.split(text)] if _THEN.search(text) else [None]
    reading = (
        Reading(flattened(Then, [*filter(None, steps)]), "", 0) if all(steps) else english(text)
    )
    found = [keyword for keyword, _ in keywords(reading.root)] if reading.root else []
    if not reading.root or len(found) > MAX_QUERY_TERMS:
        whole = Keyword(" ".join(text.split()), is_phrase=True)
        response.interpretation = render(whole)
        return whole
    response.interpretation = render(reading.root)
    response.notes.append(f"read as {response.interpretation}")
    return reading.root
