"""Where each word of a layer of text stands, in arrays that are searched where they lie.

A *run* is one track of a source's consecutive shots. Positions count on through a run, so a phrase
across a cut is like any other. Only a phrase that leaves a run has to be read from the captions.
To find those, the words at each *edge* of a run are indexed too, as in "^first second".
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from shotsift.core.arrays import Rows
from shotsift.index.files import ArrayDict, Arrays, in_blocks
from shotsift.index.layers import spans
from shotsift.index.strings import Strings
from shotsift.index.table import ShotTable
from shotsift.index.words import FRAGMENT, Token, tokens_of
from shotsift.v1.records_pb2 import Caption
from shotsift.v1.storage_pb2 import Text

# An edge's step towards the shots beyond it, and the mark of its keys.
_EDGES = {-1: "^", 1: "$"}
_NONE = np.zeros(0, np.int64)

# The step that leads out of the run, the row of its outermost word, and its outermost row.
Edge = tuple[int, int, int]


def has_word_index(layer: Arrays) -> bool:
    return "words" in layer


def pack_words(layer: Arrays, table: ShotTable) -> ArrayDict:
    """Builds the index of a layer of text."""
    tokens, origins, origin = list[Token](), list[int](), 0
    for first, last, run in _runs(layer, table):
        own = [*run, *_edge_tokens(run, first, last)]
        tokens += own
        origins += [origin] * len(own)
        origin += max(token[1] for token in run) + 2 - FRAGMENT
    words, *columns = zip(*tokens, strict=True) if tokens else [()] * 4
    vocabulary: dict[str, int] = defaultdict(count().__next__)
    numbers = np.fromiter(map(vocabulary.__getitem__, words), np.int64)
    hashes, ranks = np.unique(_hashes([*vocabulary]), return_inverse=True)
    positions = np.array(columns[0], np.int32) + np.array(origins, np.int32)
    order = np.lexsort((positions, ranks[numbers]))
    return {
        "words": hashes,
        "word_offsets": np.append(0, np.bincount(ranks[numbers]).cumsum()),
        "positions": positions[order],
        "shots": np.array(columns[1:], np.int32).T.take(order, axis=0),
    }


def _runs(layer: Arrays, table: ShotTable) -> Iterator[tuple[int, int, list[Token]]]:
    """Yields the first row, the last row and the tokens of each run that has any."""
    rows, texts = layer["rows"], Strings(layer, "messages")
    kept = np.arange(len(rows)) if table.kept is None else table.kept[rows].nonzero()[0]
    is_apart = np.diff(table.sources_at(rows[kept])) | np.diff(table.numbers[rows[kept]]) - 1
    for places in np.split(kept, is_apart.nonzero()[0] + 1):
        tracks: dict[str, dict[int, list[Caption]]] = defaultdict(lambda: defaultdict(list))
        for at, row in zip(places.tolist(), rows[places].tolist(), strict=True):
            for caption in Text.FromString(texts.get(at)).captions:
                tracks[caption.track][row].append(caption)
        for shots in tracks.values():
            if tokens := tokens_of((row, captions, 0) for row, captions in shots.items()):
                yield int(rows[places[0]]), int(rows[places[-1]]), tokens


def _edge_tokens(run: Sequence[Token], first_row: int, last_row: int) -> Iterator[Token]:
    """An edge's token has the row of the outermost word, and the run's outermost row."""
    ordered = [token for token in run if token[1] != FRAGMENT]
    # The last word may be half typed, so the one before it counts as last too.
    for step, inwards in (-1, ordered[:2]), (1, ordered[:-3:-1]), (1, ordered[-2:-4:-1]):
        if words := [token[0] for token in inwards]:
            for key in words[0], " ".join([*words, ""][:2]):
                yield _EDGES[step] + key, 0, inwards[0][2], last_row if step > 0 else first_row


def _hashes(words: Sequence[str]) -> Rows:
    return np.array([xxh3_64_intdigest(word.encode()) >> 1 for word in words], np.int64)


class Phrase:
    """Looks for folded words in a row, in any number of indexes."""

    def __init__(self, words: Sequence[str]) -> None:
        self._count = len(words)
        edges: dict[str, int] = {}
        for step, inwards in (-1, words[1:]), (1, words[-2::-1] if words[1:] else ()):
            # An edge lies after the phrase's first word, and has the words that follow there.
            keys = [*inwards[-1:], *map(" ".join, pairwise(inwards))]
            keys += (f"{word} " for word in inwards[:-1])
            edges |= {_EDGES[step] + key: step for key in keys}
        self._steps = [*edges.values()]
        self._hashes = _hashes([*words, *edges])

    def find(self, index: Arrays) -> tuple[Rows, list[Edge]]:
        """Gives the rows that have the words within a run, and the edges that they may cross."""
        lists, shots = self._postings(index), in_blocks(index, "shots")
        edges = [
            (step, word_row, edge_row)
            for step, found in zip(self._steps, lists[self._count :], strict=True)
            if found
            for word_row, edge_row in shots.rows(*found).tolist()
        ]
        if None in (words := lists[: self._count]):
            return _NONE, edges
        matches = _in_a_row([in_blocks(index, "positions").rows(*found) for found in words])
        if not len(matches[0]):
            return _NONE, edges
        parts = (shots.rows(*found).take(at, 0) for found, at in zip(words, matches, strict=True))
        firsts, lasts = np.concatenate([*parts]).T
        longer = (firsts != lasts).nonzero()[0]
        return np.append(firsts, spans(firsts[longer] + 1, lasts[longer] + 1)), edges

    def _postings(self, index: Arrays) -> list[Any]:
        """Gives where each word's and edge's postings start and stop, or None if it has none."""
        hashes, offsets = in_blocks(index, "words"), in_blocks(index, "word_offsets")
        found: list[Any] = []
        places = hashes.unchecked.searchsorted(self._hashes).tolist()
        for at, wanted in zip(places, self._hashes.tolist(), strict=True):
            # A bisection ends between two values that it has compared, so only those must be sound.
            is_there = wanted in hashes.rows(max(at - 1, 0), at + 1).tolist()
            found.append(offsets.rows(at, at + 2).tolist() if is_there else None)
        return found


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
