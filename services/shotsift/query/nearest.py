"""Candidates for the shots that are nearest to a vector, from the large segments' faiss indexes."""

from collections.abc import Mapping, Sequence

import numpy as np

from shotsift.core.arrays import Bools, Floats, Rows
from shotsift.core.memory import memory_scope, reserve
from shotsift.index.quantized import estimate_best, is_quantized, rows_of
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.query.filters import Allowed
from shotsift.query.parallel import shared_map

# A smaller index is read whole, and so exactly.
LEAST_SHOTS = 50_000
_USUAL_FRAMES_A_SEGMENT = 400
_DEEPENING = 4
_EXTREME_FRAMES = 100
_SAMPLED_SEGMENTS, _SAMPLED_SHOTS = 8, 32
# An estimate, and its frame's number.
_CANDIDATE_BYTES = 12
FEWER_PHRASES = "ask for fewer phrases or hits"


class NearShots:
    """For one request."""

    def __init__(self, vector: Floats, snapshot: Snapshot) -> None:
        self._targets = np.stack([vector, -vector])
        segments = [
            *filter(_is_indexed, snapshot.segments if snapshot.shots >= LEAST_SHOTS else ())
        ]
        _reserve(len(segments) * len(self._targets) * _USUAL_FRAMES_A_SEGMENT)
        found = shared_map(
            lambda s: estimate_best(s.embeddings[0], self._targets, _USUAL_FRAMES_A_SEGMENT),
            segments,
        )
        self._found = dict(zip(segments, found, strict=True))
        self.segments = self._found.keys()

    def extremes(self) -> dict[Segment, Rows]:
        """The likeliest best and worst. They do not depend on the request's limit or filters."""
        ends = [
            _best(
                {s: (e[end], frames[end]) for s, (e, frames) in self._found.items()},
                _EXTREME_FRAMES,
            )
            for end in (0, 1)
        ]
        return united(ends)

    def sample(self) -> dict[Segment, Rows]:
        segments = list(self.segments)[:: 1 + len(self.segments) // _SAMPLED_SEGMENTS]
        return {s: np.arange(0, s.table.size, 1 + s.table.size // _SAMPLED_SHOTS) for s in segments}

    @memory_scope()
    def best(self, allowed: Allowed, shots: int) -> dict[Segment, Rows]:
        """About so many."""
        searched = {s: (e[0], frames[0]) for s, (e, frames) in self._found.items() if s in allowed}
        sizes = {segment: len(segment.embeddings[0].vectors.unchecked) for segment in searched}
        count = shots * sum(sizes.values()) // max(1, sum(s.table.size for s in searched))

        def deepened(segment: Segment) -> tuple[Floats, Rows]:
            depth = _DEEPENING * len(searched[segment][0])
            estimates, frames = estimate_best(segment.embeddings[0], self._targets[:1], depth)
            return estimates[0], frames[0]

        found: dict[Segment, tuple[Floats, Rows]] = {}
        deeper = [*searched]
        while True:
            found |= {s: _passing(s, *searched[s], allowed[s]) for s in deeper}
            least = _cut_off(found, count)
            # One story may fill a segment, and the filters may turn all of its best away.
            deeper = [s for s, (e, _) in searched.items() if e[-1] > least and len(e) < sizes[s]]
            if not deeper:
                return _best(found, count)
            # Each is held once as found, once as filtered, and twice to find the cut-off.
            _reserve(4 * sum(min(_DEEPENING * len(searched[s][0]), sizes[s]) for s in deeper))
            searched |= zip(deeper, shared_map(deepened, deeper), strict=True)


def _reserve(candidates: int) -> None:
    reserve(candidates * _CANDIDATE_BYTES, "the candidates for a phrase or examples", FEWER_PHRASES)


def _is_indexed(segment: Segment) -> bool:
    layers = segment.embeddings
    return any(layer.size == segment.table.size and is_quantized(layer) for layer in layers)


def _passing(
    segment: Segment, estimates: Floats, frames: Rows, mask: Bools | None
) -> tuple[Floats, Rows]:
    if mask is None:
        return estimates, frames
    kept = mask[rows_of(segment.embeddings[0], frames)]
    return estimates[kept], frames[kept]


def _cut_off(found: Mapping[Segment, tuple[Floats, Rows]], count: int) -> float:
    every = np.concatenate([np.zeros(0), *(estimates for estimates, _ in found.values())])
    return float(np.partition(every, -count)[-count]) if len(every) > count else -np.inf


def united(lists: Sequence[Mapping[Segment, Rows]]) -> dict[Segment, Rows]:
    segments = dict.fromkeys(segment for some in lists for segment in some)
    return {s: _distinct(np.concatenate([x[s] for x in lists if s in x])) for s in segments}


def _distinct(rows: Rows) -> Rows:
    """np.unique hashes them, which takes several times as long."""
    rows.sort()
    return np.concatenate([rows[:1], rows[1:][rows[1:] != rows[:-1]]])


def _best(found: Mapping[Segment, tuple[Floats, Rows]], count: int) -> dict[Segment, Rows]:
    least = _cut_off(found, count)
    chosen = {segment: frames[estimates >= least] for segment, (estimates, frames) in found.items()}
    return {s: rows_of(s.embeddings[0], np.sort(f)) for s, f in chosen.items() if len(f)}
