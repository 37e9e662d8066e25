"""What a text term looks for, and where that is in a word index."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.index.word_index import EDGE_MARKS, Edge, Span, WordIndex, hashes_of

_NONE = np.zeros(0, np.int64)

# The postings of the words that are part of a match, by the match's score.
Found = dict[float, Rows]


class Piece(NamedTuple):
    """One word of a pattern."""

    text: str
    is_prefix: bool = False
    # If it is not None, words that sound alike or are within so many edits will do.
    edits: int | None = None


class Occurrences(NamedTuple):
    """In the order of their positions."""

    positions: Rows
    postings: Rows
    # How many edits each is from the piece.
    edits: Rows


@dataclass(frozen=True)
class Wording:
    """Pieces that stand in a row, and a match's score for each number of edits that it may have."""

    pieces: tuple[Piece, ...]
    scores: tuple[float, ...] = (1.0,)


class Pattern(ABC):
    def __init__(self, pieces: Iterable[Piece], width: int) -> None:
        """A match lies within `width` words."""
        self.width = width
        distinct = dict.fromkeys(pieces)
        self._exact = [piece for piece in distinct if piece == Piece(piece.text)]
        self._loose = [piece for piece in distinct if piece != Piece(piece.text)]
        self._words = {piece.text for piece in self._exact}
        self._hashes = hashes_of([piece.text for piece in self._exact])
        self.needs_spellings = bool(self._loose)

    @abstractmethod
    def find(self, index: WordIndex) -> tuple[Found, list[Edge]]:
        """Gives the matches within runs, and the edges of runs that others may cross."""

    def may_use(self, words: set[str]) -> set[str]:
        """Gives those of the words that may be in a match."""
        if any(piece.edits is not None for piece in self._loose):
            return words
        prefixes = tuple(piece.text for piece in self._loose)
        return self._words & words | {w for w in words if prefixes and w.startswith(prefixes)}

    def _spans(self, index: WordIndex) -> dict[Piece, Mapping[Span, int]]:
        """Gives the postings of each piece that has any, with their edits."""
        exact = zip(self._exact, index.spans_of(self._hashes), strict=True)
        spans: dict[Piece, Mapping[Span, int]] = {p: {(s[0], s[1]): 0} for p, s in exact if s}
        for piece in self._loose:
            if piece.edits is not None:
                like = index.spellings.like(piece.text, piece.edits)
                spans[piece] = {index.span_between(n, n + 1): edits for n, edits in like.items()}
            elif (span := index.span_between(*index.spellings.starting(piece.text)))[1] > span[0]:
                spans[piece] = {span: 0}
        return {piece: some for piece, some in spans.items() if some}

    def _occurrences(self, index: WordIndex) -> dict[Piece, Occurrences]:
        found = {}
        for piece, spans in self._spans(index).items():
            positions = np.concatenate([index.read("positions", span) for span in spans])
            postings = np.concatenate([np.arange(*span) for span in spans])
            edits = np.repeat([*spans.values()], [stop - start for start, stop in spans])
            order = positions.argsort() if piece.is_prefix or len(spans) > 1 else slice(None)
            found[piece] = Occurrences(positions[order], postings[order], edits[order])
        return found


class Phrase(Pattern):
    """Whole words in a row. It looks edges up by their keys, which is quicker than `Wordings`."""

    def __init__(self, words: Sequence[str]) -> None:
        super().__init__(map(Piece, words), len(words))
        edges: dict[str, int] = {}
        for step, inwards in (-1, words[1:]), (1, words[-2::-1] if words[1:] else ()):
            # An edge lies after the phrase's first word, and has the words that follow there.
            keys = [*inwards[-1:], *map(" ".join, pairwise(inwards))]
            keys += (f"{word} " for word in inwards[:-1])
            edges |= {EDGE_MARKS[step] + key: step for key in keys}
        self._steps = [*edges.values()]
        self._hashes = hashes_of([*words, *edges])

    def find(self, index: WordIndex) -> tuple[Found, list[Edge]]:
        spans = index.spans_of(self._hashes)
        edges = [
            (step, word_row, edge_row)
            for step, span in zip(self._steps, spans[self.width :], strict=True)
            if span
            for word_row, edge_row in index.read("shots", span).tolist()
        ]
        words = [span for span in spans[: self.width] if span]
        if not words or len(words) < self.width:
            return {}, edges
        matches = _in_a_row([index.read("positions", span) for span in words])
        if not len(matches[0]):
            return {}, edges
        postings = [at + span[0] for span, at in zip(words, matches, strict=True)]
        return {1.0: np.concatenate(postings)}, edges


class Wordings(Pattern):
    """Any of several wordings."""

    def __init__(self, wordings: Sequence[Wording]) -> None:
        pieces = [wording.pieces for wording in wordings]
        super().__init__((piece for some in pieces for piece in some), max(map(len, pieces)))
        self._wordings = wordings
        # Those that can be the outermost word at each end of a run, in a match that leaves it.
        self._outermost = {
            -1: {piece for some in pieces for piece in some[1:]},
            1: {piece for some in pieces for piece in some[:-1]},
        }

    def find(self, index: WordIndex) -> tuple[Found, list[Edge]]:
        present, found = self._occurrences(index), dict[float, Rows]()
        for wording in self._wordings:
            if not all(map(present.__contains__, wording.pieces)):
                continue
            lists = [present[piece] for piece in wording.pieces]
            matches = [*zip(lists, _in_a_row([some.positions for some in lists]), strict=True)]
            edits = np.sum([some.edits[at] for some, at in matches], axis=0)
            postings = np.array([some.postings[at] for some, at in matches])
            for count, score in enumerate(wording.scores):
                if (own := postings[:, edits == count]).size:
                    found[score] = np.append(found.get(score, _NONE), own)
        edges = [
            edge
            for step, pieces in self._outermost.items()
            for edge in _edges_near(index, step, [present[p] for p in pieces & present.keys()], 1)
        ]
        return found, edges


class Near(Pattern):
    """Groups of words, in any order, with at most so many other words among them."""

    def __init__(self, groups: Sequence[tuple[Piece, ...]], most_between: int) -> None:
        pieces = [piece for group in groups for piece in group]
        super().__init__(pieces, len(pieces) + most_between)
        self._groups = Counter(groups)

    def find(self, index: WordIndex) -> tuple[Found, list[Edge]]:
        present = self._occurrences(index)
        every = [*present.values()]
        edges = [e for step in (-1, 1) for e in _edges_near(index, step, every, self.width - 1)]
        if any(piece not in present for group in self._groups for piece in group):
            return {}, edges
        starts, postings = {}, {}
        for group in self._groups:
            matches = _in_a_row([present[piece].positions for piece in group])
            starts[group] = present[group[0]].positions[matches[0]]
            postings[group] = [
                present[p].postings[at] for p, at in zip(group, matches, strict=True)
            ]
        # Each group's start opens a window, which must hold all the groups.
        windows = np.unique(np.concatenate([*starts.values()]))
        # One word cannot be both "tax" and "ta*".
        held = windows.searchsorted(windows + self.width) - np.arange(len(windows))
        windows = windows[held >= self._groups.total()]
        for group, count in self._groups.items():
            own, room = starts[group], self.width - len(group)
            held = own.searchsorted(windows + room, "right") - own.searchsorted(windows)
            windows = windows[held >= count]
        found = [_NONE]
        for group, own in starts.items():
            room = self.width - len(group)
            is_held = windows.searchsorted(own, "right") > windows.searchsorted(own - room)
            found += (some[is_held] for some in postings[group])
        return ({1.0: np.concatenate(found)} if len(windows) else {}), edges


def _edges_near(
    index: WordIndex, step: int, lists: Sequence[Occurrences], depth: int
) -> list[Edge]:
    """Gives the edges on one side that have any of these among their outermost `depth` words."""
    if not lists or "edges" not in index.arrays:
        return []
    edges = index.arrays["edges"][int(step > 0) :: 2]
    # The last word may be half typed, so one more counts there.
    firsts = edges[:, 0] - (depth if step > 0 else 0)
    stops = edges[:, 0] + (1 if step > 0 else depth)
    counts = (
        some.positions.searchsorted(stops) - some.positions.searchsorted(firsts) for some in lists
    )
    return [(step, row, edge_row) for _, _, row, edge_row in edges[sum(counts) > 0].tolist()]


def _in_a_row(lists: Sequence[Rows]) -> list[Rows]:
    """Gives, for each word, which of its positions are in a match.

    It starts from the rarest word, so that a common one costs only a few look-ups.
    """
    rarest, *others = sorted(range(len(lists)), key=lambda word: len(lists[word]))
    starts, found = lists[rarest] - rarest, {rarest: np.arange(len(lists[rarest]))}
    for word in others:
        found[word] = at = lists[word].searchsorted(wanted := starts + word)
        kept = (lists[word].take(at, mode="clip") == wanted).nonzero()[0]
        starts, found = starts[kept], {other: some[kept] for other, some in found.items()}
    return [found[word] for word in range(len(lists))]
