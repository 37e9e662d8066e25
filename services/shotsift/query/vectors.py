"""Scores a request's phrases and examples together, so that each embedding is read once."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from shotsift.core.arrays import Doubles
from shotsift.core.memory import reserve
from shotsift.index.layers import EVERY, Places
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.query.evidence import Column, VectorEvidence
from shotsift.query.nearest import FEWER_PHRASES, NearShots, united
from shotsift.query.parallel import shared_map


class Vectors:
    """In a large index, a range is of the likeliest extremes, and a mean of a sample."""

    def __init__(self, evidence: Sequence[VectorEvidence], snapshot: Snapshot) -> None:
        self._vectors = np.stack([some.vector for some in evidence])
        nears = [NearShots(vector, snapshot) for vector in self._vectors]
        indexed = nears[0].segments
        small = [segment for segment in snapshot.segments if segment not in indexed]
        shots = sum(segment.table.size for segment in small)
        # Finding a range takes one more copy of one vector's scores.
        reserve(8 * shots * (len(evidence) + 1), f"scoring {shots:,} shots", FEWER_PHRASES)
        scans = shared_map(lambda segment: segment.similarities(self._vectors, EVERY), small)
        self._scanned = dict(zip(small, scans, strict=True))

        extremes, sample = [near.extremes() for near in nears], nears[0].sample()
        rows = united([*extremes, sample])
        likeliest = sum(map(len, rows.values()))
        reserve(8 * likeliest * len(evidence), f"scoring {likeliest:,} shots", FEWER_PHRASES)
        scores = shared_map(lambda segment: self.read(segment, rows[segment]), [*rows])
        read = dict(zip(rows, scores, strict=True))
        skipped = sum(segment.table.size for segment in indexed)

        def column(at: int) -> Column:
            own = partial(evidence[at].read, snapshot)
            known, count = np.empty(shots), 0
            for scan in scans:
                some = scan[at][~np.isnan(scan[at])]
                known[count : (count := count + len(some))] = some
            known = known[:count]
            ends, sampled = (
                [read[s][at, rows[s].searchsorted(some)] for s, some in chosen.items()]
                for chosen in (extremes[at], sample)
            )
            ends.append(np.array([known.min(), known.max()] if len(known) else []))
            if not len(seen := np.concatenate(ends)):
                return Column(own, 0, 0, 0)
            typical = np.mean([some.mean() for some in sampled] or 0)
            mean = (known.sum() + skipped * typical) / (len(known) + skipped)
            return Column(own, seen.min(), seen.max(), mean, nears[at])

        self.columns = [*map(column, range(len(evidence)))]

    def read(self, segment: Segment, rows: Places) -> Doubles:
        """(vectors, rows)."""
        whole = self._scanned.get(segment)
        return segment.similarities(self._vectors, rows) if whole is None else whole[:, rows]
