"""A term for words that are said, in captions or in speech."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shotsift.core.arrays import Bools, Bytes, Doubles
from shotsift.core.deadline import check_time
from shotsift.core.memory import reserve
from shotsift.index.format2 import Format2Segment
from shotsift.index.layers import Places, Test
from shotsift.index.masks import Mask
from shotsift.index.records import CAPTIONS, TEXT_LAYERS
from shotsift.index.segment import Segment
from shotsift.index.word_index import Phrase
from shotsift.index.words import words_of
from shotsift.query.terms.protocol import Memo, Shard, Statistics, Term, TermReader
from shotsift.query.terms.seams import rows_across
from shotsift.v1.records_pb2 import TEXT_KIND_SPEECH

# To index a shot's captions in memory.
_UNMIGRATED_BYTES = 1024


@dataclass(frozen=True)
class TextTerm(Term):
    """A shot scores 1 if it has any of the words where they stand in a row on one track."""

    text: str
    layers: Sequence[str] = CAPTIONS, TEXT_LAYERS[TEXT_KIND_SPEECH]
    is_exact = True
    earlier_shots = 5

    def reader(self, shard: Shard) -> TermReader:
        return _Reader(words_of(self.text), self.layers, shard)

    def confidence(self, raw: Doubles) -> Doubles:
        return raw


class _Reader(TermReader):
    is_cheap = True

    def __init__(self, words: list[str], layers: Sequence[str], shard: Shard) -> None:
        self._words, self._phrase = words, Phrase(words)
        self._layers, self._snapshot = layers, shard.snapshot
        # A bit for each shot of the segments that have been searched.
        self._found: dict[Segment, Bytes] = {}
        size = sum(segment.table.size for segment in shard.allowed) // 8
        reserve(size, "the shots with these words", "ask for fewer words")
        if old := sum(s.table.size for s in shard.allowed if isinstance(s, Format2Segment)):
            advice = "run shotsift compact, or filter by time"
            reserve(old * _UNMIGRATED_BYTES, f"the text of {old:,} shots to migrate", advice)

    def statistics(self) -> Statistics:
        return Statistics(0, 1)

    def known(self, segment: Segment) -> Mask:
        return segment.mask_of([x for name in self._layers for x in segment.messages.get(name, ())])

    def read(self, segment: Segment, rows: Places, memo: Memo) -> Doubles:
        scores = self._said(segment)[rows].astype(np.float64)
        if (known := self.known(segment)) is not None:
            scores[~known[rows]] = np.nan
        return scores

    def where(self, segment: Segment, test: Test) -> Bools:
        unsaid, said = test(np.arange(2.0))
        if unsaid == said:
            return np.full(segment.table.size, said)
        return self._said(segment) if said else ~self._said(segment)

    def _said(self, segment: Segment) -> Bools:
        if segment in self._found:
            return np.unpackbits(self._found[segment], count=segment.table.size).view(np.bool_)
        check_time()
        said = np.zeros(segment.table.size, np.bool_)
        for name in self._layers if self._words else ():
            for layer in segment.messages.get(name, ()):
                rows, edges = self._phrase.find(segment.word_index(layer))
                said[rows] = True
                for edge in edges:
                    said[rows_across(self._snapshot, segment, name, edge, self._words)] = True
        self._found[segment] = np.packbits(said)
        return said
