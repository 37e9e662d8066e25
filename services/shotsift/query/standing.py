"""Checks the standing queries against a few shots, for the alerts service."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache
from itertools import islice, product, takewhile

import numpy as np

from shotsift.core.arrays import Doubles
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.core.records import query_key
from shotsift.index.masks import as_rows, masks_of
from shotsift.index.snapshot import Place, Snapshot
from shotsift.index.view import IndexView
from shotsift.models.spec import LOOK_FROM_CONFIDENCE
from shotsift.query.collect.hits import describe
from shotsift.query.collect.matches import MatchCollector, Matches
from shotsift.query.collect.protocol import execute
from shotsift.query.collect.quoting import add_quotes
from shotsift.query.collect.takes import Takes
from shotsift.query.execute.filters import ShotFilter
from shotsift.query.execute.matcher import Matcher, least_confidence
from shotsift.query.look.questions import Case, Questions
from shotsift.query.look.queue import LookQueue
from shotsift.query.parse.language import Keyword
from shotsift.query.plan.overview import overview_of
from shotsift.query.plan.plan import Plan
from shotsift.query.plan.planner import Planner
from shotsift.query.plan.reading import read
from shotsift.query.terms.neighbours import is_surrounded, within
from shotsift.query.terms.protocol import Shard
from shotsift.v1.query_pb2 import Hit, SavedQuery, SearchResponse, SecondLook, Selection
from shotsift.v1.shards_pb2 import Overview

_REPLAN_SECONDS = 30
_WARMED_TEXTS = 256
# After this long, the shot that would follow is taken never to come.
_NEIGHBOUR_WAIT_SECONDS = 120
_ONLY_TEXT = re.compile(r'(?:\w+:"[^"]*"(?:~\d*)?|and|or|not|[ ()])*')

# A query's name, a shot, its confidence and its second look. A confidence that is not yet known is
# NaN, and then there is a look only if that is what the shot waits for.
Finding = tuple[str, Place, float, SecondLook | None]


@dataclass(frozen=True)
class _Planned:
    query: SavedQuery
    basis: object
    questions: Questions
    retry_at: float
    # Whether it can no longer be read, so that no shot need wait for it.
    is_refused: bool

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

    def prepare(
        self, snapshot: Snapshot, whole: Callable[[], IndexView], overview: Overview | None = None
    ) -> None:
        """Plans them ahead of any shot, since a phrase may have to load the model.

        It plans on `whole`, which has all shards, so that each shard reads a query the same way.
        Their recent `overview` tells it when another shard has changed that.
        """
        whole = cache(whole)
        basis = _basis(overview_of(snapshot)), overview and _basis(overview)
        planned = {}
        for key, query in sorted(snapshot.queries.items()):
            old = self._planned.get(key)
            is_same = old and old.query is query and old.basis == basis
            if old and is_same and time.monotonic() < old.retry_at:
                planned[key] = old
                continue
            is_refused, every = False, whole()
            try:
                plan, retry_at = self._planner.plan(query.search, every), math.inf
            except ShotsiftError as error:
                logging.getLogger(__name__).warning("%s cannot be checked: %s", query.name, error)
                plan, retry_at = Plan(), time.monotonic() + _REPLAN_SECONDS
                is_refused = not self._is_readable(query, every)
            planned[key] = _Planned(query, basis, Questions(plan, snapshot), retry_at, is_refused)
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

    def check(
        self, snapshot: Snapshot, new: Sequence[Place], late: Mapping[Place, Set[int]]
    ) -> Iterator[Finding]:
        """Yields the matches, and the shots that cannot be judged yet. It waits for no look.

        `late` has the kinds of text that have just come for shots that were checked before.
        """
        plans = [planned.plan for planned in self._planned.values()]
        seconds = max((t.context_seconds for plan in plans for t in plan.terms.values()), default=0)

        @cache
        def shard_for(kinds: frozenset[int], has_context: bool) -> Shard:
            places = {*new, *(place for place, some in late.items() if kinds & some)}
            around = _around(snapshot, places, seconds) if has_context else ()
            return Shard(snapshot, masks_of([*places, *around]))

        def bound(planned: _Planned) -> Matcher | None:
            if not (plan := planned.plan).root:
                return None
            kinds = frozenset(kind for term in plan.terms.values() for kind in term.kinds)
            shard = shard_for(kinds, any(term.context_seconds for term in plan.terms.values()))
            least = least_confidence(planned.query.search, needs_matches=True)
            if self._looks and planned.questions.askable:
                least = min(least, LOOK_FROM_CONFIDENCE)
            return Matcher(plan, shard, least)

        # All are bound before any is read, so that they share one pass over the embeddings.
        matchers = [(some, bound(some)) for some in self._planned.values() if not some.is_refused]
        collector_of, unchecked = cache(MatchCollector), set(new)
        for planned, matcher in matchers:
            query = planned.query
            if matcher:
                found = execute(collector_of(matcher.shard), matcher, matcher.shard)
            else:  # The bank that it needs may be yet to come.
                found = _all_unknown(shard_for(frozenset(), False))
            for segment, rows, confidences in found:
                wanted = segment.table.stored_micros[rows] > query.since_micros
                if not (shot_filter := ShotFilter(query.search, snapshot)).is_open:
                    wanted &= shot_filter.allowed(segment.table)[rows]
                for row in rows[wanted & np.isnan(confidences)].tolist():
                    yield query.name, (segment, row), math.nan, None
                if matcher and len(known := rows[wanted & ~np.isnan(confidences)]):
                    terms = collector_of(matcher.shard).term_confidences(matcher, segment, known)
                    for at, row in enumerate(known.tolist()):
                        own = {keyword: some[at] for keyword, some in terms.items()}
                        if (segment, row) in unchecked or _rests_on_text(matcher, own):
                            yield from self._judge(planned, matcher, (segment, row), own)

    def describe(self, snapshot: Snapshot, places: Sequence[Place]) -> list[Hit]:
        return describe(places, snapshot)

    def takes(self, snapshot: Snapshot) -> Callable[[Place], Place | None]:
        return Takes(snapshot).first_of

    def quote(
        self, snapshot: Snapshot, name: str, hits: Sequence[Hit], places: Sequence[Place]
    ) -> None:
        plan = self._planned[query_key(name)].plan
        if plan.root and any(term.kinds for term in plan.terms.values()):
            matcher = Matcher(plan, Shard(snapshot, masks_of(places)), 0)
            add_quotes(hits, places, matcher, plan.root)

    def _is_readable(self, query: SavedQuery, snapshot: IndexView) -> bool:
        """One that is may fail only for now, as its model or a bank that it names may yet come."""
        try:
            read(
                query.search.query, self._planner.selector(Selection(), snapshot), SearchResponse()
            )
        except ShotsiftError as error:
            return not isinstance(error, BadInputError)
        return True

    def _judge(
        self, planned: _Planned, matcher: Matcher, place: Place, own: Mapping[Keyword, Doubles]
    ) -> Iterator[Finding]:
        """Decides on a shot that is likely enough to match, or to be worth a look."""
        name, key = planned.query.name, place[0].table.facts(place[1])[1:3]
        least = least_confidence(planned.query.search, needs_matches=True)
        if unheard := _yet_to_be_heard(planned, matcher.shard.snapshot, place):
            own, heard = {**own, **dict.fromkeys(unheard, np.array(np.nan))}, own
            if _confidence(matcher, own) < _confidence(matcher, heard):
                yield name, place, math.nan, None
                return
        first = {k: float(matcher.with_unknown_filled(k, value)) for k, value in own.items()}
        case = Case(planned.questions, [key], first, matcher.least_confidence)
        verdict: tuple[float, SecondLook] | None = case.first_confidence, case.without_look()
        if self._looks and case.views:
            verdict = self._looks.verdict(name, case, least)
        if verdict is None:
            yield name, place, math.nan, case.without_look()
        elif verdict[0] >= least:
            yield name, place, *verdict


def _basis(shots: Overview) -> object:
    """Gives what a plan rests on. The share of the shots that have each bank counts roughly."""
    shares = {bank: round(10 * count / shots.shots) for bank, count in shots.shots_by_bank.items()}
    return shots.model, shares, shots.has_text, shots.is_unmigrated, shots.has_segments


def _confidence(matcher: Matcher, own: Mapping[Keyword, Doubles]) -> float:
    filled = {keyword: matcher.with_unknown_filled(keyword, some) for keyword, some in own.items()}
    return float(matcher.plan.combine(filled))


def _rests_on_text(matcher: Matcher, own: Mapping[Keyword, Doubles]) -> bool:
    """If not, the shot got its verdict when it was new."""
    unknown = {k: np.array(np.nan) for k, term in matcher.plan.terms.items() if term.kinds}
    return _confidence(matcher, own) > _confidence(matcher, {**own, **unknown})


def _yet_to_be_heard(planned: _Planned, snapshot: Snapshot, place: Place) -> list[Keyword]:
    """Gives the words under `not` that shots which are not stored yet may bring within reach."""
    terms, stored_micros = planned.plan.terms, place[0].table.stored_micros[place[1]]
    reaching = [keyword for keyword in planned.questions.negated if terms[keyword].reach_seconds]
    if not reaching or time.time() - stored_micros / 1e6 > _NEIGHBOUR_WAIT_SECONDS:
        return []
    return [k for k in reaching if not is_surrounded(snapshot, place, terms[k].reach_seconds)]


def _around(snapshot: Snapshot, places: Set[Place], seconds: float) -> Iterator[Place]:
    """Yields the other shots within so many seconds of these."""
    for place, step in product(places, (-1, 1)):
        others = (shot for shot, *_ in within(snapshot, place, step, seconds))
        yield from takewhile(lambda shot: shot not in places, others)


def _all_unknown(shard: Shard) -> Matches:
    listed = ((segment, segment.listed(as_rows(mask))) for segment, mask in shard.allowed.items())
    return [(segment, rows, np.full(len(rows), np.nan)) for segment, rows in listed]
