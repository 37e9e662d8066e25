"""`A then B`: shots that follow one another on a channel, or in a file that has none."""

from collections.abc import Sequence

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place, Snapshot

# Times are rounded, and two sources of one channel do not meet exactly.
_SLACK_SECONDS = 0.05


class Sequences:
    """Takes each step's score for every shot, and finds the best chain from each first shot."""

    def __init__(self, snapshot: Snapshot, within_seconds: float, additive: bool) -> None:
        self._snapshot = snapshot
        self._within = within_seconds
        self._combine = np.add if additive else np.multiply
        self._timelines: dict[tuple[str, str], int] = {}
        self._segments: list[Segment] = []
        self._parts: list[tuple[Rows, Rows, Rows, Doubles, Doubles, Doubles]] = []

    def offer(self, segment: Segment, steps: Sequence[Doubles], allowed: Bools) -> None:
        """A shot that cannot serve for a step has NaN there."""
        table, scores = segment.table, np.stack(steps, axis=1)
        timelines, origins = np.zeros(table.size, np.int64), np.zeros(table.size)
        for source_id, some in table.rows_by_source.items():
            source, part = self._snapshot.sources[source_id], slice(some.start, some.stop)
            is_on_air = source.channel and source.HasField("aired_at")
            name = ("channel", source.channel.casefold()) if is_on_air else ("file", source_id)
            timelines[part] = self._timelines.setdefault(name, len(self._timelines))
            origins[part] = source.aired_at.ToMicroseconds() / 1e6
        rows = np.flatnonzero(allowed & ~np.isnan(scores).all(axis=1))
        starts, ends = ((times + origins)[rows] for times in (table.starts, table.ends))
        numbers = np.full(len(rows), len(self._segments))
        self._segments.append(segment)
        self._parts.append((numbers, rows, timelines[rows], starts, ends, scores[rows]))

    def best(self, limit: int, sign: int = 0) -> list[list[Place]]:
        """By score, or with a `sign` by the first shot's time: 1 for the newest first."""
        if not self._parts:
            return []
        numbers, rows, timelines, starts, ends, scores = map(
            np.concatenate, zip(*self._parts, strict=True)
        )
        order = np.lexsort((starts, timelines))
        # A complex number sorts by its real part first, so each timeline keeps to itself.
        keys, after = (timelines[order] + 1j * times[order] for times in (starts, ends))
        firsts = np.maximum(
            keys.searchsorted(after - 1j * _SLACK_SECONDS), np.arange(len(order)) + 1
        )
        lasts = keys.searchsorted(after + 1j * (self._within + _SLACK_SECONDS), "right")
        totals = [scores[order, -1]]
        for step in reversed(range(scores.shape[1] - 1)):
            totals.insert(0, self._combine(scores[order, step], _best_in(totals[0], firsts, lasts)))
        found = np.flatnonzero(~np.isnan(totals[0]))
        ranks = sign * starts[order] if sign else totals[0]
        chains = []
        for at in found[np.argsort(-ranks[found], kind="stable")[:limit]].tolist():
            chain = [at]
            for later in totals[1:]:
                first, last = firsts[chain[-1]], lasts[chain[-1]]
                chain.append(first + np.nanargmax(later[first:last]))
            chains.append([(self._segments[numbers[n]], int(rows[n])) for n in order[chain]])
        return chains


def _best_in(scores: Doubles, firsts: Rows, lasts: Rows) -> Doubles:
    """The maximum of each range, or NaN for one that holds no score."""
    if not len(scores):
        return scores
    bounds = np.stack([firsts, lasts], axis=1).ravel()
    best = np.fmax.reduceat(np.append(scores, np.nan), bounds)[::2]
    return np.where(firsts < lasts, best, np.nan)
