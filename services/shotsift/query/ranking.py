"""Finds the best shots for a request, segment by segment."""

from dataclasses import dataclass

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.core.deadline import check_time
from shotsift.core.limits import DEFAULT_WITHIN_SECONDS, GOOD_MATCH
from shotsift.index.layers import EVERY
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place, Snapshot
from shotsift.query.filters import ShotFilter, air_origins
from shotsift.query.fusion import is_additive
from shotsift.query.language import Node, Then, steps_of
from shotsift.query.scoring import Raw, Scoring
from shotsift.query.sequences import Sequences
from shotsift.v1.query_pb2 import ORDER_NEWEST, ORDER_OLDEST, SearchRequest

_SIGNS = {ORDER_NEWEST: 1, ORDER_OLDEST: -1}
# Below the rank of any air time.
_UNDATED_RANK = -1e13


class TopShots:
    """Memory follows `limit`, not the index. Of equal scores, the one offered first wins."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._threshold = -np.inf
        self._parts: list[tuple[Doubles, Rows, Rows]] = []
        self._held = 0

    def offer(self, segment: int, scores: Doubles, allowed: Bools) -> None:
        rows = np.flatnonzero(allowed & (scores > self._threshold))
        self._parts.append((scores[rows], np.full(len(rows), segment), rows))
        self._held += len(rows)
        if self._held >= 2 * self._limit:
            self._threshold = self._trim()[0][-1]

    def best(self) -> list[tuple[int, int]]:
        """Segment and row, best first."""
        if not self._held:
            return []
        _, segments, rows = self._trim()
        return list(zip(segments.tolist(), rows.tolist(), strict=True))

    def _trim(self) -> tuple[Doubles, Rows, Rows]:
        scores, segments, rows = map(np.concatenate, zip(*self._parts, strict=True))
        order = np.argsort(-scores, kind="stable")[: self._limit]
        self._parts, self._held = [(scores[order], segments[order], rows[order])], len(order)
        return self._parts[0]


@dataclass
class Ranking:
    """Each chain is a shot, with those of any later steps."""

    chains: list[list[Place]]
    searched: int = 0
    covered: int = 0


def least_confidence(request: SearchRequest, *, needs_matches: bool) -> float:
    if request.HasField("min_confidence"):
        return request.min_confidence
    return GOOD_MATCH if needs_matches else 0.0


def rank(
    scoring: Scoring,
    request: SearchRequest,
    snapshot: Snapshot,
    shot_filter: ShotFilter,
    depth: int,
) -> Ranking:
    sign, ranking, top = _SIGNS.get(request.order, 0), Ranking([]), TopShots(depth)
    least = least_confidence(request, needs_matches=bool(sign))
    within = request.within_seconds or DEFAULT_WITHIN_SECONDS
    sequences = Sequences(snapshot, within, is_additive(request.fusion))
    for number, segment in enumerate(snapshot.segments):
        check_time()
        allowed = shot_filter.allowed(segment.table)
        if not allowed.any():
            continue
        raw = scoring.read(segment, EVERY)
        ranking.searched += int(np.count_nonzero(allowed))
        ranking.covered += int(np.count_nonzero(allowed & ~np.isnan(sum(raw.values()))))
        allowed[[row for at, row in scoring.plan.marked_wrong if at is segment]] = False
        steps = [_step_scores(scoring, step, raw, least) for step in steps_of(scoring.root)]
        if len(steps) > 1:
            sequences.offer(segment, steps, allowed)
        else:
            ranks = _time_ranks(segment, snapshot, sign) if sign else steps[0]
            top.offer(number, ranks, allowed & ~np.isnan(steps[0]))
    if isinstance(scoring.root, Then):
        ranking.chains = sequences.best(depth, sign)
    else:
        ranking.chains = [[(snapshot.segments[number], row)] for number, row in top.best()]
    return ranking


def _step_scores(scoring: Scoring, step: Node, raw: Raw, least: float) -> Doubles:
    """NaN for a shot that is not sure enough, or whose captions rule it out."""
    scores = scoring.fused(scoring.scaled(raw), step)
    if not (least or scoring.has_captions):
        return scores
    confidence = scoring.plan.confidence(raw, None if step is scoring.root else step)
    return np.where((confidence >= least) & (confidence > 0), scores, np.nan)


def _time_ranks(segment: Segment, snapshot: Snapshot, sign: int) -> Doubles:
    origins, starts = air_origins(segment.table, snapshot), segment.table.starts
    return np.where(np.isnan(origins), _UNDATED_RANK + sign * starts, sign * (origins + starts))
