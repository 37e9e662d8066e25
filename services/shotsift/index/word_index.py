"""Where each word of a layer of text stands, in arrays that are searched where they lie.

A *run* is one track of a source's consecutive shots. Positions count on through a run, so a phrase
across a cut is like any other. Only a phrase that leaves a run has to be read from the captions.
To find those, the words at each *edge* of a run are indexed too, as in "^first second".
"""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from shotsift.core.arrays import Bools, Rows
from shotsift.core.limits import MAX_WORDS_APART
from shotsift.index.files import ArrayDict, Arrays, in_blocks
from shotsift.index.spellings import Spellings, pack_spellings
from shotsift.index.strings import Strings
from shotsift.index.table import ShotTable
from shotsift.index.word_lines import WordLine, word_lines
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, Caption
from shotsift.v1.storage_pb2 import Text

# An edge's step towards the shots beyond it, and the mark of its keys.
EDGE_MARKS = {-1: "^", 1: "$"}
# The positions that are skipped before a line that no phrase may run into.
_BREAK = MAX_WORDS_APART + 1

# The step that leads out of the run, the row of its outermost word, and its outermost row.
Edge = tuple[int, int, int]
# Where some postings start and stop. A posting is one occurrence of a word.
Span = tuple[int, int]


def has_word_index(layer: Arrays) -> bool:
    return "word_spans" in layer


def pack_words(layer: Arrays, table: ShotTable, among: Bools | None = None) -> ArrayDict:
    """Builds the index of a layer of text, or of only some of the table's rows."""
    postings, edges, keys = _Postings(), list[tuple[int, ...]](), list[WordLine]()
    for first_row, last_row, run, has_edges in _runs(layer, table, among):
        own = [(w, at) for x in run if not x.is_fragment for w, (at, _) in _words_and_firsts(x)]
        if own and has_edges:
            edges.append((len(postings.words), -1, own[0][1], first_row))
            edges.append((len(postings.words) + len(own) - 1, 1, own[-1][1], last_row))
            keys += _edge_keys(own, first_row, last_row)
        postings.add(run)
    postings.add(keys)
    positions = _positions(postings.are_apart, postings.lengths)
    arrays, order = pack_postings(postings.words, positions, is_spelled=True)
    runs = np.array(edges, np.int32).reshape(-1, 4)
    runs[:, 0] = positions[runs[:, 0]]
    return arrays | {
        "shots": np.array(postings.shots, np.int32).reshape(-1, 2).take(order, axis=0),
        "times": np.array(postings.times, np.float32).reshape(-1, 2).take(order, axis=0),
        "edges": runs,
    }


class _Postings:
    """Keeps what the index needs of each line, in a tenth of the memory that the lines take."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self.shots, self.times = array("i"), array("f")
        self.are_apart, self.lengths = array("b"), array("i")
        self._spellings: dict[str, str] = {}

    def add(self, lines: Sequence[WordLine]) -> None:
        for line in lines:
            self.words += map(self._spellings.setdefault, line.words, line.words)
            self.shots.extend([row for first, _ in line.firsts for row in (first, line.last)])
            self.times.extend(chain.from_iterable(line.times()))
            self.are_apart.append(line.is_apart)
            self.lengths.append(len(line.words))


def words_in(lines: Sequence[WordLine]) -> list[str]:
    return [*chain.from_iterable(line.words for line in lines)]


def positions_of(lines: Sequence[WordLine]) -> Rows:
    """Gives the position of each of the lines' words. A phrase's positions rise by 1."""
    return _positions([line.is_apart for line in lines], [len(line.words) for line in lines])


def _positions(are_apart: Sequence[int], lengths: Sequence[int]) -> Rows:
    skipped = (np.cumsum(are_apart, dtype=np.int64) * _BREAK).repeat(lengths)
    return skipped + np.arange(len(skipped))


def pack_postings(
    words: Sequence[str], positions: Rows, *, is_spelled: bool
) -> tuple[ArrayDict, Rows]:
    """Sorts the words by spelling. Also gives each posting's number among them."""
    distinct = sorted(set(words))
    spelled = [word for word in distinct if word[0] not in "^$"]
    vocabulary = spelled + [word for word in distinct if word[0] in "^$"]
    numbers = np.fromiter(map(dict(zip(vocabulary, count())).__getitem__, words), np.int64)
    order, hashes = numbers.argsort(kind="stable"), hashes_of(vocabulary)
    offsets, by_hash = np.append(0, np.bincount(numbers).cumsum()), hashes.argsort()
    arrays: ArrayDict = {
        "words": hashes[by_hash],
        "word_spans": np.array([offsets[by_hash], offsets[by_hash + 1]], np.int32).T.copy(),
        "word_offsets": offsets.astype(np.int32),
        "positions": positions[order].astype(np.int32),
    }
    return arrays | (pack_spellings(spelled) if is_spelled else {}), order


def hashes_of(words: Sequence[str]) -> Rows:
    return np.array([xxh3_64_intdigest(word.encode()) >> 1 for word in words], np.int64)


def _words_and_firsts(line: WordLine) -> Iterator[tuple[str, tuple[int, float]]]:
    return zip(line.words, line.firsts, strict=True)


def _runs(
    layer: Arrays, table: ShotTable, among: Bools | None
) -> Iterator[tuple[int, int, list[WordLine], bool]]:
    """Yields each run's first row, last row and lines, and whether a phrase may leave it."""
    rows, texts = layer["rows"], Strings(layer, "messages")
    kept = np.arange(len(rows)) if table.kept is None else table.kept[rows].nonzero()[0]
    kept = kept if among is None else kept[among[rows[kept]]]
    is_apart = np.diff(table.sources_at(rows[kept])) | np.diff(table.numbers[rows[kept]]) - 1
    for places in np.split(kept, is_apart.nonzero()[0] + 1):
        tracks: dict[str, dict[int, list[Caption]]] = defaultdict(lambda: defaultdict(list))
        for at, row in zip(places.tolist(), rows[places].tolist(), strict=True):
            for caption in Text.FromString(texts.get(at)).captions:
                tracks[caption.track][row].append(caption)
        for shots in tracks.values():
            lines = word_lines((row, captions, 0) for row, captions in shots.items())
            is_screen = next(iter(shots.values()))[0].kind == TEXT_KIND_SCREEN
            yield int(rows[places[0]]), int(rows[places[-1]]), lines, not is_screen


def _edge_keys(run: Sequence[tuple[str, int]], first_row: int, last_row: int) -> Iterator[WordLine]:
    """An edge's key has the row of the outermost word, and the run's outermost row."""
    # The last word may be half typed, so the one before it counts as last too.
    for step, inwards in (-1, run[:2]), (1, run[:-3:-1]), (1, run[-2:-4:-1]):
        if words := [word for word, _ in inwards]:
            keys = [EDGE_MARKS[step] + key for key in (words[0], " ".join([*words, ""][:2]))]
            edge_row = last_row if step > 0 else first_row
            yield WordLine("", keys, [(inwards[0][1], 0)] * 2, edge_row, 0, False)


class WordIndex:
    """Reads an index for one search."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.arrays)

    def spans_of(self, wanted: Rows) -> list[Span | None]:
        """Looks words up by their hashes. One that is not there has None."""
        hashes, spans = in_blocks(self.arrays, "words"), in_blocks(self.arrays, "word_spans")
        found: list[Span | None] = []
        for at, own in zip(
            hashes.unchecked.searchsorted(wanted).tolist(), wanted.tolist(), strict=True
        ):
            # A bisection ends between two values that it has compared, so only those must be sound.
            is_there = own in hashes.rows(max(at - 1, 0), at + 1).tolist()
            found.append(spans.rows(at, at + 1).tolist()[0] if is_there else None)
        return found

    def span_between(self, first: int, stop: int) -> Span:
        """Gives the postings of the words with these numbers."""
        offsets = in_blocks(self.arrays, "word_offsets").rows(first, stop + 1)
        return int(offsets[0]), int(offsets[-1])

    def read(self, name: str, span: Span) -> NDArray[Any]:
        """Gives some postings' "positions", "shots" or "times"."""
        return in_blocks(self.arrays, name).rows(*span)

    def take(self, name: str, postings: Rows) -> NDArray[Any]:
        return in_blocks(self.arrays, name).take(postings)
