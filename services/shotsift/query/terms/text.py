"""Finds words in captions, also where they run over from one caption or shot into the next."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.core.deadline import check_time
from shotsift.core.memory import reserve
from shotsift.core.records import aired_until_micros
from shotsift.index.caption_index import END, Phrase, rows_saying, words_of
from shotsift.index.layers import Places, Test
from shotsift.index.masks import Masks, in_any, masks_of
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place, Snapshot, by_segment
from shotsift.index.table import ShotTable
from shotsift.query.terms.protocol import Memo, Shard, Statistics, Term, TermReader
from shotsift.v1.records_pb2 import Caption, Source

# After a longer silence, a caption starts something new.
_LONGEST_PAUSE_SECONDS = 10
_TOUCH_SECONDS = 0.05
_JOIN_MICROS = 10**6
# Words that begin in a shot are followed for this long after its end.
_LONGEST_RUN_SECONDS = 120
# What an array takes beside its values.
_ARRAY_BYTES = 256

_Found = dict[Segment, list[Rows]]


@dataclass
class _Line:
    """A caption, whatever number of shots it was shown over."""

    text: str
    words: list[str]
    start_seconds: float
    places: list[Place] = field(default_factory=list)


@dataclass(frozen=True)
class TextTerm(Term):
    """A shot scores 1 if it shows any of the captions that together say the words in a row."""

    text: str
    is_exact = True
    earlier_shots = 5

    def reader(self, shard: Shard) -> TermReader:
        return _Reader(words_of(self.text), shard)

    def confidence(self, raw: Doubles) -> Doubles:
        return raw


class _Reader(TermReader):
    is_cheap = is_complete = True

    def __init__(self, words: list[str], shard: Shard) -> None:
        self._words = words
        # Words that began in an earlier shot go on at the start of this one's captions.
        self._rests = [Phrase(words[at:], at_start=True) for at in range(1, len(words))]
        self._enders = [Phrase([word, END]) for word in words[:-1]]
        searched = shard.shared(_with_following, _with_following) if self._rests else shard.allowed
        self._found = self._find(shard.snapshot, searched if words else {})
        size = sum(rows.nbytes + _ARRAY_BYTES for some in self._found.values() for rows in some)
        reserve(size, "the shots with these words in their captions", "ask for rarer words")

    def statistics(self) -> Statistics:
        return Statistics(0, 1)

    def read(self, segment: Segment, rows: Places, memo: Memo) -> Doubles:
        return _marks(segment, self._found)[rows].astype(np.float64)

    def where(self, segment: Segment, test: Test) -> Bools:
        return _marks(segment, self._found, *test(np.arange(2.0)))

    def _find(self, snapshot: Snapshot, masks: Masks) -> _Found:
        """Finds the words within single shots, and as runs that end in a chosen shot."""
        found: _Found = defaultdict(list)
        runs: list[Place] = []
        for segment, mask in masks.items():
            check_time()
            table = segment.table
            whole, *rests = rows_saying(table.caption_index, [Phrase(self._words), *self._rests])
            found[segment].append(whole)
            if not self._rests:
                continue
            going_on = np.concatenate(rests)
            after_enders = np.concatenate(rows_saying(table.caption_index, self._enders)) + 1
            firsts = table.run_starts
            if mask is not None:
                going_on, whole = going_on[mask[going_on]], whole[mask[whole]]
                firsts = np.append(firsts, np.flatnonzero(mask[1:] > mask[:-1]) + 1)
            likely = _following(table, going_on, whole, np.append(firsts, after_enders))
            runs += self._runs_into(snapshot, segment, likely, going_on)
        for segment, _, some in by_segment(runs):
            found[segment].append(some)
        return found

    def _runs_into(
        self, snapshot: Snapshot, segment: Segment, likely: Rows, going_on: Rows
    ) -> Iterator[Place]:
        """Yields the shots of the runs that end in `likely`, or stay on screen into `going_on`."""
        waiting, seen = likely.tolist(), set[int]()
        may_go_on = set(going_on.tolist()) if waiting else ()
        for row in waiting:
            if row in seen:
                continue
            check_time()
            seen.add(row)
            for track in {caption.track for caption in segment.table.captions(row)}:
                places = [*self._run_into(snapshot, (segment, row), track)]
                yield from places
                if places and row + 1 in may_go_on:
                    waiting.append(row + 1)

    def _run_into(self, snapshot: Snapshot, place: Place, track: str) -> Iterator[Place]:
        """Yields the shots of any run of the words that spans captions and ends in this shot."""
        lines, wanted = _lines_up_to(snapshot, place, track, len(self._words)), self._words
        owners = [line for line in lines for _ in line.words]
        words = [word for line in lines for word in line.words]
        for start in range(len(words) - len(wanted) + 1):
            end = start + len(wanted)
            if words[start:end] == wanted and owners[start] is not owners[end - 1]:
                yield from (at for line in owners[start:end] for at in line.places)


def _with_following(shard: Shard) -> Masks:
    """Adds the shots in which a run of words may end that began in an allowed one."""
    snapshot, masks = shard.snapshot, dict(shard.allowed)
    if shard.shots == snapshot.shots:
        return masks
    lasts: list[Place] = []
    for segment, mask in masks.items():
        is_last = np.zeros(segment.table.size, np.bool_)
        is_last[segment.table.run_starts - 1] = True
        if mask is not None:
            is_last[:-1] |= ~mask[1:]
            is_last &= mask
        lasts += ((segment, row) for row in np.flatnonzero(is_last).tolist())

    def is_left_out(place: Place) -> bool:
        segment, row = place
        return segment not in masks or ((mask := masks[segment]) is not None and not mask[row])

    later = [at for last in lasts for at in takewhile(is_left_out, _forwards(snapshot, last))]
    for segment, more in masks_of(later).items():
        masks[segment] = in_any([masks.get(segment, more), more])
    return masks


def _following(table: ShotTable, going_on: Rows, whole: Rows, after_enders: Rows) -> Rows:
    """Gives the rows into which the words may run from an earlier shot.

    `after_enders` are the rows whose previous shot may end in one of the words, or was not read.
    """
    marks = np.sort(np.concatenate([after_enders, whole + 1]))
    nearest = marks[marks.searchsorted(going_on, "right") - 1]
    is_close = table.starts[going_on] - table.starts[nearest] <= _LONGEST_PAUSE_SECONDS
    return np.concatenate([going_on[is_close], whole[np.isin(whole, after_enders)]])


def _marks(segment: Segment, found: _Found, unsaid: bool = False, said: bool = True) -> Bools:
    marks = np.full(segment.table.size, unsaid)
    for rows in found.get(segment, ()):
        marks[rows] = said
    return marks


def _lines_up_to(snapshot: Snapshot, last: Place, track: str, words_before: int) -> list[_Line]:
    """Gives the shot's captions, after enough earlier ones to hold `words_before` words."""
    lines: list[_Line] = []
    for place, shift in _backwards(snapshot, last):
        table, row = place[0].table, place[1]
        reach = _LONGEST_PAUSE_SECONDS if words_before > 0 else _TOUCH_SECONDS
        if lines and table.ends[row] + shift < lines[0].start_seconds - reach:
            break
        for caption in reversed([c for c in table.captions(row) if c.track == track]):
            line = _continuation(caption, shift, lines) if place != last else None
            if line is None:
                pause = lines[0].start_seconds - caption.end_seconds - shift if lines else 0
                if pause > _LONGEST_PAUSE_SECONDS or words_before <= 0:
                    return lines
                lines.insert(0, line := _Line(caption.text, words_of(caption.text), 0))
                words_before -= len(line.words) if place != last else 0
            line.start_seconds = caption.start_seconds + shift
            line.places.append(place)
        if words_before <= 0 and place not in lines[0].places:
            break
    return lines


def _continuation(caption: Caption, shift: float, later: Sequence[_Line]) -> _Line | None:
    lines = (line for line in later if _goes_on(caption, shift, line.text, line.start_seconds))
    return next(lines, None)


def _goes_on(caption: Caption, shift: float, text: str, start_seconds: float) -> bool:
    """Says whether this is the same caption after a cut. It may have grown, if being typed."""
    touches = abs(start_seconds - caption.end_seconds - shift) <= _TOUCH_SECONDS
    return touches and text.startswith(caption.text[:-1] or caption.text)


def _forwards(snapshot: Snapshot, place: Place) -> Iterator[Place]:
    """Yields the shots that follow soon after this one, in its source or its channel's next."""
    table, row = place[0].table, place[1]
    source, number = snapshot.sources[table.source_ids(np.array([row]))[0]], table.numbers[row]
    until = table.ends[row] + _LONGEST_RUN_SECONDS
    while True:
        if found := snapshot.locate((source.source_id, int(number := number + 1))):
            if found[0].table.starts[found[1]] > until:
                return
            yield found
            continue
        others = snapshot.live_sources[source.channel] if source.address else ()
        at = bisect_left(others, aired_until_micros(source) - _JOIN_MICROS, key=_aired_micros)
        if not (later := next((s for s in others[at : at + 2] if _joins(source, s)), None)):
            return
        until -= (_aired_micros(later) - _aired_micros(source)) / 1e6
        source, number = later, 0


def _joins(earlier: Source, later: Source) -> bool:
    """Says whether one live source goes on where the other ends, as happens every hour."""
    start = _aired_micros(later)
    return (
        _aired_micros(earlier) < start and abs(aired_until_micros(earlier) - start) < _JOIN_MICROS
    )


def _aired_micros(source: Source) -> int:
    return source.aired_at.ToMicroseconds()


def _backwards(snapshot: Snapshot, place: Place) -> Iterator[tuple[Place, float]]:
    """Yields the shot and those before it, each with the offset of its source's clock."""
    source = snapshot.sources[place[0].table.source_ids(np.array([place[1]]))[0]]
    number, shift = int(place[0].table.numbers[place[1]]), 0.0
    while found := snapshot.locate((source.source_id, number)):
        yield found, shift
        number -= 1
        for earlier in (
            snapshot.live_sources[source.channel] if source.address and not number else ()
        ):
            if _joins(earlier, source):
                shift += (_aired_micros(earlier) - _aired_micros(source)) / 1e6
                source, number = earlier, snapshot.shots_by_source[earlier.source_id]
                break
