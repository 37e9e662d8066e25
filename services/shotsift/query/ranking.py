"""Finds the best shots for a request, reading no more of the index than it must."""

from dataclasses import dataclass

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.core.deadline import check_time
from shotsift.core.limits import DEFAULT_WITHIN_SECONDS, GOOD_MATCH
from shotsift.index.layers import EVERY, Places
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place, Snapshot
from shotsift.query.filters import ShotFilter, air_origins
from shotsift.query.fusion import is_additive, keywords
from shotsift.query.hits import raw_at
from shotsift.query.language import Node, Then, pruned, steps_of
from shotsift.query.scoring import Raw, Scoring
from shotsift.query.sequences import Sequences
from shotsift.query.shortlist import candidate_count, near_rows, said_rows
from shotsift.query.sweep import Swept, sweep
from shotsift.query.top import TopShots
from shotsift.v1.query_pb2 import ORDER_NEWEST, ORDER_OLDEST, SearchRequest

_SIGNS = {ORDER_NEWEST: 1, ORDER_OLDEST: -1}
# Below the rank of any air time.
_UNDATED_RANK = -1e13


@dataclass
class Ranking:
    """Each chain is a shot, with those of any later steps."""

    chains: list[list[Place]]
    searched: int = 0
    covered: int = 0
    # Of the chains' first shots, if it is at hand.
    raw: Raw | None = None


def least_confidence(request: SearchRequest, *, needs_matches: bool) -> float:
    if request.HasField("min_confidence"):
        return request.min_confidence
    return GOOD_MATCH if needs_matches else 0.0


def reaches(confidence: Doubles, least: float) -> Bools:
    """Captions can rule a shot out at any level."""
    return (confidence >= least) & (confidence > 0)


class Ranker:
    """For one request. From `sweep_from` shots, the compiled loop is worth loading."""

    def __init__(
        self,
        scoring: Scoring,
        request: SearchRequest,
        snapshot: Snapshot,
        shot_filter: ShotFilter,
        sweep_from: int,
    ) -> None:
        self._scoring = scoring
        self._request = request
        self._snapshot = snapshot
        self._sign = _SIGNS.get(request.order, 0)
        self._least = least_confidence(request, needs_matches=bool(self._sign))
        self._may_sweep = snapshot.shots >= sweep_from
        self._numbers = snapshot.segment_numbers
        self._allowed: dict[Segment, Bools | None] = dict.fromkeys(snapshot.segments)
        self._searched = snapshot.shots
        if not shot_filter.is_open:
            masks = {segment: shot_filter.allowed(segment.table) for segment in snapshot.segments}
            self._allowed = {segment: mask for segment, mask in masks.items() if mask.any()}
            self._searched = sum(int(np.count_nonzero(mask)) for mask in masks.values())
        for segment, row in scoring.plan.marked_wrong:
            if segment in self._allowed:
                mask = self._allowed[segment] = self._mask(segment)
                mask[row] = False

    def rank(self, depth: int) -> Ranking:
        scoring, ranking = self._scoring, Ranking([], self._searched, self._searched)
        if isinstance(scoring.root, Then):
            self._rank_sequences(ranking, depth)
            return ranking
        rows, swept = said_rows(scoring, self._allowed), None
        # A shortlist holds the best scores, which are not all the matches.
        if not (rows or self._least or self._sign or scoring.has_captions):
            if any(column.near for column in scoring.columns.values()):
                rows = near_rows(scoring, self._allowed, depth, self._by_concepts(depth))
            else:
                swept = self._sweep(scoring.root, depth)
        done = set(swept.done.tolist()) if swept else set()
        top = TopShots(depth)
        for segment in self._allowed:
            some: Places = rows.get(segment, EVERY)
            if self._numbers[segment] not in done and segment.count(some):
                (scores,), allowed = self._score(segment, some, ranking)
                ranks = (
                    _time_ranks(segment, self._snapshot, self._sign)[some] if self._sign else scores
                )
                top.offer(self._numbers[segment], ranks, allowed & ~np.isnan(scores), some)
        best = self._join(ranking, swept, top.best(), depth) if swept else top.best()
        ranking.chains = [[(self._snapshot.segments[number], row)] for number, row in best]
        return ranking

    def _rank_sequences(self, ranking: Ranking, depth: int) -> None:
        within = self._request.within_seconds or DEFAULT_WITHIN_SECONDS
        sequences = Sequences(self._snapshot, within, is_additive(self._request.fusion))
        for segment in self._allowed:
            sequences.offer(segment, *self._score(segment, EVERY, ranking))
        ranking.chains = sequences.best(depth, self._sign)

    def _score(
        self, segment: Segment, rows: Places, ranking: Ranking
    ) -> tuple[list[Doubles], Bools]:
        """Each step's scores, and which of the rows pass the filters."""
        check_time()
        scoring, allowed = self._scoring, self._mask(segment)[rows]
        raw = scoring.read(segment, rows)
        ranking.covered -= int(np.count_nonzero(allowed & np.isnan(sum(raw.values()))))
        return [_step_scores(scoring, s, raw, self._least) for s in steps_of(scoring.root)], allowed

    def _mask(self, segment: Segment) -> Bools:
        mask = self._allowed[segment]
        return np.ones(segment.table.size, np.bool_) if mask is None else mask

    def _sweep(self, root: Node, count: int) -> Swept | None:
        if not self._may_sweep:
            return None
        sealed, numbered = self._snapshot.sealed, self._numbers
        numbers = np.array([numbered[segment] for segment in self._allowed], np.int64)
        masks = {numbered[s]: mask for s, mask in self._allowed.items() if mask is not None}
        return sweep(
            root,
            self._scoring,
            self._snapshot,
            numbers[numbers < len(sealed.segments)],
            masks,
            count,
        )

    def _by_concepts(self, depth: int) -> dict[Segment, Rows]:
        """The best shots if the query had only its concepts."""
        scoring, found = self._scoring, {}
        concepts = pruned(scoring.root, lambda keyword: not scoring.columns[keyword].near)
        has_shortcut = any(c.near and c.near.segments for c in scoring.columns.values())
        if concepts and has_shortcut:
            count = candidate_count(scoring, depth)
            if swept := self._sweep(concepts, count):
                numbers, rows = swept.segments, swept.rows
            else:
                top = TopShots(count)
                for segment in self._allowed:
                    raw = {
                        k: scoring.columns[k].read(segment, EVERY) for k, _ in keywords(concepts)
                    }
                    scores = scoring.fused(scoring.scaled(raw), concepts)
                    top.offer(self._numbers[segment], scores, self._mask(segment))
                numbers, rows = np.array(top.best(), np.int64).reshape(-1, 2).T
            found = {self._snapshot.segments[n]: rows[numbers == n] for n in np.unique(numbers)}
        return found

    def _join(
        self, ranking: Ranking, swept: Swept, others: list[tuple[int, int]], depth: int
    ) -> list[tuple[int, int]]:
        """The best of both, in the order that `fuse` gives them."""
        scoring, segments = self._scoring, self._snapshot.segments
        more = raw_at([(segments[number], row) for number, row in others], scoring)
        raw = {keyword: np.concatenate([swept.raw[keyword], more[keyword]]) for keyword in more}
        places = np.concatenate(
            [
                np.stack([swept.segments, swept.rows], axis=1),
                np.array(others, np.int64).reshape(-1, 2),
            ]
        )
        order = np.lexsort((places[:, 1], places[:, 0], -scoring.fused(scoring.scaled(raw))))[
            :depth
        ]
        ranking.raw = {keyword: scores[order] for keyword, scores in raw.items()}
        best: list[tuple[int, int]] = places[order].tolist()
        return best


def _step_scores(scoring: Scoring, step: Node, raw: Raw, least: float) -> Doubles:
    """NaN for a shot that is not sure enough, or whose captions rule it out."""
    scores = scoring.fused(scoring.scaled(raw), step)
    if not (least or scoring.has_captions):
        return scores
    confidence = scoring.plan.confidence(raw, None if step is scoring.root else step)
    return np.where(reaches(confidence, least), scores, np.nan)


def _time_ranks(segment: Segment, snapshot: Snapshot, sign: int) -> Doubles:
    origins, starts = air_origins(segment.table, snapshot), segment.table.starts
    return np.where(np.isnan(origins), _UNDATED_RANK + sign * starts, sign * (origins + starts))
