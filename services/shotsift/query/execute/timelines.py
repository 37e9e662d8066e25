"""Finds shots by their moment on a timeline: a channel by air time, or else one file."""

from collections.abc import Iterable, Iterator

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
        self._firsts, self._lasts = timelines + 1j * np.hstack([some.spans for some in airings])
        self._first_runs = np.cumsum([0, *(len(some.origins) for some in airings)])

    def moments(self, segment: Segment, rows: Rows) -> tuple[Moments, Moments]:
        """Gives when these shots start and end."""
        table, number = segment.table, self._numbers[segment]
        origins = self._origins[self._first_runs[number] + table.sources_at(rows)]
        return origins + 1j * table.starts[rows], origins + 1j * table.ends[rows]

    def starting(self, opens: Moments, closes: Moments) -> Iterator[tuple[Segment, Rows]]:
        """Yields each segment's rows that start in any of these windows from `joined`."""
        firsts, lasts = closes.searchsorted(self._firsts), opens.searchsorted(self._lasts, "right")
        runs, windows = np.repeat(np.arange(len(firsts)), lasts - firsts), spans(firsts, lasts)
        times = np.stack([opens[windows].imag, closes[windows].imag]) - self._origins[runs].imag
        bounds = runs.searchsorted(self._first_runs)
        for number in np.diff(bounds).nonzero()[0].tolist():
            own = slice(bounds[number], bounds[number + 1])
            sources = runs[own] - self._first_runs[number]
            segment = self.segments[number]
            yield segment, _rows_starting(segment.table, sources, times[:, own])


def joined(opens: Moments, closes: Moments) -> tuple[Moments, Moments]:
    """Widens windows to allow for rounding, and makes one of those that overlap.

    Both the openings and the closings must rise.
    """
    opens, closes = opens - 1j * _ROUNDING_SECONDS, closes + 1j * _ROUNDING_SECONDS
    is_apart = np.ones(len(opens) + 1, np.bool_)
    is_apart[1:-1] = opens[1:] > closes[:-1]
    return opens[is_apart[:-1]], closes[is_apart[1:]]


def _rows_starting(table: ShotTable, sources: Rows, times: Doubles) -> Rows:
    """Gives the rows that start in separate windows, (2, windows), in their sources' seconds."""
    # One clock for the whole table, on which each source has a stretch of its own.
    low, high = table.starts.min() - 1, table.starts.max() + 1
    shifts = np.arange(len(table.first_rows)) * (high - low)
    clock = table.starts + shifts.repeat(np.diff([0, *table.first_rows[1:], table.size]))
    order = None if (clock[1:] >= clock[:-1]).all() else clock.argsort()
    rows = spans(*clock.searchsorted(times.clip(low, high) + shifts[sources], sorter=order))
    return rows if order is None else np.sort(order[rows])
