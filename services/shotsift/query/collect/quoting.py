"""Gives hits the sentences in which the request's words were found."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from shotsift.core.memory import reserve
from shotsift.index.snapshot import Place
from shotsift.query.execute.matcher import Matcher
from shotsift.query.parse.language import Node, keywords
from shotsift.query.terms.quotes import Mark, Sentence
from shotsift.v1.query_pb2 import Hit

MOST_QUOTES = 5
# For a hit's sentences, in all the forms that they take.
_QUOTE_BYTES = 2048


def add_quotes(hits: Sequence[Hit], places: Sequence[Place], matcher: Matcher, step: Node) -> None:
    """The hits are of these shots, which one step of the query has found."""
    wanted = (k for k, negated in keywords(step) if matcher.plan.terms[k].is_exact and not negated)
    if not (readers := dict.fromkeys(matcher.readers[keyword] for keyword in wanted)):
        return
    reserve(len(places) * _QUOTE_BYTES, "the hits' quotes", "ask for fewer hits")
    found: dict[Place, list[Sentence]] = defaultdict(list)
    for reader in readers:
        for place, sentences in reader.sentences(places).items():
            found[place] += sentences
    for hit, place in zip(hits, places, strict=True):
        for sentence, marks in _distinct(found.get(place, ()))[:MOST_QUOTES]:
            quote = hit.quotes.add(
                text=sentence.text,
                start_seconds=sentence.start_seconds,
                marked_seconds=marks[0][2],
                track=sentence.track,
                kind=sentence.kind,
            )
            for start, end in _joined(marks, sentence.text):
                quote.marks.add(start=start, end=end)


def _distinct(sentences: Iterable[Sentence]) -> list[tuple[Sentence, list[Mark]]]:
    """Gives each sentence once, with every term's marks, in the order of their first marks."""
    found: dict[object, tuple[Sentence, list[Mark]]] = {}
    for sentence in sentences:
        # A caption starts later as seen from a shot that lacks its first part.
        when = sentence.kind and round(sentence.start_seconds, 2)
        key = sentence.kind, sentence.track, sentence.text, when
        found.setdefault(key, (sentence, []))[1].extend(sentence.marks)
    marked = [(sentence, sorted(marks)) for sentence, marks in found.values() if marks]
    return sorted(marked, key=lambda pair: pair[1][0][2])


def _joined(marks: Sequence[Mark], text: str) -> list[list[int]]:
    """Makes one mark of words that follow one another."""
    joined: list[list[int]] = []
    for start, end, _, _ in marks:
        if joined and not any(map(str.isalnum, text[joined[-1][1] : start])):
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    return joined
