"""A term for words that are said, in captions or in speech, or that are shown on screen."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shotsift.core.arrays import Bools, Bytes, Doubles, Rows
from shotsift.core.memory import reserve
from shotsift.index.format2 import Format2Segment
from shotsift.index.layers import Places, Test
from shotsift.index.masks import Mask
from shotsift.index.records import TEXT_LAYERS
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place
from shotsift.query.terms.coverage import SAID, Kinds, lack_in, lack_notes, lacking_text
from shotsift.query.terms.neighbours import within
from shotsift.query.terms.protocol import Memo, Shard, Statistics, Term, TermReader
from shotsift.query.terms.quotes import Sentence, sentences_in
from shotsift.query.terms.reach import Reach, Spills, spills_from
from shotsift.query.terms.sightings import Sightings, sightings_in
from shotsift.query.terms.wordings import pattern_of

# To index a shot's captions in memory.
_UNMIGRATED_BYTES = 1024
# A phrase is taken to last at most this long, and a second more for each further word.
_PHRASE_SECONDS = 15

# A bit for each of a segment's shots that has a match, by the match's score.
_Bits = dict[float, Bytes]


@dataclass(unsafe_hash=True)
class TextTerm(Term):
    """A shot scores 1 if it has any word of a match, or less if the match is only a near one."""

    text: str
    kinds: Kinds = SAID
    # The `~` or `~N` after the words.
    slack: str = ""
    reach_seconds: float = 0
    # Under `not`, a near match counts in full, so that it rules a shot out.
    is_negated: bool = False
    is_exact = True

    def __post_init__(self) -> None:
        """Raises BadInputError for words that are past a limit."""
        self.pattern = pattern_of(self.text, self.slack, is_read=self.kinds != SAID)
        has_phrases = self.kinds == SAID and self.pattern.width > 1
        phrase = _PHRASE_SECONDS + self.pattern.width if has_phrases else 0
        self.context_seconds = self.reach_seconds + phrase

    def reader(self, shard: Shard) -> TermReader:
        return (_ReachingReader if self.reach_seconds else _Reader)(self, shard)

    def confidence(self, raw: Doubles) -> Doubles:
        return raw

    def notes(self, unsearched: Sequence[float], shots: int) -> Iterator[str]:
        return lack_notes(unsearched, shots, self.kinds)


class _Reader(TermReader):
    is_cheap = True

    def __init__(self, term: TextTerm, shard: Shard) -> None:
        self._term, self._shard, self._snapshot = term, shard, shard.snapshot
        self._found: dict[Segment, _Bits] = {}
        size = sum(segment.table.size for segment in shard.allowed) // 8
        size *= (3 if term.reach_seconds else 1) * (4 if term.slack else 1)
        reserve(size, "the shots with these words", "ask for fewer words")
        if old := sum(s.table.size for s in shard.allowed if isinstance(s, Format2Segment)):
            advice = "run shotsift compact, or filter by time"
            reserve(old * _UNMIGRATED_BYTES, f"the text of {old:,} shots to migrate", advice)

    def statistics(self) -> Statistics:
        return Statistics(0, 1)

    def known(self, segment: Segment) -> Mask:
        lacking = lacking_text(self._snapshot, segment, self._term.kinds)
        return None if lacking is None else ~lacking

    def read(self, segment: Segment, rows: Places, memo: Memo) -> Doubles:
        scores = np.zeros(segment.count(rows))
        for score, has in self._levels(segment):
            scores[has[rows]] = score
        if (known := self.known(segment)) is not None:
            scores[~known[rows]] = np.nan
        return scores

    def where(self, segment: Segment, test: Test) -> Bools:
        without, *others = test(np.array([0.0, 1.0]))
        passes = np.full(segment.table.size, without)
        if self._term.slack or without != others[0]:
            for score, has in self._levels(segment):
                passes = passes | has if test(np.array([score]))[0] else passes & ~has
        return passes

    def unsearched(self) -> Sequence[float]:
        kinds = self._term.kinds
        return self._shard.shared(kinds, lambda own: lack_in(own.snapshot, own.allowed, kinds))

    def sentences(self, places: Sequence[Place]) -> dict[Place, list[Sentence]]:
        found, wanted = defaultdict(list), [at for at in dict.fromkeys(places) if self._has(at)]
        for kind in self._term.kinds:
            some = [at for at in wanted if TEXT_LAYERS[kind] in at[0].messages]
            for place, sentence in sentences_in(self._snapshot, some, kind, self._term.pattern):
                found[place].append(sentence)
        return found

    def _has(self, place: Place) -> bool:
        segment, row = place
        return any(bits[row // 8] & 128 >> row % 8 for bits in self._bits(segment).values())

    def _levels(self, segment: Segment) -> Iterator[tuple[float, Bools]]:
        """Yields the shots that have a match of each score, from the lowest score up."""
        for score, bits in sorted(self._bits(segment).items()):
            yield score, np.unpackbits(bits, count=segment.table.size).view(np.bool_)

    def _bits(self, segment: Segment) -> _Bits:
        if segment not in self._found:
            self._found[segment] = {s: np.packbits(x) for s, x in self._search(segment).items()}
        return self._found[segment]

    def _search(self, segment: Segment) -> dict[float, Bools]:
        found = _no_rows(segment)
        for some in self._sightings(segment):
            some.mark(found[some.score])
        return found

    def _sightings(self, segment: Segment) -> Iterator[Sightings]:
        term, is_timed = self._term, bool(self._term.reach_seconds)
        for name in map(TEXT_LAYERS.__getitem__, term.kinds):
            if name in segment.messages:
                found = sightings_in(self._shard, segment, name, term.pattern, is_timed=is_timed)
                yield from (s._replace(score=1.0) if term.is_negated else s for s in found)


class _ReachingReader(_Reader):
    """A shot without the words is known to be so only if all text within reach is known."""

    def __init__(self, term: TextTerm, shard: Shard) -> None:
        super().__init__(term, shard)
        self._reach = Reach(shard.snapshot, term.reach_seconds)
        # What each segment's own words, or its own lack of text, reach in it and beyond it.
        self._near_words: dict[Segment, tuple[_Bits, Spills]] = {}
        self._near_lack: dict[Segment, tuple[Bytes | None, Spills]] = {}
        self._known: dict[Segment, Bytes | None] = {}

    def known(self, segment: Segment) -> Mask:
        size = segment.table.size
        if segment not in self._known:
            own = self._lack(segment)[0]
            known = np.ones(size, np.bool_) if own is None else np.unpackbits(own, count=size) == 0
            for rows, _ in self._reach.spilled(segment, lambda other: self._lack(other)[1]):
                known[rows] = False
            for _, has in () if known.all() else self._levels(segment):
                known |= has
            self._known[segment] = None if known.all() else np.packbits(known)
        bits = self._known[segment]
        return None if bits is None else np.unpackbits(bits, count=size).view(np.bool_)

    def sentences(self, places: Sequence[Place]) -> dict[Place, list[Sentence]]:
        seconds, term = self._term.reach_seconds, replace(self._term, reach_seconds=0)
        around = {
            place: [(place, 0.0)]
            + [n[:2] for step in (-1, 1) for n in within(self._snapshot, place, step, seconds)]
            for place in places
            if self._has(place)
        }
        shots = [shot for some in around.values() for shot, _ in some]
        said, found = self._shard.shared(term, term.reader).sentences(shots), {}
        for place, some in around.items():
            _, _, _, start, end = place[0].table.facts(place[1])
            every = (s.shifted(shift) for shot, shift in some for s in said.get(shot, ()))
            found[place] = [
                sentence
                for sentence in every
                if any(a < end + seconds and b > start - seconds for _, _, a, b in sentence.marks)
            ]
        return found

    def _search(self, segment: Segment) -> dict[float, Bools]:
        found = _no_rows(segment)
        for score, bits in self._words(segment)[0].items():
            found[score] = np.unpackbits(bits, count=segment.table.size).view(np.bool_)
        for rows, score in self._reach.spilled(segment, lambda other: self._words(other)[1]):
            found[score][rows] = True
        return found

    def _words(self, segment: Segment) -> tuple[_Bits, Spills]:
        if segment not in self._near_words:
            found, spills = _no_rows(segment), list[tuple[Rows, Doubles, Doubles, float]]()
            for some in self._sightings(segment):
                some.mark(near := found[some.score])
                beyond = self._reach.widen(segment.table, some.shots, some.times, near)
                spills += ((*stretch, some.score) for stretch in beyond)
            bits = {score: np.packbits(near) for score, near in found.items()}
            self._near_words[segment] = bits, spills_from(spills)
        return self._near_words[segment]

    def _lack(self, segment: Segment) -> tuple[Bytes | None, Spills]:
        if segment not in self._near_lack:
            self._near_lack[segment] = None, Spills()
            if (near := lacking_text(self._snapshot, segment, self._term.kinds)) is not None:
                beyond = [
                    (*stretch, 0.0) for stretch in self._reach.widen_shots(segment.table, near)
                ]
                self._near_lack[segment] = np.packbits(near), spills_from(beyond)
        return self._near_lack[segment]


def _no_rows(segment: Segment) -> dict[float, Bools]:
    return defaultdict(lambda: np.zeros(segment.table.size, np.bool_))
