"""A term for a phrase or examples. A shot scores its best frame's product with the vector."""

import operator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from shotsift.core.arrays import Doubles, Floats, Rows
from shotsift.core.memory import reserve
from shotsift.core.parallel import shared_map
from shotsift.index.layers import Places
from shotsift.index.masks import Mask, Masks, as_rows, count_chosen, united
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.query.terms.nearest import FEWER_PHRASES, NearShots, is_indexed
from shotsift.query.terms.protocol import Memo, Shard, Statistics, Term, TermReader, calibrated
from shotsift.v1.records_pb2 import Calibration

# Fewer shots are all read, and so scored exactly.
LEAST_ESTIMATED_SHOTS = 50_000
_SAMPLED_SEGMENTS, _SAMPLED_SHOTS = 8, 32


@dataclass(frozen=True, eq=False)
class VectorTerm(Term):
    vector: Floats
    calibration: Calibration
    # The share of the frames' mean in a shot's score. The best frame has the rest.
    mean_share: float = 0

    def reader(self, shard: Shard) -> TermReader:
        vectors = shard.shared(_Vectors, _Vectors)
        vectors.targets.append(self.vector)
        vectors.mean_shares.append(self.mean_share)
        return _Reader(vectors, len(vectors.targets) - 1)

    def confidence(self, raw: Doubles) -> Doubles:
        return calibrated(raw, self.calibration)


def sampled_rows(snapshot: Snapshot) -> dict[Segment, Rows]:
    """Gives a few rows from all over the index. Some may be of removed shots."""
    embedded = [segment for segment in snapshot.segments if segment.embeddings]
    segments = embedded[:: 1 + len(embedded) // _SAMPLED_SEGMENTS]
    return {s: np.arange(0, s.table.size, 1 + s.table.size // _SAMPLED_SHOTS) for s in segments}


class _Reader(TermReader):
    def __init__(self, vectors: "_Vectors", number: int) -> None:
        self._vectors, self._number = vectors, number

    def statistics(self) -> Statistics:
        return self._vectors.statistics[self._number]

    def read(self, segment: Segment, rows: Places, memo: Memo) -> Doubles:
        if self._vectors not in memo:
            memo[self._vectors] = self._vectors.read(segment, rows)
        scores: Doubles = memo[self._vectors][self._number]
        return scores

    def known(self, segment: Segment) -> Mask:
        return segment.mask_of(segment.embeddings)

    def candidates(self) -> NearShots | None:
        return self._vectors.nears[self._number] if self._vectors.indexed else None


class _Vectors:
    """Scores all of a shard's vector terms together, so that each embedding is read once."""

    def __init__(self, shard: Shard) -> None:
        self.targets: list[Floats] = []
        self.mean_shares: list[float] = []
        self._snapshot, self._allowed = shard.snapshot, shard.allowed
        self._is_large = shard.snapshot.shots >= LEAST_ESTIMATED_SHOTS
        # The allowed segments whose faiss indexes are worth asking.
        is_wide = self._is_large and shard.shots >= LEAST_ESTIMATED_SHOTS
        self.indexed = [*filter(is_indexed, shard.allowed)] if is_wide else []
        self._scanned: dict[Segment, tuple[Places, Doubles]] = {}

    def read(self, segment: Segment, rows: Places) -> Doubles:
        """Gives scores as (vectors, rows)."""
        if segment not in self._scanned:
            return self._similarities(segment, rows)
        own, scores = self._scanned[segment]
        places = rows if isinstance(own, slice) else own.searchsorted(segment.listed(rows))
        return scores[:, places]

    @cached_property
    def nears(self) -> list[NearShots]:
        segments = [*dict.fromkeys([*self.indexed, *filter(is_indexed, self._sample)])]
        return [NearShots(vector, segments) for vector in self.targets]

    @cached_property
    def statistics(self) -> list[Statistics]:
        """In a small index these are exact, and take in every shot.

        In a large one, the mean is that of a sample of the whole index. The range takes in that
        sample, its segments' likeliest extremes, and those of the shots that pass the filters.
        """
        if not self._is_large:
            return self._scan(self._snapshot.every_shot)
        indexed = set(self.indexed)
        scanned = self._scan({s: mask for s, mask in self._allowed.items() if s not in indexed})
        ends = self._measure(united([near.extremes() for near in self.nears]))
        ranges = map(operator.or_, scanned, ends)
        return [
            sample.standing_for(self._snapshot.shots) | Statistics(found.minimum, found.maximum)
            for sample, found in zip(self._measure(self._sample), ranges, strict=True)
        ]

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats]:
        return np.stack(self.targets), np.array(self.mean_shares, np.float32)[:, None]

    def _similarities(self, segment: Segment, rows: Places) -> Doubles:
        return segment.similarities(self._arrays[0], rows, self._arrays[1])

    @cached_property
    def _sample(self) -> dict[Segment, Rows]:
        return sampled_rows(self._snapshot)

    def _scan(self, masks: Masks) -> list[Statistics]:
        """Keeps the scores, since the search will need them all."""
        rows = {segment: as_rows(mask) for segment, mask in masks.items()}
        scores = self._scores(rows, count_chosen(masks))
        self._scanned = {s: (rows[s], found) for s, found in zip(rows, scores, strict=True)}
        return self._merged(scores)

    def _measure(self, rows: dict[Segment, Rows]) -> list[Statistics]:
        kept = {s: s.table.kept_among(r) for s, r in rows.items()}
        scores = self._scores({**kept}, sum(map(len, kept.values())))
        return self._merged([np.hstack(scores)] if scores else [])

    def _scores(self, rows: dict[Segment, Places], shots: int) -> list[Doubles]:
        reserve(8 * shots * (len(self.targets) + 1), f"scoring {shots:,} shots", FEWER_PHRASES)
        return shared_map(lambda s: self._similarities(s, rows[s]), [*rows])

    def _merged(self, scores: list[Doubles]) -> list[Statistics]:
        return [
            reduce(operator.or_, (Statistics.of(some[at]) for some in scores), Statistics())
            for at in range(len(self.targets))
        ]
