"""Checks the standing queries against a few shots, for the alerts service."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from shotsift.core.errors import ShotsiftError
from shotsift.index.masks import as_rows, masks_of
from shotsift.index.snapshot import Place, Snapshot, by_segment
from shotsift.query.collect.hits import describe
from shotsift.query.collect.matches import MatchCollector, Matches
from shotsift.query.engine import execute, least_confidence
from shotsift.query.execute.filters import ShotFilter
from shotsift.query.execute.matcher import Matcher
from shotsift.query.plan.plan import Plan
from shotsift.query.plan.planner import Planner
from shotsift.query.terms.protocol import Shard
from shotsift.v1.query_pb2 import Hit, SavedQuery

_REPLAN_SECONDS = 30


@dataclass(frozen=True)
class _Planned:
    query: SavedQuery
    # What the plan rests on: the model, and the banks with roughly how many shots have them.
    basis: object
    plan: Plan
    retry_at: float


class StandingQueries:
    """Keeps their plans from one round to the next."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._planned: dict[str, _Planned] = {}

    def prepare(self, snapshot: Snapshot) -> None:
        """Plans them ahead of any shot, since a phrase may have to load the model."""
        shots = snapshot.shots_by_bank
        basis = snapshot.model, {bank: round(10 * shots[bank] / snapshot.shots) for bank in shots}
        planned = {}
        for key, query in snapshot.queries.items():
            old = self._planned.get(key)
            is_same = old and old.query is query and old.basis == basis
            if old and is_same and time.monotonic() < old.retry_at:
                planned[key] = old
                continue
            try:
                plan, retry_at = self._planner.plan(query.search, snapshot), math.inf
            except ShotsiftError as error:
                logging.getLogger(__name__).warning("%s cannot be checked: %s", query.name, error)
                plan, retry_at = Plan(), time.monotonic() + _REPLAN_SECONDS
            planned[key] = _Planned(query, basis, plan, retry_at)
        self._planned = planned

    def check(self, snapshot: Snapshot, new: Sequence[Place]) -> Iterator[tuple[str, Place, float]]:
        """Yields a query's name, a shot and a confidence, which is NaN if it is not yet known."""
        # Words that end in a new shot make the earlier shots of their run match too.
        count = max((_earlier_shots(some.plan) for some in self._planned.values()), default=0)
        with_earlier = [*_before(snapshot, new, count), *new]
        shards = [Shard(snapshot, masks_of(places)) for places in (new, with_earlier)]
        collectors = {shard: MatchCollector(shard) for shard in shards}
        # All are bound before any is read, so that they share one pass over the embeddings.
        matchers = [(planned.query, _bound(planned, *shards)) for planned in self._planned.values()]
        for query, matcher in matchers:
            if matcher:
                found = execute(collectors[matcher.shard], matcher, matcher.shard)
            else:  # The bank that it needs may be yet to come.
                found = _all_unknown(shards[0])
            for segment, rows, confidences in found:
                wanted = segment.table.stored_micros[rows] > query.since_micros
                if not (shot_filter := ShotFilter(query.search, snapshot)).is_open:
                    wanted &= shot_filter.allowed(segment.table)[rows]
                for row, value in zip(rows[wanted].tolist(), confidences[wanted], strict=True):
                    yield query.name, (segment, row), float(value)

    def describe(self, snapshot: Snapshot, places: Sequence[Place]) -> list[Hit]:
        return describe(places, snapshot)


def _bound(planned: _Planned, new: Shard, with_earlier: Shard) -> Matcher | None:
    if not (plan := planned.plan).root:
        return None
    shard = with_earlier if _earlier_shots(plan) else new
    return Matcher(plan, shard, least_confidence(planned.query.search, needs_matches=True))


def _earlier_shots(plan: Plan) -> int:
    return max((term.earlier_shots for term in plan.terms.values()), default=0)


def _before(snapshot: Snapshot, places: Sequence[Place], count: int) -> list[Place]:
    """Gives up to so many shots before each of these."""
    keys = {
        (source_id, number - step)
        for segment, _, rows in by_segment(places)
        for source_id, number in zip(
            segment.table.source_ids(rows), segment.table.numbers[rows].tolist(), strict=True
        )
        for step in range(1, count + 1)
    }
    return [place for key in keys if (place := snapshot.locate(key))]


def _all_unknown(shard: Shard) -> Matches:
    listed = ((segment, segment.listed(as_rows(mask))) for segment, mask in shard.allowed.items())
    return [(segment, rows, np.full(len(rows), np.nan)) for segment, rows in listed]
