"""Finds shots by their moment on a timeline: a channel by air time, or else one file."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from shotsift.core.arrays import Doubles, Rows
from shotsift.index.layers import spans
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.index.table import ShotTable
from shotsift.query.execute.airings import airings_of

# A timeline's number and a time. A complex number sorts by its real part first, so each timeline
# keeps to itself.
Moments = NDArray[np.complex128]

_ROUNDING_SECONDS = 1e-3


class Timelines:
    """It serves one request. Here a run is one source's shots in one segment."""

    def __init__(self, snapshot: Snapshot, segments: Iterable[Segment]) -> None:
        self.segments = list(segments)
        self._numbers = {segment: number for number, segment in enumerate(self.segments)}
        airings = [airings_of(segment.table, snapshot.sources) for segment in self.segments]
        timelines = np.concatenate([some.timelines for some in airings])
        self._origins = timelines + 1j * np.concatenate([some.origins for some in airings])
        firsts, lasts = timelines + 1j * np.hstack([some.spans for some in airings])
        # The runs by their start, so that a window finds its own without a look at the others.
        self._runs = firsts.argsort(kind="stable")
        self._firsts, self._lasts = firsts[self._runs], lasts[self._runs]
        self._reached = np.maximum.accumulate(self._lasts)
        self._first_runs = np.cumsum([0, *(len(some.origins) for some in airings)])

    def moments(self, segment: Segment, rows: Rows) -> tuple[Moments, Moments]:
        """Gives when these shots start and end."""
        table, number = segment.table, self._numbers[segment]
        origins = self._origins[self._first_runs[number] + table.sources_at(rows)]
        return origins + 1j * table.starts[rows], origins + 1j * table.ends[rows]

    def longest_seconds(self) -> float:
        """Gives the length of the longest shot."""
        return max(_layout_of(segment.table).longest_seconds for segment in self.segments)

    def starting(self, opens: Moments, closes: Moments) -> Iterator[tuple[Segment, Rows]]:
        """Yields each segment's rows that start in any of these windows from `joined`."""
        runs, windows = self._overlapping(opens, closes)
        times = np.stack([opens[windows].imag, closes[windows].imag]) - self._origins[runs].imag
        bounds = runs.searchsorted(self._first_runs)
        for number in np.diff(bounds).nonzero()[0].tolist():
            own = slice(bounds[number], bounds[number + 1])
            sources = runs[own] - self._first_runs[number]
            segment = self.segments[number]
            yield segment, _rows_starting(segment.table, sources, times[:, own])

    def _overlapping(self, opens: Moments, closes: Moments) -> tuple[Rows, Rows]:
        """Gives each run and window that overlap, in that order."""
        firsts = self._reached.searchsorted(opens)
        lasts = np.maximum(self._firsts.searchsorted(closes, "right"), firsts)
        at, windows = spans(firsts, lasts), np.arange(len(opens)).repeat(lasts - firsts)
        overlaps = self._lasts[at] >= opens[windows]
        runs, windows = self._runs[at[overlaps]], windows[overlaps]
        return runs[order := runs.argsort(kind="stable")], windows[order]


def joined(opens: Moments, closes: Moments) -> tuple[Moments, Moments]:
    """Widens windows to allow for rounding, and makes one of those that overlap.

    Both the openings and the closings must rise.
    """
    opens, closes = opens - 1j * _ROUNDING_SECONDS, closes + 1j * _ROUNDING_SECONDS
    is_apart = np.ones(len(opens) + 1, np.bool_)
    is_apart[1:-1] = opens[1:] > closes[:-1]
    return opens[is_apart[:-1]], closes[is_apart[1:]]


class _Layout(NamedTuple):
    # The rows by source and start, or None if they are in that order already.
    order: Rows | None
    longest_seconds: float


_layouts: WeakKeyDictionary[ShotTable, _Layout] = WeakKeyDictionary()


def _layout_of(table: ShotTable) -> _Layout:
    if (layout := _layouts.get(table)) is None:
        goes_back = np.append(False, table.starts[1:] < table.starts[:-1])
        goes_back[table.sources.bounds[:-1]] = False
        order = None
        if goes_back.any():
            sizes = np.diff(table.sources.bounds)
            order = np.lexsort((table.starts, np.arange(len(sizes)).repeat(sizes)))
        layout = _layouts[table] = _Layout(order, float((table.ends - table.starts).max()))
    return layout


def _rows_starting(table: ShotTable, sources: Rows, times: Doubles) -> Rows:
    """Gives the rows that start in separate windows, (2, windows), in their sources' seconds."""
    order, ends = _layout_of(table).order, table.end_rows[sources]
    starts = table.starts if order is None else table.starts[order]
    # A binary search of all windows at once, each within its own source's rows.
    edges = np.tile(table.first_rows[sources], (2, 1))
    for bit in reversed(range(int((ends - edges[0]).max()).bit_length())):
        further = np.minimum(edges + (1 << bit), ends)
        edges = np.where(starts.take(further - 1) < times, further, edges)
    rows = spans(*edges)
    return rows if order is None else np.sort(order[rows])
