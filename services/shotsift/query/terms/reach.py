"""Widens moments to the shots that lie within some seconds of them, whatever their segment."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.index.table import ShotTable
from shotsift.query.terms.neighbours import adjoining

# Editors cut away from a speaker, and captions lag behind, by about this much.
REACH_SECONDS = 5
# Times are stored in single precision. This keeps out a shot that only touches the reach.
_ROUNDING_SECONDS = 0.005

# By source: the stretches of time that reach past a segment's own shots, each with its score.
Spills = Mapping[str, Sequence[tuple[float, float, float]]]
# A source, one whose words may reach it, the offset of that one's clock, and a segment of it.
_Pair = tuple[str, str, float, Segment]


class Reach:
    """It serves one request."""

    def __init__(self, snapshot: Snapshot, seconds: float) -> None:
        self._snapshot, self._seconds = snapshot, seconds - _ROUNDING_SECONDS

    def widen(
        self, table: ShotTable, shots: Rows, times: Doubles, near: Bools
    ) -> Iterator[tuple[str, float, float]]:
        """Marks in `near` the rows within reach of moments in these shots, both (moments, 2).

        Yields the stretches of a source that are in reach, where the table's shots break off.
        """
        follows = _following(table)
        if table.kept is not None:
            is_kept = table.kept[shots[:, 0]]
            shots, times = shots[is_kept], times[is_kept]
        for side, step in enumerate((-1, 1)):
            outer, inner = (table.starts, table.ends)[::-step]
            # Whether a time lies further out than another.
            is_beyond = np.less if step < 0 else np.greater
            rows, limits = shots[:, side].astype(np.intp), times[:, side] + step * self._seconds
            while len(inside := is_beyond(limits, outer.take(rows)).nonzero()[0]):
                rows, limits = rows.take(inside), limits.take(inside)
                if not (goes_on := follows[side:].take(rows)).all():
                    last = rows[ended := ~goes_on]
                    stretches = (outer[last].tolist(), limits[ended].tolist())[::step]
                    yield from zip(table.source_ids(last), *stretches, strict=True)
                    rows, limits = rows[goes_on], limits[goes_on]
                rows += step
                near[rows[is_beyond(limits, inner.take(rows))]] = True

    def widen_shots(self, table: ShotTable, near: Bools) -> list[tuple[str, float, float]]:
        """Does as `widen` for the whole of each shot that is marked in `near`."""
        # Only the ends of a stretch of marked shots can reach any other.
        is_inner = _following(table)
        is_inner[1:-1] &= near[1:] & near[:-1]
        rows = (near & ~(is_inner[1:] & is_inner[:-1])).nonzero()[0]
        times = np.stack([table.starts[rows], table.ends[rows]], axis=1)
        return [*self.widen(table, np.stack([rows, rows], axis=1), times, near)]

    def spilled(
        self, segment: Segment, spills_of: Callable[[Segment], Spills]
    ) -> Iterator[tuple[slice, float]]:
        """Yields the segment's rows that any segment's spills reach, with their scores."""
        table, spills = segment.table, dict[Segment, Spills]()
        starts, ends = (x.view(np.uint8).data.cast("d") for x in (table.starts, table.ends))
        for source_id, other_id, shift, other in self._beside(segment):
            if other not in spills:
                spills[other] = spills_of(other)
            for start, end, score in spills[other].get(other_id, ()):
                rows = table.rows_by_source[source_id]
                first = bisect_right(ends, start + shift + _ROUNDING_SECONDS, rows.start, rows.stop)
                stop = bisect_left(starts, end + shift - _ROUNDING_SECONDS, first, rows.stop)
                if first < stop:
                    yield slice(first, stop), score

    def _beside(self, segment: Segment) -> list[_Pair]:
        """Pairs each of its sources with itself and those that meet it, in all their segments."""
        snapshot = self._snapshot
        known: dict[Segment, list[_Pair]] = snapshot.derived.setdefault(Reach, {})
        if segment not in known:
            known[segment] = [
                (own, *found, other)
                for own in segment.table.rows_by_source
                for found in ((own, 0.0), adjoining(snapshot, own, -1), adjoining(snapshot, own, 1))
                if found
                for other in snapshot.segments_of(found[0])
            ]
        return known[segment]


def ends_of_runs(table: ShotTable) -> Bools:
    """Gives the rows that lack a neighbour in this table."""
    follows = _following(table)
    return ~(follows[1:] & follows[:-1])


def _following(table: ShotTable) -> Bools:
    """Says whether each row, and one past the last, is the next shot after the row before it."""
    follows, numbers = np.zeros(table.size + 1, np.bool_), table.numbers
    for rows in table.rows_by_source.values():
        first, last = rows.start, rows.stop - 1
        is_whole = numbers.item(last) - numbers.item(first) == last - first
        follows[first + 1 : last + 1] = is_whole or np.diff(numbers[first : last + 1]) == 1
    return follows


def spills_from(stretches: Iterable[tuple[str, float, float, float]]) -> Spills:
    spills = defaultdict(list)
    for source_id, start, end, score in set(stretches):
        spills[source_id].append((start, end, score))
    return spills
