"""The log's stories, with an inverted index, so that a page of them needs no pass over the log."""

import heapq
import sys
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any

from shotsift.alerts.directory import query_id_of
from shotsift.alerts.matches import seconds_of
from shotsift.v1.query_pb2 import HELD_LIKE_FALSE, HELD_QUIET_TIME, Alert

_HOUR_SECONDS = 3600
# Some lists of stories. Each story is given by the id of its newest alert, in rising order.
Postings = Sequence[list[int]]


@dataclass(slots=True, eq=False)
class Story:
    query_id: str
    # Oldest first.
    alerts: list[Alert]
    strongest: Alert
    marked: tuple[Alert, ...] = ()
    held_quiet: int = 0
    held_like_false: int = 0
    last_sent_id: int = 0
    channels: tuple[str, ...] = ()
    hours: tuple[int, ...] = ()
    # The id under which it is in the postings, or 0.
    posted_id: int = 0

    @property
    def is_false(self) -> bool:
        """What a mark held back stays false after the log has dropped the marked alert."""
        return bool(self.marked) or self.held_like_false == len(self.alerts)


class StoryIndex:
    """After changes, call `post` before reading. It is not thread-safe."""

    def __init__(self, alerts: Iterable[Alert]) -> None:
        self.by_id: dict[int, Story] = {}
        # By the id of a marked alert: how many matches it has held back.
        self.held_back = Counter[int]()
        self._by_posted_id: dict[int, Story] = {}
        self._postings = defaultdict[str, dict[Any, list[int]]](dict)
        self._changed: list[Story] = []
        self.update(alerts, ())
        self.post()

    def update(self, added: Iterable[Alert], dropped: Iterable[Alert]) -> None:
        """Takes both oldest first. A match that was too short is in no story."""
        for alert in filter(attrgetter("story_id"), added):
            self._add(alert)
        for alert in filter(attrgetter("story_id"), dropped):
            self._drop(alert)

    def mark(self, alert: Alert, *, is_false: bool) -> None:
        self._unpost(story := self.by_id[alert.story_id])
        alert.marked_false = is_false
        story.marked = (*(a for a in story.marked if a is not alert), *[alert] * is_false)

    def post(self) -> None:
        changed = [story for story in self._changed if story.alerts]
        for story in sorted(changed, key=lambda story: story.alerts[-1].alert_id):
            story.posted_id = story.alerts[-1].alert_id
            self._by_posted_id[story.posted_id] = story
            for kind, value in _keys_of(story):
                insort(self._postings[kind].setdefault(value, []), story.posted_id)
        self._changed = []

    def of_queries(self, query_ids: Iterable[str]) -> Postings:
        return self._lists("query", query_ids)

    def on_channels(self, folded_names: Iterable[str]) -> Postings:
        return self._lists("channel", folded_names)

    def judged(self, *are_false: bool) -> Postings:
        return self._lists("false", are_false)

    def between(self, since: float, until: float) -> Postings:
        """Also gives the other stories of the first hour and the last."""
        first, last = since / _HOUR_SECONDS - 1, until / _HOUR_SECONDS
        return [ids for hour, ids in self._postings["hour"].items() if first < hour < last]

    def newest_first(self, filters: Sequence[Postings], before: int = 0) -> Iterator[Story]:
        """Yields the stories of the narrowest filter. The caller checks the other filters."""

        def backwards(ids: list[int]) -> Iterator[int]:
            end = bisect_left(ids, before) if before else len(ids)
            return map(ids.__getitem__, range(end - 1, -1, -1))

        narrowest = min(filters, key=lambda lists: sum(map(len, lists)))
        merged = heapq.merge(*map(backwards, narrowest), reverse=True)
        return (self._by_posted_id[posted_id] for posted_id, _ in groupby(merged))

    def _add(self, alert: Alert) -> None:
        if not (story := self.by_id.get(alert.story_id)):
            story = self.by_id[alert.story_id] = Story(sys.intern(query_id_of(alert)), [], alert)
            self._changed.append(story)
        self._unpost(story)
        story.alerts.append(alert)
        story.strongest = max(alert, story.strongest, key=_confidence)
        story.last_sent_id = story.last_sent_id if alert.held else alert.alert_id
        story.marked += (alert,) * alert.marked_false
        if (channel := alert.hit.channel.casefold()) not in story.channels:
            story.channels += (sys.intern(channel),)
        if (hour := int(seconds_of(alert) // _HOUR_SECONDS)) not in story.hours:
            story.hours += (hour,)
        self._count(story, alert, 1)

    def _drop(self, oldest: Alert) -> None:
        self._unpost(story := self.by_id[oldest.story_id])
        del story.alerts[0]
        story.marked = tuple(alert for alert in story.marked if alert is not oldest)
        self._count(story, oldest, -1)
        if not story.alerts:
            del self.by_id[oldest.story_id]
        elif story.strongest is oldest:
            story.strongest = max(reversed(story.alerts), key=_confidence)

    def _lists(self, kind: str, values: Iterable[object]) -> Postings:
        return [ids for value in values if (ids := self._postings[kind].get(value))]

    def _unpost(self, story: Story) -> None:
        if not story.posted_id:
            return
        for kind, value in _keys_of(story):
            ids = self._postings[kind][value]
            del ids[bisect_left(ids, story.posted_id)]
            if not ids:
                del self._postings[kind][value]
        del self._by_posted_id[story.posted_id]
        story.posted_id = 0
        self._changed.append(story)

    def _count(self, story: Story, alert: Alert, step: int) -> None:
        if alert.held == HELD_QUIET_TIME:
            story.held_quiet += step
        elif alert.held == HELD_LIKE_FALSE:
            story.held_like_false += step
            self.held_back[alert.like_alert_id] += step


def _keys_of(story: Story) -> Iterator[tuple[str, object]]:
    yield from (("query", story.query_id), ("false", story.is_false))
    yield from (("channel", channel) for channel in story.channels)
    yield from (("hour", hour) for hour in story.hours)


def _confidence(alert: Alert) -> float:
    return alert.hit.confidence
