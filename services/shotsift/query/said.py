"""Finds words in captions, also where they run over from one caption or shot into the next."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from shotsift.core.arrays import Doubles
from shotsift.core.deadline import check_time
from shotsift.core.records import aired_until_micros
from shotsift.index.caption_index import END, open_captions, words_of
from shotsift.index.layers import Places
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place, Snapshot, by_segment
from shotsift.query.evidence import Column
from shotsift.v1.records_pb2 import Caption

# After a longer silence, a caption starts something new.
_LONGEST_PAUSE_SECONDS = 10
_TOUCH_SECONDS = 0.05
_NEIGHBOURS = 5


@dataclass
class _Line:
    """A caption, whatever number of shots it was shown over."""

    text: str
    start_seconds: float
    places: list[Place] = field(default_factory=list)


class CaptionEvidence:
    """A shot scores 1 if it shows the words, or a caption that holds some of them in their run."""

    def __init__(self, text: str) -> None:
        self._words = words_of(text)

    def read(self, snapshot: Snapshot, segment: Segment, rows: Places) -> Doubles:
        asked = [(segment, row) for row in np.arange(segment.table.size)[rows].tolist()]
        later = neighbours(snapshot, asked, 1) if len(self._words) > 1 else []
        found = {
            row
            for other, _, some in by_segment([*asked, *later])
            for at, row in self._matches(snapshot, other, some)
            if at is segment
        }
        return _marked(segment, found, rows)

    def confidence(self, raw: Doubles) -> Doubles:
        return raw

    def column(self, snapshot: Snapshot) -> Column:
        found: dict[Segment, set[int]] = defaultdict(set)
        for segment in snapshot.segments:
            check_time()
            for at, row in self._matches(snapshot, segment, slice(None)):
                found[at].add(row)
        mean = sum(map(len, found.values())) / snapshot.shots
        return Column(lambda segment, rows: _marked(segment, found[segment], rows), 0, 1, mean)

    def _matches(self, snapshot: Snapshot, segment: Segment, rows: Places) -> Iterator[Place]:
        words = self._words
        if not (words and len(segment.table.caption_index)):
            return
        with open_captions(segment.table.caption_index) as index:
            whole = index.rows_with(words)
            # Words that began in an earlier shot go on at the start of this one's captions.
            rests = [index.rows_with(words[at:], at_start=True) for at in range(1, len(words))]
            if continuing := set[int]().union(*rests):
                enders = (index.rows_with([word, END]) for word in words[:-1])
                continuing = _following(segment, continuing, whole.union(continuing, *enders))
        yield from ((segment, row) for row in whole)
        for row in continuing if isinstance(rows, slice) else continuing & set(rows.tolist()):
            for track in {caption.track for caption in segment.table.captions(row)}:
                yield from self._run_into(snapshot, (segment, row), track)

    def _run_into(self, snapshot: Snapshot, place: Place, track: str) -> Iterator[Place]:
        lines, wanted = _lines_up_to(snapshot, place, track, len(self._words)), self._words
        owners = [(word, line) for line in lines for word in words_of(line.text)]
        words = [word for word, _ in owners]
        for start in range(len(words) - len(wanted) + 1):
            if words[start : start + len(wanted)] == wanted:
                yield from (at for _, line in owners[start:][: len(wanted)] for at in line.places)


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


def _following(segment: Segment, rows: set[int], earlier: set[int]) -> set[int]:
    """Those that closely follow one of `earlier`, or a shot that this segment lacks."""
    table, later = segment.table, np.array([*rows])
    firsts = [some.start for some in table.rows_by_source.values()]
    after_holes = np.flatnonzero(np.diff(table.numbers) != 1) + 1
    marks = np.unique(np.concatenate([firsts, after_holes, np.array([*earlier]) + 1]))
    nearest = marks[marks.searchsorted(later, "right") - 1]
    return set(
        later[table.starts[later] - table.starts[nearest] <= _LONGEST_PAUSE_SECONDS].tolist()
    )


def _marked(segment: Segment, found: set[int], rows: Places) -> Doubles:
    marks = np.zeros(segment.table.size, np.bool_)
    marks[list(found)] = True
    return marks[rows].astype(np.float64)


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
                lines.insert(0, line := _Line(caption.text, 0))
                words_before -= len(words_of(caption.text)) if place != last else 0
            line.start_seconds = caption.start_seconds + shift
            line.places.append(place)
        if words_before <= 0 and place not in lines[0].places:
            break
    return lines


def _continuation(caption: Caption, shift: float, later: Sequence[_Line]) -> _Line | None:
    """The same caption after a cut. One that was still being typed has grown since."""
    for line in later:
        touches = abs(line.start_seconds - caption.end_seconds - shift) <= _TOUCH_SECONDS
        if touches and line.text.startswith(caption.text[:-1] or caption.text):
            return line
    return None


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
