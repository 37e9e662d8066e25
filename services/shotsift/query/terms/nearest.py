"""Candidates for the shots that are nearest to a vector, from the large segments' faiss indexes."""

from collections.abc import Mapping, Sequence

import numpy as np

from shotsift.core.arrays import Bools, Floats, Rows
from shotsift.core.memory import PeakReservation, memory_scope, reserve
from shotsift.core.parallel import shared_map
from shotsift.index.masks import Masks, count_chosen, united
from shotsift.index.quantized import estimate_best, is_quantized, rows_of
from shotsift.index.segment import Segment

_USUAL_FRAMES_A_SEGMENT = 400
# Going deeper takes another pass over a segment. So a large one gives one in so many at once.
_FRAMES_A_CANDIDATE = 100
# Among many segments, each has few of the best. Together they need give no more than this.
_USUAL_FRAMES = 100_000
_DEEPENING = 4
_EXTREME_FRAMES = 100
# An estimate, and its frame's number.
_CANDIDATE_BYTES = 12
# Finding the cut-off copies the estimate.
_CUT_OFF_BYTES = 4
_CAUSE = "the candidates for a phrase or examples"
FEWER_PHRASES = "ask for fewer phrases or hits"


class NearShots:
    """Estimates one vector's best shots in these segments, for one request."""

    def __init__(self, vector: Floats, segments: Sequence[Segment]) -> None:
        self._targets = np.stack([vector, -vector])
        self._depths = {segment: _usual_depth(segment, len(segments)) for segment in segments}
        size = len(self._targets) * sum(self._depths.values()) * _CANDIDATE_BYTES
        reserve(size, _CAUSE, FEWER_PHRASES)
        self.segments = self._depths.keys()
        # Each segment's first pass, which has the best frames and perhaps the worst.
        self._found: dict[Segment, tuple[Floats, Rows]] = {}

    def extremes(self) -> dict[Segment, Rows]:
        """Gives the likeliest best and worst shots. They do not depend on the request's limit."""
        self._scan([*self.segments], self._targets)
        ends = [
            _best(
                {s: (e[end], frames[end]) for s, (e, frames) in self._found.items()},
                _EXTREME_FRAMES,
            )
            for end in (0, 1)
        ]
        return united(ends)

    @memory_scope()
    def best(self, allowed: Masks, shots: int) -> dict[Segment, Rows]:
        """Gives the rows of roughly this many allowed shots, those with the best estimates."""
        sizes = {s: len(s.embeddings[0].vectors.unchecked) for s in self.segments if s in allowed}
        count = shots * sum(sizes.values()) // max(1, sum(s.table.size for s in sizes))
        found: dict[Segment, tuple[Floats, Rows]] = {}
        # How many frames of each segment have been looked at, and the worst of their estimates.
        reached: dict[Segment, tuple[int, float]] = {}

        def keep(segment: Segment, estimates: Floats, frames: Rows) -> None:
            reached[segment] = len(estimates[0]), estimates[0, -1]
            found[segment] = _passing(segment, estimates[0], frames[0], allowed[segment])

        def deepen(segment: Segment) -> None:
            keep(segment, *estimate_best(segment.embeddings[0], self._targets[:1], depths[segment]))

        self._scan([segment for segment in sizes if segment not in self._found], self._targets[:1])
        for segment in sizes:
            keep(segment, *self._found[segment])
        memory = PeakReservation(_CAUSE, FEWER_PHRASES)
        while True:
            least = _cut_off(found, count)
            # One story may fill a segment, and the filters may turn all of its best away.
            depths = {
                segment: _DEEPENING * depth
                for segment, (depth, worst) in reached.items()
                if worst > least and depth < sizes[segment]
            }
            if not depths:
                return _best(found, count)
            # Only the frames that pass the filters are held.
            held = {s: len(frames) for s, (_, frames) in found.items()} | {
                s: min(depth, sizes[s] * count_chosen({s: allowed[s]}) // s.table.size)
                for s, depth in depths.items()
            }
            memory.cover(sum(held.values()) * (_CANDIDATE_BYTES + _CUT_OFF_BYTES))
            shared_map(deepen, [*depths])

    def _scan(self, segments: Sequence[Segment], targets: Floats) -> None:
        found = shared_map(
            lambda s: estimate_best(s.embeddings[0], targets, self._depths[s]), segments
        )
        self._found.update(zip(segments, found, strict=True))


def is_indexed(segment: Segment) -> bool:
    layers = segment.embeddings
    return any(layer.size == segment.table.size and is_quantized(layer) for layer in layers)


def _usual_depth(segment: Segment, segments: int) -> int:
    frames = len(segment.embeddings[0].vectors.unchecked)
    return max(
        _USUAL_FRAMES_A_SEGMENT, min(frames // _FRAMES_A_CANDIDATE, _USUAL_FRAMES // segments)
    )


def _passing(
    segment: Segment, estimates: Floats, frames: Rows, mask: Bools | None
) -> tuple[Floats, Rows]:
    if mask is None:
        return estimates, frames
    kept = mask[rows_of(segment.embeddings[0], frames)]
    return estimates[kept], frames[kept]


def _cut_off(found: Mapping[Segment, tuple[Floats, Rows]], count: int) -> float:
    every = np.concatenate([np.zeros(0, np.float32), *(some for some, _ in found.values())])
    if len(every) <= count:
        return -np.inf
    every.partition(-count)
    return float(every[-count])


def _best(found: Mapping[Segment, tuple[Floats, Rows]], count: int) -> dict[Segment, Rows]:
    least = _cut_off(found, count)
    chosen = {segment: frames[estimates >= least] for segment, (estimates, frames) in found.items()}
    return {s: rows_of(s.embeddings[0], np.sort(f)) for s, f in chosen.items() if len(f)}
