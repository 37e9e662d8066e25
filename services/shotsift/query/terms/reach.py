"""Widens moments to the shots that lie within some seconds of them, whatever their segment."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.index.layers import spans
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.index.table import ShotTable
from shotsift.query.terms.meetings import equal_pairs, meetings_of

# Editors cut away from a speaker, and captions lag behind, by about this much.
REACH_SECONDS = 5
# Times are stored in single precision. This keeps out a shot that only touches the reach.
_ROUNDING_SECONDS = 0.005

# Stretches of time that reach past a table's own shots: their sources' hashes, starts and ends.
Stretches = tuple[Rows, Doubles, Doubles]


class Spills(NamedTuple):
    """A segment's stretches, each with its score. The hashes rise."""

    hashes: Rows = np.zeros(0, np.int64)
    starts: Doubles = np.zeros(0)
    ends: Doubles = np.zeros(0)
    scores: Doubles = np.zeros(0)


class Reach:
    """It serves one request."""

    def __init__(self, snapshot: Snapshot, seconds: float) -> None:
        self._snapshot, self._seconds = snapshot, seconds - _ROUNDING_SECONDS

    def widen(
        self, table: ShotTable, shots: Rows, times: Doubles, near: Bools
    ) -> Iterator[Stretches]:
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
                    starts, ends = (outer[last], limits[ended])[::step]
                    yield table.source_hashes[table.sources_at(last)], starts, ends
                    rows, limits = rows[goes_on], limits[goes_on]
                rows += step
                near[rows[is_beyond(limits, inner.take(rows))]] = True

    def widen_shots(self, table: ShotTable, near: Bools) -> list[Stretches]:
        """Does as `widen` for the whole of each shot that is marked in `near`."""
        # Only the ends of a stretch of marked shots can reach any other.
        is_inner = _following(table)
        is_inner[1:-1] &= near[1:] & near[:-1]
        rows = (near & ~(is_inner[1:] & is_inner[:-1])).nonzero()[0]
        times = np.stack([table.starts[rows], table.ends[rows]], axis=1)
        return [*self.widen(table, np.stack([rows, rows], axis=1), times, near)]

    def spilled(
        self, segment: Segment, spills_of: Callable[[Segment], Spills]
    ) -> Iterator[tuple[Rows, float]]:
        """Yields the segment's rows that any segment's spills reach, with their scores."""
        table, meetings = segment.table, meetings_of(self._snapshot, segment)
        for other in meetings.segments:
            if not len((spills := spills_of(other)).hashes):
                continue
            pairs, found = equal_pairs(meetings.hashes, spills.hashes)
            positions, shifts = meetings.positions[pairs], meetings.shifts[pairs]
            starts = spills.starts[found] + shifts + _ROUNDING_SECONDS
            ends = spills.ends[found] + shifts - _ROUNDING_SECONDS
            firsts, stops = table.first_rows[positions], table.end_rows[positions]
            firsts = _bisected(bisect_right, table.ends, starts, firsts, stops)
            stops = _bisected(bisect_left, table.starts, ends, firsts, stops)
            scores = spills.scores[found]
            for score in np.unique(scores[firsts < stops]).tolist():
                yield spans(firsts[scores == score], stops[scores == score]), score


def ends_of_runs(table: ShotTable) -> Bools:
    """Gives the rows that lack a neighbour in this table."""
    follows = _following(table)
    return ~(follows[1:] & follows[:-1])


def _following(table: ShotTable) -> Bools:
    """Says whether each row, and one past the last, is the next shot after the row before it."""
    numbers, firsts, lasts = table.numbers, table.first_rows, table.end_rows - 1
    follows = np.ones(table.size + 1, np.bool_)
    if (numbers[lasts] - numbers[firsts] != lasts - firsts).any():
        follows[1:-1] = np.diff(numbers) == 1
    if table.kept is not None:
        follows[:-1] &= table.kept
    follows[firsts] = follows[-1] = False
    return follows


def spills_from(stretches: Iterable[tuple[Rows, Doubles, Doubles, float]]) -> Spills:
    parts = (Spills(*some[:3], np.full(len(some[0]), some[3])) for some in stretches)
    spills = Spills(*map(np.concatenate, zip(Spills(), *parts, strict=True)))
    order = spills.hashes.argsort()
    return Spills._make(column[order] for column in spills)


def _bisected(
    bisect: Callable[..., int], times: Doubles, wanted: Doubles, firsts: Rows, stops: Rows
) -> Rows:
    """Searches for each wanted time in its own range of rows, which NumPy cannot do."""
    view = repeat(times.view(np.uint8).data.cast("d"))
    return np.fromiter(
        map(bisect, view, wanted.tolist(), firsts.tolist(), stops.tolist()), np.int64
    )
