"""Checks the standing queries against each new shot."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.core.errors import ShotsiftError
from shotsift.index.alert_log import AlertLog, alert_key
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place, Snapshot, by_segment
from shotsift.index.store import Index
from shotsift.query.alerts.stories import Stories
from shotsift.query.evidence import ConceptEvidence
from shotsift.query.filters import ShotFilter
from shotsift.query.hits import describe
from shotsift.query.planning import Evidence, Plan, Planner
from shotsift.query.ranking import least_confidence
from shotsift.query.said import neighbours
from shotsift.query.screening import reaches
from shotsift.v1.query_pb2 import Alert, SavedQuery
from shotsift.v1.storage_pb2 import AlertProgress

_SHOTS_A_ROUND = 1024
# A round has an alert for each query that each shot matches, so broad queries get fewer shots.
_ALERTS_A_ROUND = 10_000
# How long a slower extractor's scores are waited for, and for how many shots.
_WAIT_MICROS = 3600 * 10**6
_MOST_WAITING = 10_000
_RETRY_SECONDS = 1.0
_REPLAN_SECONDS = 30


@dataclass(frozen=True)
class _Standing:
    query: SavedQuery
    # What the plan rests on: the model, and the banks with roughly how many shots have them.
    basis: object
    plan: Plan
    retry_at: float


class Matcher:
    """Any number may run. A round's alerts and its progress are stored together, by one of them."""

    def __init__(self, index: Index, log: AlertLog, planner: Planner) -> None:
        self._index = index
        self._log = log
        self._planner = planner
        self._standing: dict[str, _Standing] = {}
        self._stories = Stories()
        self._retried: tuple[float, Snapshot | None] = (0.0, None)
        # Whether the last round left some of its shots for the next.
        self._is_behind = False

    def step(self) -> None:
        """One round."""
        self._index.read(self._step)

    def _step(self, snapshot: Snapshot) -> None:
        if not snapshot.queries:
            return
        self._prepare(snapshot)
        before = self._log.progress()
        if snapshot.newest_micros < before.checked_micros:
            return  # Another replica has seen more, and waits for shots that this one lacks.
        earliest = min(query.since_micros for query in snapshot.queries.values())
        places: list[Place] = []
        checked = before.checked_micros
        if not (self._is_behind and before.waiting):
            places, checked = _stored_after(snapshot, max(checked, earliest))
        progress = AlertProgress(checked_micros=checked, waiting=before.waiting)
        is_due = time.monotonic() > self._retried[0] and snapshot is not self._retried[1]
        if before.waiting and (is_due or self._is_behind):
            self._retried = time.monotonic() + _RETRY_SECONDS, snapshot
            keys = ((shot.source_id, shot.shot_number) for shot in before.waiting)
            places += [place for key in keys if (place := snapshot.locate(key))]
            del progress.waiting[:]
        elif not places:
            return

        count = len(places)
        while not (outcome := self._check(snapshot, places[:count])):
            count //= 2
        found, unknown = outcome
        since = time.time_ns() // 1000 - _WAIT_MICROS
        unknown = [(s, row) for s, row in unknown if s.table.stored_micros[row] > since]
        # One write's shots share a time, so those left over are stored with the waiting ones.
        for source_id, number in map(_key_of, [*places[count:], *unknown[-_MOST_WAITING:]]):
            progress.waiting.add(source_id=source_id, shot_number=number)
        self._stories.catch_up(self._log.latest())
        self._log.append(before, progress, found, lambda a: self._stories.story_of(a, snapshot))
        self._is_behind = count < len(places)

    def _prepare(self, snapshot: Snapshot) -> None:
        """Ahead of any shot, since a phrase may have to load the model."""
        shots = snapshot.shots_by_bank
        basis = snapshot.model, {bank: round(10 * shots[bank] / snapshot.shots) for bank in shots}
        standing = {}
        for key, query in snapshot.queries.items():
            old = self._standing.get(key)
            if (
                old
                and old.query is query
                and old.basis == basis
                and time.monotonic() < old.retry_at
            ):
                standing[key] = old
                continue
            try:
                plan, retry_at = self._planner.plan(query.search, snapshot), math.inf
            except ShotsiftError as error:
                logging.getLogger(__name__).warning("%s cannot be checked: %s", query.name, error)
                plan, retry_at = Plan(), time.monotonic() + _REPLAN_SECONDS
            standing[key] = _Standing(query, basis, plan, retry_at)
        self._standing = standing

    def _check(
        self, snapshot: Snapshot, places: Sequence[Place]
    ) -> tuple[list[Alert], list[Place]] | None:
        """The alerts in order of their shots, and the shots that some query cannot judge yet.

        Gives None if several shots have more alerts than one round may.
        """
        # Words that end in a new shot make the earlier shots of their run match too.
        new = dict.fromkeys(places)
        places = list(new)
        every = [*(at for at in neighbours(snapshot, places, -1) if at not in new), *places]
        shots, with_earlier = (
            [_Shots(snapshot, segment, rows) for segment, _, rows in by_segment(chosen)]
            for chosen in (places, every)
        )
        matches, unknown = defaultdict(list), set()
        key_of, count = cache(_key_of), 0
        for standing in self._standing.values():
            says = any(keyword.is_said for keyword in standing.plan.evidence)
            for some in with_earlier if says else shots:
                for place, value in some.judge(standing):
                    if math.isnan(value):
                        unknown.add(place)
                    elif not self._log.has(alert_key(standing.query.name, *key_of(place))):
                        matches[place].append((standing.query.name, value))
                        count += 1
            if count > _ALERTS_A_ROUND and len(places) > 1:
                return None
        alerts, matched = [], [place for place in every if place in matches]
        for place, hit in zip(matched, describe(matched, snapshot), strict=True):
            for name, hit.confidence in matches[place]:
                hit.score = hit.confidence
                alerts.append(Alert(name=name, hit=hit))
        return alerts, [place for place in places if place in unknown]


class _Shots:
    """Some rows of a segment. Many queries share concepts, so each is read once."""

    def __init__(self, snapshot: Snapshot, segment: Segment, rows: Rows) -> None:
        self._snapshot = snapshot
        self._segment = segment
        self._rows = rows
        self._stored = segment.table.stored_micros[rows]
        self._confidences: dict[object, Doubles] = {}

    def judge(self, standing: _Standing) -> Iterator[tuple[Place, float]]:
        """The shots that match with their confidence, and those that are unknown with NaN."""
        plan, search = standing.plan, standing.query.search
        if plan.asked:
            found = plan.combine({k: self._read(e) for k, e in plan.evidence.items()})
        else:  # The bank that it needs may be yet to come.
            found = np.full(len(self._rows), np.nan)
        if found.max() < (least := least_confidence(search, needs_matches=True)):
            return
        wanted = (reaches(found, least) | np.isnan(found)) & (
            self._stored > standing.query.since_micros
        )
        if not (shot_filter := ShotFilter(search, self._snapshot)).is_open:
            wanted &= shot_filter.allowed(self._segment.table)[self._rows]
        for row, value in zip(self._rows[wanted].tolist(), found[wanted].tolist(), strict=True):
            yield (self._segment, row), value

    def _read(self, evidence: Evidence) -> Doubles:
        key = (*evidence.positions.items(),) if isinstance(evidence, ConceptEvidence) else evidence
        if key not in self._confidences:
            raw = evidence.read(self._snapshot, self._segment, self._rows)
            self._confidences[key] = evidence.confidence(raw)
        return self._confidences[key]


def _key_of(place: Place) -> tuple[str, int]:
    segment, row = place
    return segment.table.hit(row)[1], int(segment.table.numbers[row])


def _stored_after(snapshot: Snapshot, micros: int) -> tuple[list[Place], int]:
    """The next shots in the order of storing, and the time of the last. No write is split."""
    segments = sorted(
        (segment for segment in snapshot.segments if segment.table.newest_micros > micros),
        key=lambda segment: segment.table.newest_micros,
    )
    if not segments:
        return [], micros
    first = np.sort((stored := segments[0].table.stored_micros)[stored > micros])
    until = int(first[:_SHOTS_A_ROUND][-1])
    found = [
        (int(stored[row]), number, row)
        for number, stored in enumerate(segment.table.stored_micros for segment in segments)
        for row in np.flatnonzero((stored > micros) & (stored <= until)).tolist()
    ]
    return [(segments[number], row) for _, number, row in sorted(found)], until
