"""Finds a pattern's words in a segment, also across a seam, where a run goes on in another file."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.core.deadline import check_time
from shotsift.index.files import Arrays
from shotsift.index.layers import MessageLayer, spans
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.index.word_index import Edge, WordIndex, has_word_index, pack_words
from shotsift.query.terms.neighbours import walk
from shotsift.query.terms.passages import has_words, marked_in, passages_at
from shotsift.query.terms.patterns import Pattern
from shotsift.query.terms.protocol import Shard
from shotsift.query.terms.reach import REACH_SECONDS, Reach, ends_of_runs


class Sightings(NamedTuple):
    """Words of matches that have one score."""

    score: float
    # (words, 2): each one's first and last row, and its start and end if those were asked for.
    shots: Rows
    times: Doubles

    def mark(self, rows: Bools) -> None:
        firsts, lasts = self.shots.T
        rows[firsts] = True
        if len(longer := (firsts != lasts).nonzero()[0]):
            rows[spans(firsts[longer] + 1, lasts[longer] + 1)] = True


_NO_TIMES = np.zeros((0, 2))


def sightings_in(
    shard: Shard, segment: Segment, name: str, pattern: Pattern, *, is_timed: bool
) -> Iterator[Sightings]:
    """Searches the segment's layers of this name."""
    check_time()
    for layer in segment.messages.get(name, ()):
        found, edges = pattern.find(index := WordIndex(_index_of(shard, segment, layer)))
        for score, postings in found.items():
            times = index.take("times", postings).astype(np.float64) if is_timed else _NO_TIMES
            yield Sightings(score, index.take("shots", postings), times)
        if edges:
            yield from _across(shard.snapshot, segment, name, edges, pattern)


def _index_of(shard: Shard, segment: Segment, layer: MessageLayer) -> Arrays:
    """The tail changes with every write, so alerts index only the few shots that they need."""

    def pack(shard: Shard) -> Arrays:
        # Words near the end of a run may count for another segment's shots.
        needed = ends_of_runs(segment.table)
        if (allowed := shard.allowed.get(segment)) is not None:
            needed |= allowed
        Reach(shard.snapshot, REACH_SECONDS + 1).widen_shots(segment.table, needed)
        if 2 * np.count_nonzero(needed[layer.rows]) > layer.size:
            return segment.word_index(layer)
        return pack_words(layer.arrays, segment.table, needed)

    if has_word_index(layer.arrays) or shard.allowed.get(segment, False) is None:
        return segment.word_index(layer)
    return shard.shared(layer, pack)


def _across(
    snapshot: Snapshot, segment: Segment, name: str, edges: Sequence[Edge], pattern: Pattern
) -> Iterator[Sightings]:
    def is_enough(step: int, texts: Sequence[str]) -> bool:
        # The outermost caption may go on in further shots, so it does not count.
        return has_words(" ".join(texts[1:-1]), pattern.width - 1)

    kept = segment.table.kept
    rows = {
        word_row
        for step, word_row, edge_row in edges
        if (kept is None or kept[edge_row]) and any(walk(snapshot, (segment, edge_row), step))
    }
    passages = [p for row in rows for p in passages_at(snapshot, (segment, row), name, is_enough)]
    found: dict[float, list[tuple[int, float, float]]] = {}
    for number, at, word, score in marked_in(passages, pattern) if passages else ():
        line = (passage := passages[number]).lines[at]
        start, end = line.times()[word]
        for (own, row), shift in passage.shots[line.firsts[word][0] : line.last + 1]:
            if own is segment:
                found.setdefault(score, []).append((row, start - shift, end - shift))
    for score, some in found.items():
        values = np.array(some)
        yield Sightings(score, values[:, [0, 0]].astype(np.int64), values[:, 1:])
