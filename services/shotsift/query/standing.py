"""Checks the standing queries against a few shots, for the alerts service."""

import logging
import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from shotsift.core.arrays import Doubles
from shotsift.core.errors import ShotsiftError
from shotsift.index.masks import as_rows, masks_of
from shotsift.index.snapshot import Place, Snapshot, by_segment
from shotsift.models.spec import LOOK_FROM_CONFIDENCE
from shotsift.query.collect.hits import describe
from shotsift.query.collect.matches import MatchCollector, Matches
from shotsift.query.engine import execute, least_confidence
from shotsift.query.execute.filters import ShotFilter
from shotsift.query.execute.matcher import Matcher
from shotsift.query.look.questions import Case, Questions
from shotsift.query.look.queue import LookQueue
from shotsift.query.parse.language import Keyword
from shotsift.query.plan.plan import Plan
from shotsift.query.plan.planner import Planner
from shotsift.query.terms.protocol import Shard
from shotsift.v1.query_pb2 import Hit, SavedQuery, SecondLook

_REPLAN_SECONDS = 30
_WARMED_TEXTS = 256
_ONLY_TEXT = re.compile(r'(?:\w+:"[^"]*"|and|or|not|[ ()])*')

# A query's name, a shot, its confidence and its second look. A confidence that is not yet known is
# NaN, and then there is a look only if that is what the shot waits for.
Finding = tuple[str, Place, float, SecondLook | None]


@dataclass(frozen=True)
class _Planned:
    query: SavedQuery
    # What the plan rests on: the model, and the banks with roughly how many shots have them.
    basis: object
    questions: Questions
    retry_at: float

    @property
    def plan(self) -> Plan:
        return self.questions.plan


class StandingQueries:
    """Keeps their plans from one round to the next."""

    def __init__(self, planner: Planner, looks: LookQueue | None = None) -> None:
        """Without `looks`, every alert that rests on the picture is unchecked."""
        self._planner = planner
        self._looks = looks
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
            planned[key] = _Planned(query, basis, Questions(plan, snapshot), retry_at)
        self._planned = planned
        if self._looks:
            texts = (k.text for some in planned.values() for k in some.questions.askable)
            if not snapshot.segments:  # No query has terms yet, so go by how it was read.
                readings = (some.plan.response.interpretation for some in planned.values())
                texts = (reading for reading in readings if not _ONLY_TEXT.fullmatch(reading))
            self._looks.expect([*islice(texts, _WARMED_TEXTS)], snapshot.model)

    def take_news(self) -> bool:
        """Says whether the wait for some look has ended since the last call."""
        return self._looks is not None and self._looks.take_news()

    def check(self, snapshot: Snapshot, new: Sequence[Place]) -> Iterator[Finding]:
        """Yields the matches, and the shots that cannot be judged yet. It waits for no look."""
        # Words that end in a new shot make the earlier shots of their run match too.
        count = max((_earlier_shots(some.plan) for some in self._planned.values()), default=0)
        with_earlier = [*_before(snapshot, new, count), *new]
        shards = [Shard(snapshot, masks_of(places)) for places in (new, with_earlier)]
        collectors = {shard: MatchCollector(shard) for shard in shards}
        # All are bound before any is read, so that they share one pass over the embeddings.
        matchers = [(planned, self._bound(planned, *shards)) for planned in self._planned.values()]
        for planned, matcher in matchers:
            query = planned.query
            if matcher:
                found = execute(collectors[matcher.shard], matcher, matcher.shard)
            else:  # The bank that it needs may be yet to come.
                found = _all_unknown(shards[0])
            for segment, rows, confidences in found:
                wanted = segment.table.stored_micros[rows] > query.since_micros
                if not (shot_filter := ShotFilter(query.search, snapshot)).is_open:
                    wanted &= shot_filter.allowed(segment.table)[rows]
                for row in rows[wanted & np.isnan(confidences)].tolist():
                    yield query.name, (segment, row), math.nan, None
                if matcher and len(known := rows[wanted & ~np.isnan(confidences)]):
                    terms = collectors[matcher.shard].term_confidences(matcher, segment, known)
                    for at, row in enumerate(known.tolist()):
                        own = {keyword: some[at] for keyword, some in terms.items()}
                        yield from self._judge(planned, matcher, (segment, row), own)

    def describe(self, snapshot: Snapshot, places: Sequence[Place]) -> list[Hit]:
        return describe(places, snapshot)

    def _bound(self, planned: _Planned, new: Shard, with_earlier: Shard) -> Matcher | None:
        if not (plan := planned.plan).root:
            return None
        least = least_confidence(planned.query.search, needs_matches=True)
        if self._looks and planned.questions.askable:
            least = min(least, LOOK_FROM_CONFIDENCE)
        return Matcher(plan, with_earlier if _earlier_shots(plan) else new, least)

    def _judge(
        self, planned: _Planned, matcher: Matcher, place: Place, own: Mapping[Keyword, Doubles]
    ) -> Iterator[Finding]:
        """Decides on a shot that is likely enough to match, or to be worth a look."""
        name, key = planned.query.name, place[0].table.facts(place[1])[1:3]
        least = least_confidence(planned.query.search, needs_matches=True)
        first = {k: float(matcher.with_unknown_filled(k, value)) for k, value in own.items()}
        case = Case(planned.questions, [key], first, matcher.least_confidence)
        verdict: tuple[float, SecondLook] | None = case.first_confidence, case.without_look()
        if self._looks and case.views:
            verdict = self._looks.verdict(name, case, least)
        if verdict is None:
            yield name, place, math.nan, case.without_look()
        elif verdict[0] >= least:
            yield name, place, *verdict
        elif matcher.shard.snapshot.sources[key[0]].late_text and np.isnan(sum(own.values())):
            yield name, place, math.nan, None  # Words that are yet to come may make it match.


def _earlier_shots(plan: Plan) -> int:
    return max((5 * bool(term.context_seconds()[0]) for term in plan.terms.values()), default=0)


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
