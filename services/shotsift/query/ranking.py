"""Finds the best shots for a request, reading no more of the index than it must."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.core.deadline import check_time
from shotsift.core.limits import DEFAULT_WITHIN_SECONDS, GOOD_MATCH
from shotsift.core.memory import memory_scope
from shotsift.index.layers import EVERY, Places
from shotsift.index.segment import Segment
from shotsift.index.snapshot import NumberedPlaces, Snapshot
from shotsift.index.table import ShotTable
from shotsift.query.airings import Airings, airings_of
from shotsift.query.filters import ShotFilter, count_allowed
from shotsift.query.fusion import ceiling, is_additive, keywords
from shotsift.query.hits import raw_at
from shotsift.query.language import Node, Then, pruned, steps_of
from shotsift.query.scoring import Raw, Scoring
from shotsift.query.screening import as_rows, in_all, may_be_sure, may_score, reaches
from shotsift.query.sequences import Sequences
from shotsift.query.shortlist import candidate_count, near_rows
from shotsift.query.sweep import Swept, sweep
from shotsift.query.timelines import Timelines
from shotsift.query.top import TopShots, best_first
from shotsift.v1.query_pb2 import ORDER_NEWEST, ORDER_OLDEST, SearchRequest

# Between batches of this many, only the best shots of a shortlist are kept.
_SCORES_AT_ONCE = 2**20
_SIGNS = {ORDER_NEWEST: 1, ORDER_OLDEST: -1}
# Below the rank of any air time.
_UNDATED_RANK = -1e13
# Fewer are scored as quickly.
_LEAST_SCREENED_ROWS = 2000


@dataclass
class Ranking:
    """Each chain is a shot, with those of any later steps."""

    # (chains, steps, 2).
    chains: NumberedPlaces
    searched: int = 0
    covered: int = 0
    # Of the chains' first shots, if it is at hand.
    raw: Raw | None = None


def least_confidence(request: SearchRequest, *, needs_matches: bool) -> float:
    if request.HasField("min_confidence"):
        return request.min_confidence
    return GOOD_MATCH if needs_matches else 0.0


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
        self._needs_confidence = bool(self._least or scoring.has_captions)
        self._may_sweep = snapshot.shots >= sweep_from
        self._numbers = snapshot.segment_numbers
        self._allowed = shot_filter.masks(snapshot.segments)
        self._searched = snapshot.shots if shot_filter.is_open else count_allowed(self._allowed)
        self._allowed_numbers = np.fromiter(map(self._numbers.__getitem__, self._allowed), np.int64)
        for segment, row in scoring.plan.marked_wrong:
            if segment in self._allowed:
                self._allowed[segment] = in_all(
                    [self._allowed[segment], segment.listed(EVERY) != row]
                )

    def rank(self, depth: int) -> Ranking:
        scoring = self._scoring
        none = np.zeros((0, len(steps_of(scoring.root)), 2), np.int64)
        ranking = Ranking(none, self._searched, self._searched)
        if isinstance(scoring.root, Then):
            ranking.covered -= self._count_unknown(self._allowed)
            ranking.chains = self._best_chains(depth) if self._allowed else none
            return ranking
        swept = None
        # A shortlist holds the best scores, which are not all the matches.
        if not (self._sign or self._needs_confidence):
            swept = (
                self._shortlist(depth) if scoring.has_vectors else self._sweep(scoring.root, depth)
            )
        is_left = np.zeros(len(self._numbers), np.bool_)
        is_left[self._allowed_numbers] = True
        is_left[swept.done if swept else []] = False
        others = [self._snapshot.segments[number] for number in np.flatnonzero(is_left).tolist()]
        ranking.covered -= self._count_unknown(others)
        if self._sign:
            best = self._best_by_time(others, depth)
        else:
            best = self._best_by_score(scoring.root, others, depth)
        best = self._join(ranking, swept, best, depth) if swept else best
        ranking.chains = best[:, None]
        return ranking

    def _count_unknown(self, segments: Iterable[Segment]) -> int:
        scoring = self._scoring
        return count_allowed(
            {
                s: in_all([self._allowed[s], ~scoring.known(s)])
                for s in segments
                if not scoring.covers(s)
            }
        )

    def _best_by_score(self, root: Node, segments: Iterable[Segment], depth: int) -> NumberedPlaces:
        top = TopShots(depth)
        for segment in segments:
            number = self._numbers[segment]
            top.offer(number, *self._serving(root, top.least(number), segment, EVERY))
        return top.best()

    def _best_by_time(self, segments: list[Segment], depth: int) -> NumberedPlaces:
        """The likeliest segments come first, so that most are never read."""
        top = TopShots(depth)
        airings = {s: airings_of(s.table, self._snapshot.sources) for s in segments}
        bounds = {segment: _best_time_rank(airings[segment], self._sign) for segment in segments}
        for segment in sorted(segments, key=bounds.__getitem__, reverse=True):
            number = self._numbers[segment]
            if bounds[segment] >= top.least(number):
                rows, _ = self._serving(self._scoring.root, -np.inf, segment, EVERY)
                ranks = _time_ranks(segment.table, airings[segment], rows, self._sign)
                top.offer(number, rows, ranks)
        return top.best()

    def _best_chains(self, depth: int) -> NumberedPlaces:
        scoring, steps = self._scoring, steps_of(self._scoring.root)
        sequences = Sequences(
            Timelines(self._snapshot, self._allowed),
            lambda step, *rest: self._serving(steps[step], *rest),
            [ceiling(step, scoring.weights, scoring.fusion) for step in steps],
            within_seconds=self._request.within_seconds or DEFAULT_WITHIN_SECONDS,
            additive=is_additive(scoring.fusion),
        )
        return sequences.best(depth, self._sign)

    def _serving(
        self, step: Node, least_score: float, segment: Segment, among: Places
    ) -> tuple[Rows, Doubles]:
        """The rows that pass the filters and are sure enough, with their scores.

        Some that score less than `least_score` are left out.
        """
        check_time()
        scoring, masks = self._scoring, [self._allowed[segment]]
        if segment.count(among) > _LEAST_SCREENED_ROWS or scoring.has_vectors:
            masks.append(may_score(scoring, segment, step, least_score))
            if self._needs_confidence:
                masks.append(may_be_sure(scoring, segment, step, self._least))
        if (mask := in_all(masks)) is not None:
            among = as_rows(mask) if isinstance(among, slice) else among[mask[among]]
        if not segment.count(among):
            return np.zeros(0, np.int64), np.zeros(0)
        raw = scoring.read(segment, among, step)
        scores = scoring.fused(scoring.scaled(raw), step)
        kept = ~np.isnan(scores)
        if self._needs_confidence:
            confidence = scoring.plan.confidence(raw, None if step is scoring.root else step)
            kept &= reaches(confidence, self._least)
        return segment.listed(among)[kept], scores[kept]

    def _sweep(self, root: Node, count: int) -> Swept | None:
        if not self._may_sweep:
            return None
        sealed, numbered = self._snapshot.sealed, self._numbers
        numbers = self._allowed_numbers
        masks = {numbered[s]: mask for s, mask in self._allowed.items() if mask is not None}
        return sweep(
            root,
            self._scoring,
            self._snapshot,
            numbers[numbers < len(sealed.segments)],
            masks,
            count,
        )

    def _shortlist(self, depth: int) -> Swept | None:
        if not (rows := near_rows(self._scoring, self._allowed, depth, self._by_concepts(depth))):
            return None
        done = np.array([self._numbers[segment] for segment in rows])
        scoring = self._scoring
        best = Swept(done, done[:0], done[:0], scoring.read_all([]))
        for parts in _batches(rows, _SCORES_AT_ONCE // len(scoring.columns)):
            with memory_scope():
                kept: Places = EVERY
                if len(best.rows) > depth:
                    scores = scoring.fused(scoring.scaled(best.raw))
                    kept = best_first(scores, depth, best.segments, best.rows)
                raw = scoring.read_all(parts)
                numbers = (np.full(len(some), self._numbers[segment]) for segment, some in parts)
                best = Swept(
                    done,
                    np.concatenate([best.segments[kept], *numbers]),
                    np.concatenate([best.rows[kept], *(some for _, some in parts)]),
                    {k: np.concatenate([best.raw[k][kept], raw[k]]) for k in raw},
                )
        return best

    def _by_concepts(self, depth: int) -> dict[Segment, Rows]:
        """The best shots if the query had only its concepts."""
        scoring, found = self._scoring, {}
        concepts = pruned(scoring.root, lambda keyword: not scoring.columns[keyword].near)
        has_shortcut = any(c.near and c.near.segments for c in scoring.columns.values())
        if concepts and has_shortcut:
            terms = (keyword for keyword, _ in keywords(concepts))
            count = candidate_count(scoring, depth, self._searched, terms)
            if swept := self._sweep(concepts, count):
                numbers, rows = swept.segments, swept.rows
            else:
                numbers, rows = self._best_by_score(concepts, self._allowed, count).T
            found = {self._snapshot.segments[n]: rows[numbers == n] for n in np.unique(numbers)}
        return found

    def _join(
        self, ranking: Ranking, swept: Swept, others: NumberedPlaces, depth: int
    ) -> NumberedPlaces:
        """The best of both, in the order that `fuse` gives them."""
        scoring = self._scoring
        more = raw_at(self._snapshot.places(others), scoring)
        raw = {keyword: np.concatenate([swept.raw[keyword], more[keyword]]) for keyword in more}
        places = np.concatenate([np.stack([swept.segments, swept.rows], axis=1), others])
        order = best_first(scoring.fused(scoring.scaled(raw)), depth, places[:, 0], places[:, 1])
        ranking.raw = {keyword: scores[order] for keyword, scores in raw.items()}
        return places[order]


def _batches(rows: Mapping[Segment, Rows], size: int) -> Iterator[list[tuple[Segment, Rows]]]:
    """Groups whole segments' rows, and ends a batch once it has `size` of them."""
    batch, count = [], 0
    for segment, some in rows.items():
        if len(some):
            batch.append((segment, some))
        if (count := count + len(some)) >= size:
            yield batch
            batch, count = [], 0
    if batch:
        yield batch


def _time_ranks(table: ShotTable, airings: Airings, rows: Rows, sign: int) -> Doubles:
    origins = np.where(airings.is_dated, airings.origins, sign * _UNDATED_RANK)
    return sign * (origins[table.sources_at(rows)] + table.starts[rows])


def _best_time_rank(airings: Airings, sign: int) -> float:
    first, last = airings.span
    return max(last if sign > 0 else -first, _UNDATED_RANK / 2)
