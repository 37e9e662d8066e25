"""Finds words in captions, also where they run over from one caption or shot into the next."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.core.deadline import check_time
from shotsift.core.memory import reserve
from shotsift.core.records import aired_until_micros
from shotsift.index.caption_index import END, Phrase, rows_saying, words_of
from shotsift.index.layers import EVERY, Places, Test
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place, Snapshot, by_segment
from shotsift.index.table import ShotTable
from shotsift.query.evidence import Column
from shotsift.v1.records_pb2 import Caption

# After a longer silence, a caption starts something new.
_LONGEST_PAUSE_SECONDS = 10
_TOUCH_SECONDS = 0.05
_NEIGHBOURS = 5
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


class CaptionEvidence:
    """A shot scores 1 if it shows the words, or a caption that holds some of them in their run."""

    def __init__(self, text: str) -> None:
        words = self._words = words_of(text)
        # Words that began in an earlier shot go on at the start of this one's captions.
        self._rests = [Phrase(words[at:], at_start=True) for at in range(1, len(words))]
        self._enders = [Phrase([word, END]) for word in words[:-1]]

    def read(self, snapshot: Snapshot, segment: Segment, rows: Places) -> Doubles:
        asked = [(segment, row) for row in segment.listed(rows).tolist()]
        later = neighbours(snapshot, asked, 1) if len(self._words) > 1 else []
        found = self._find(snapshot, ((s, some) for s, _, some in by_segment([*asked, *later])))
        return _marks(segment, found)[rows].astype(np.float64)

    def confidence(self, raw: Doubles) -> Doubles:
        return raw

    def column(self, snapshot: Snapshot) -> Column:
        found = self._find(snapshot, ((segment, EVERY) for segment in snapshot.segments))
        size = sum(rows.nbytes + _ARRAY_BYTES for some in found.values() for rows in some)
        reserve(size, "the shots with these words in their captions", "ask for rarer words")

        def read(segment: Segment, rows: Places) -> Doubles:
            return _marks(segment, found)[rows].astype(np.float64)

        def where(segment: Segment, test: Test) -> Bools:
            return _marks(segment, found, *test(np.arange(2.0)))

        # It has no mean, as captions take no weight.
        return Column(read, 0, 1, math.nan, where=where)

    def _find(self, snapshot: Snapshot, parts: Iterable[tuple[Segment, Places]]) -> _Found:
        """All that these segments have within a shot, and the runs that end in these rows."""
        found: _Found = defaultdict(list)
        runs: list[Place] = []
        for segment, rows in parts if self._words else ():
            check_time()
            table = segment.table
            whole, *rests = rows_saying(table.caption_index, [Phrase(self._words), *self._rests])
            found[segment].append(whole)
            if not self._rests:
                continue
            going_on = np.concatenate(rests)
            if isinstance(rows, slice):
                enders = np.concatenate(rows_saying(table.caption_index, self._enders))
                likely = _following(table, going_on, whole, enders)
            else:
                likely = np.intersect1d(rows, np.concatenate([going_on, whole]))
            runs += self._runs_into(snapshot, segment, likely, going_on)
        for segment, _, some in by_segment(runs):
            found[segment].append(some)
        return found

    def _runs_into(
        self, snapshot: Snapshot, segment: Segment, likely: Rows, going_on: Rows
    ) -> Iterator[Place]:
        """A run's last caption may stay for any number of shots, which are among `going_on`."""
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
        """The index has already found the words where they lie in one caption."""
        lines, wanted = _lines_up_to(snapshot, place, track, len(self._words)), self._words
        owners = [line for line in lines for _ in line.words]
        words = [word for line in lines for word in line.words]
        for start in range(len(words) - len(wanted) + 1):
            end = start + len(wanted)
            if words[start:end] == wanted and owners[start] is not owners[end - 1]:
                yield from (at for line in owners[start:end] for at in line.places)


def neighbours(snapshot: Snapshot, places: Sequence[Place], direction: int) -> list[Place]:
    """The few shots after (1) or before (-1) these, over which a run of words may reach."""
    keys = {
        (source_id, number + direction * step)
        for segment, _, rows in by_segment(places)
        for source_id, number in zip(
            segment.table.source_ids(rows), segment.table.numbers[rows].tolist(), strict=True
        )
        for step in range(1, _NEIGHBOURS + 1)
    }
    return [place for key in sorted(keys) if (place := snapshot.locate(key))]


def _following(table: ShotTable, going_on: Rows, whole: Rows, enders: Rows) -> Rows:
    """The rows into which the words may run from an earlier shot, perhaps a missing one."""
    after_enders = np.concatenate([table.run_starts, enders + 1])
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
    """The shot's captions, after enough earlier ones to hold so many words."""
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
    """Whether this is the same caption after a cut. One that was being typed has grown since."""
    touches = abs(start_seconds - caption.end_seconds - shift) <= _TOUCH_SECONDS
    return touches and text.startswith(caption.text[:-1] or caption.text)


def _backwards(snapshot: Snapshot, place: Place) -> Iterator[tuple[Place, float]]:
    """The shot and those before it, each with what brings its times onto the first one's clock."""
    source = snapshot.sources[place[0].table.source_ids(np.array([place[1]]))[0]]
    number, shift = int(place[0].table.numbers[place[1]]), 0.0
    while found := snapshot.locate((source.source_id, number)):
        yield found, shift
        number -= 1
        if not number and source.address:  # A live channel starts a new source every hour.
            start = source.aired_at.ToMicroseconds()
            for earlier in snapshot.live_sources[source.channel]:
                if earlier.aired_at.ToMicroseconds() < start < aired_until_micros(earlier) + 1e6:
                    shift += (earlier.aired_at.ToMicroseconds() - start) / 1e6
                    source, number = earlier, snapshot.shots_by_source[earlier.source_id]
                    break
