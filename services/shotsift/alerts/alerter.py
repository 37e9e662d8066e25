"""Raises alerts for the new shots that match a standing query, a round at a time."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from functools import cache, partial
from typing import NamedTuple, Protocol

from shotsift.alerts.directory import query_id_of, wording_of
from shotsift.alerts.log import AlertLog
from shotsift.alerts.news import LateText, News, news_after
from shotsift.alerts.repeats import Elsewhere, Repeats, TakeOf
from shotsift.alerts.triage import Triage
from shotsift.core.records import query_key
from shotsift.core.sharding import HOME_SHARD
from shotsift.index.joined import IndexReader
from shotsift.index.snapshot import Place, Snapshot
from shotsift.index.store import Index
from shotsift.index.view import IndexView
from shotsift.v1.query_pb2 import Alert, Hit, SecondLook
from shotsift.v1.shards_pb2 import Overview
from shotsift.v1.storage_pb2 import AlertProgress

# A round has an alert for each query that each shot matches, so broad queries get fewer shots.
_ALERTS_A_ROUND = 10_000
# How long a slower extractor's scores are waited for, and for how many shots.
_WAIT_MICROS = 3600 * 10**6
_MOST_WAITING = 10_000
# Waiting shots are checked again this soon if the index has changed, and otherwise this late.
_RETRY_SECONDS, _IDLE_RETRY_SECONDS = 1.0, 30.0


class Queries(Protocol):
    """The standing queries, as the query service checks them."""

    def prepare(
        self, snapshot: Snapshot, whole: Callable[[], IndexView], overview: Overview | None
    ) -> None:
        """Plans the queries of a shard's snapshot. `whole` and `overview` are of all shards."""

    def check(
        self, snapshot: Snapshot, new: Sequence[Place], late: LateText
    ) -> Iterator[tuple[str, Place, float, SecondLook | None]]:
        """Yields a query's name, a shot, its confidence and its second look.

        A confidence that is not yet known is NaN, and then there is a look only if that is what
        the shot waits for.
        """

    def take_news(self) -> bool:
        """Says whether the wait for some look has ended since the last call."""

    def describe(self, snapshot: Snapshot, places: Sequence[Place]) -> list[Hit]: ...

    def takes(self, snapshot: Snapshot) -> TakeOf: ...

    def quote(
        self, snapshot: Snapshot, name: str, hits: Sequence[Hit], places: Sequence[Place]
    ) -> None:
        """Gives the hits of these shots the sentences that have that query's words."""


class OtherShards(NamedTuple):
    """What an alerter needs so that stories and readings are those of one index."""

    triage: Triage
    elsewhere: Elsewhere
    whole: IndexReader
    overview: Callable[[], Overview | None]


class Alerter:
    """Checks a shard's new shots and late text. Any number may run: only one stores each round.

    A shot that waits for its look is stored with the progress, so another can take it over.
    """

    def __init__(
        self,
        index: Index,
        log: AlertLog,
        queries: Queries,
        shard: int = HOME_SHARD,
        others: OtherShards | None = None,
    ) -> None:
        self._shard = shard
        self._index = index
        self._log = log
        self._queries = queries
        self._triage, self._elsewhere, self._whole, self._overview = others or OtherShards(
            Triage(log), lambda _: (), index, lambda: None
        )
        self._retried: tuple[float, Snapshot | None] = (0.0, None)
        # Whether the last round left some of its shots for the next.
        self._is_behind = False

    def step(self) -> None:
        # The progress comes first, so that the snapshot has every shot that it names.
        self._index.read(partial(self._step, self._log.progress(self._shard)))

    def _step(self, before: AlertProgress, snapshot: Snapshot) -> None:
        if not snapshot.queries:
            return
        self._queries.prepare(snapshot, self._whole.snapshot, self._overview())
        earliest = min(query.since_micros for query in snapshot.queries.values())
        places, late, checked = News([], {}, before.checked_micros)
        if not (self._is_behind and before.waiting):
            places, late, checked = news_after(snapshot, max(checked, earliest))
        progress = AlertProgress(checked_micros=checked, waiting=before.waiting)
        may_differ = snapshot is not self._retried[1] or any(s.for_look for s in before.waiting)
        retry_at = self._retried[0] + (_RETRY_SECONDS if may_differ else _IDLE_RETRY_SECONDS)
        is_due = self._queries.take_news() or time.monotonic() > retry_at
        if before.waiting and (is_due or self._is_behind):
            self._retried = time.monotonic(), snapshot
            keys = ((shot.source_id, shot.shot_number) for shot in before.waiting)
            places += [place for key in keys if (place := snapshot.locate(key))]
            del progress.waiting[:]
        elif not places and checked <= max(before.checked_micros, earliest):
            return

        new = set(places)
        count = len(places := [*dict.fromkeys([*places, *late])])
        while not (outcome := self._check(snapshot, places[:count], new, late)):
            count //= 2
        found, unknown, held = outcome
        since = time.time_ns() // 1000 - _WAIT_MICROS
        unknown = [(s, row) for s, row in unknown if s.table.stored_micros[row] > since]
        # The progress passes the shots that are left over, so they join the waiting ones.
        for place in dict.fromkeys([*places[count:], *held, *unknown[-_MOST_WAITING:]]):
            source_id, number = _key_of(place)
            progress.waiting.add(source_id=source_id, shot_number=number, for_look=place in held)
        if found or (checked, progress.waiting) != (before.checked_micros, before.waiting):
            self._store(before, progress, found, snapshot)
        self._is_behind = count < len(places)

    def _store(
        self, before: AlertProgress, progress: AlertProgress, found: list[Alert], snapshot: Snapshot
    ) -> None:
        repeats = Repeats(snapshot, self._queries.takes, self._elsewhere)
        decide = partial(self._triage.decide, snapshot=snapshot, repeats=repeats)

        def under_the_lock() -> Iterator[Alert]:
            """Other shards' rounds may be stored until then, even with a shot that has moved."""
            self._triage.catch_up()
            for alert in found:
                if not self._log.has(alert.query_id, alert.hit.source_id, alert.hit.shot_number):
                    yield alert

        with self._log.held():
            self._triage.catch_up()  # It is slow after a start, so other replicas must not wait.
            self._log.append(before, progress, under_the_lock(), decide, self._shard)

    def _check(
        self, snapshot: Snapshot, places: Sequence[Place], new: Set[Place], late: LateText
    ) -> tuple[list[Alert], list[Place], dict[Place, None]] | None:
        """Returns the alerts in order, the shots that lack a score, and those that await a look.

        Returns None if there are several shots, and they have more alerts than one round may.
        """
        own = dict.fromkeys(places)
        matches, unknown, held = defaultdict(list), dict[Place, None](), dict[Place, None]()
        key_of, count = cache(_key_of), 0
        findings = self._queries.check(
            snapshot, [at for at in own if at in new], {at: late[at] for at in own if at in late}
        )
        for name, place, confidence, look in findings:
            query = snapshot.queries[query_key(name)]
            if look is None:
                unknown[place] = None
            elif self._log.has(query_id_of(query), *key_of(place)):
                continue
            elif math.isnan(confidence):
                held[place] = None
            else:
                matches[place].append((query, confidence, look))
                if (count := count + 1) > _ALERTS_A_ROUND and len(own) > 1:
                    return None
        # A shot beside these matches if its words run into one of them, or are said nearby.
        matched = sorted(matches.keys() - own, key=key_of) + [at for at in own if at in matches]
        alerts, by_name = [], defaultdict(list)
        for place, hit in zip(matched, self._queries.describe(snapshot, matched), strict=True):
            for query, hit.confidence, look in matches[place]:
                hit.score = hit.confidence
                hit.second_look.CopyFrom(look)
                alert = Alert(name=query.name, hit=hit, query_id=query_id_of(query))
                alert.wording = wording_of(query)
                alerts.append(alert)
                by_name[query.name].append((alert.hit, place))
        for name, some in by_name.items():
            self._queries.quote(snapshot, name, *zip(*some, strict=True))
        return alerts, [*(unknown.keys() - own), *(at for at in own if at in unknown)], held


def _key_of(place: Place) -> tuple[str, int]:
    segment, row = place
    return segment.table.facts(row)[1:3]
