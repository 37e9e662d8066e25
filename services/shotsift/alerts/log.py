"""The latest alerts, in a catalog of their own that every query replica shares."""

import threading
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from operator import attrgetter

from shotsift.alerts.directory import query_id_of
from shotsift.alerts.story_index import StoryIndex
from shotsift.core.sharding import HOME_SHARD
from shotsift.storage.catalog import Catalog, Changes
from shotsift.v1.query_pb2 import Alert, SavedQuery
from shotsift.v1.storage_pb2 import AlertProgress, Delivery

KEPT_ALERTS = 100_000
_KEPT_DELETIONS = 100
# A lease that ends later than this allows was written by a wrong clock, and binds no one.
_CLOCK_SKEW_SECONDS = 60

_id_of = attrgetter("alert_id")


class AlertLog:
    """A thread-safe ring of alerts, with those that were held back, and one of deleted queries.

    Its keys are alert/SLOT, progress, marks, deleted/SLOT, deletions and delivery/HASH. Each shard
    but the home shard has its own progress/SHARD.
    """

    def __init__(self, catalog: Catalog, kept: int = KEPT_ALERTS) -> None:
        self._catalog = catalog
        self._kept = kept
        self._changed = threading.Condition()
        self._revision = ""
        self._values: dict[str, bytes] = {}
        self._alerts: list[Alert] = []
        self._keys: set[tuple[str, str, int]] = set()
        # Made on first use, since a command that only follows the log has no need of it.
        self._stories: StoryIndex | None = None

    def progress(self, shard: int = HOME_SHARD) -> AlertProgress:
        with self._changed:
            self._refresh()
            return AlertProgress.FromString(self._values.get(_progress_key(shard), b""))

    def version(self) -> str:
        """Changes with each new alert and each mark."""
        with self._changed:
            newest = alerts[-1].alert_id if (alerts := self.latest()) else 0
            return f"{newest}.{self._count('marks')}"

    def has(self, query_id: str, source_id: str, shot_number: int) -> bool:
        return (query_id, source_id, shot_number) in self._keys

    def is_false(self, story_id: int) -> bool:
        story = (self._stories or self._indexed()).by_id.get(story_id)
        return story is not None and story.is_false

    def latest(self) -> Sequence[Alert]:
        """Returns all the kept alerts, oldest first. The list is never changed afterwards."""
        with self._changed:
            self._refresh()
            return self._alerts

    def find(self, alert_id: int) -> Alert | None:
        at = _position(alerts := self.latest(), alert_id)
        return None if at is None else alerts[at]

    def held(self) -> AbstractContextManager[object]:
        """Keeps this process's other threads from the log."""
        return self._changed

    @contextmanager
    def stories(self) -> Iterator[StoryIndex]:
        """Holds the log still while its stories are read."""
        with self._changed:
            self._refresh()
            yield self._indexed()

    def after(self, alert_id: int, limit: int, wait_seconds: float) -> tuple[list[Alert], bool]:
        """Returns the alerts after an id, and whether some in between may have been deleted."""
        with self._changed:
            if not (alerts := self.latest()) or alerts[-1].alert_id <= alert_id:
                self._changed.wait(wait_seconds)
            alerts = self._alerts
        start = bisect_right(alerts, alert_id, key=_id_of)
        return alerts[start : start + limit], not start and len(alerts) == self._kept

    def append(
        self,
        before: AlertProgress,
        progress: AlertProgress,
        alerts: Iterable[Alert],
        decide: Callable[[Alert], None],
        shard: int = HOME_SHARD,
    ) -> None:
        """Numbers and stores a shard's alerts, unless another replica has gone on from `before`.

        It takes them from `alerts` only once no other replica can write.
        """
        with self._edit() as changes:
            if self.progress(shard) != before:
                return
            alerts, raised = [*alerts], self._raised()
            # From the clock, so that a cursor still holds after the log has been lost.
            first = max(
                time.time_ns() // 1000, self._alerts[-1].alert_id + 1 if self._alerts else 0
            )
            for number, alert in enumerate(alerts):
                alert.alert_id = first + number
                decide(alert)
                slot = (raised + number) % self._kept
                changes[f"alert/{slot}"] = alert.SerializeToString()
            progress.alerts = before.alerts + len(alerts)
            changes[_progress_key(shard)] = progress.SerializeToString()

    def mark(self, alert_id: int, *, is_false: bool) -> None:
        """Does nothing if the alert is no longer kept."""
        with self._edit() as changes:
            oldest_number = self._raised() - len(self._alerts)
            if (at := _position(self._alerts, alert_id)) is not None:
                alert = Alert.FromString(self._alerts[at].SerializeToString())
                alert.marked_false = is_false
                changes[f"alert/{(oldest_number + at) % self._kept}"] = alert.SerializeToString()
                changes["marks"] = b"%d" % (self._count("marks") + 1)

    def keep_deleted(self, query: SavedQuery) -> None:
        with self._edit() as changes:
            self._refresh()
            count = self._count("deletions")
            changes[f"deleted/{count % _KEPT_DELETIONS}"] = query.SerializeToString()
            changes["deletions"] = b"%d" % (count + 1)

    def deleted(self) -> list[SavedQuery]:
        """Returns the queries that were deleted last, newest first."""
        with self._changed:
            self._refresh()
            numbers = range(self._count("deletions"))[::-1][:_KEPT_DELETIONS]
            stored = [self._values[f"deleted/{number % _KEPT_DELETIONS}"] for number in numbers]
        return [*map(SavedQuery.FromString, stored)]

    def claim_delivery(
        self, name: str, holder: str, lease_seconds: float, delivered: int = 0
    ) -> int | None:
        """Takes a webhook's lease and returns its last alert's id, or None if another holds it."""
        key = f"delivery/{name}"
        with self._edit() as changes:
            alerts = self.latest()
            start = Delivery(after=alerts[-1].alert_id if alerts else 0)
            held = Delivery.FromString(self._values[key]) if key in self._values else start
            seconds_left = held.held_until - time.time()
            if held.holder != holder and 0 < seconds_left < lease_seconds + _CLOCK_SKEW_SECONDS:
                return None
            after, until = max(held.after, delivered), time.time() + lease_seconds
            changes[key] = Delivery(
                after=after, holder=holder, held_until=until
            ).SerializeToString()
        return after

    def close(self) -> None:
        self._catalog.close()

    @contextmanager
    def _edit(self) -> Iterator[Changes]:
        with self._changed:
            with self._catalog.transaction() as transaction:
                yield transaction.changes
            self._refresh()

    def _refresh(self) -> None:
        update = self._catalog.changes_since(self._revision)
        self._revision = update.revision
        if update.is_whole:
            self._values, self._alerts, self._keys, self._stories = {}, [], set(), None
        news = []
        for key, value in update.changes.items():
            if key.startswith("alert/") and value:
                alert = Alert.FromString(value)
                if (at := _position(self._alerts, alert.alert_id)) is None:
                    news.append(alert)
                elif self._stories:
                    self._stories.mark(self._alerts[at], is_false=alert.marked_false)
                else:
                    self._alerts[at].marked_false = alert.marked_false
            elif value is not None:
                self._values[key] = value
        if news:
            self._take(sorted(news, key=_id_of))
        if self._stories:
            self._stories.post()

    def _take(self, news: list[Alert]) -> None:
        every = self._alerts + news
        self._keys.update(map(_key_of, news))
        self._keys.difference_update(map(_key_of, dropped := every[: -self._kept]))
        if self._stories:
            self._stories.update(news, dropped)
        self._alerts = every[-self._kept :]
        self._changed.notify_all()

    def _indexed(self) -> StoryIndex:
        with self._changed:
            self._stories = self._stories or StoryIndex(self._alerts)
            return self._stories

    def _raised(self) -> int:
        """Counts the alerts that there have ever been, in all shards."""
        self._refresh()
        stored = (value for key, value in self._values.items() if key.startswith("progress"))
        return sum(AlertProgress.FromString(value).alerts for value in stored)

    def _count(self, key: str) -> int:
        return int(self._values.get(key, 0))


def _progress_key(shard: int) -> str:
    return "progress" if shard == HOME_SHARD else f"progress/{shard}"


def _position(alerts: Sequence[Alert], alert_id: int) -> int | None:
    at = bisect_left(alerts, alert_id, key=_id_of)
    return at if at < len(alerts) and alerts[at].alert_id == alert_id else None


def _key_of(alert: Alert) -> tuple[str, str, int]:
    return query_id_of(alert), alert.hit.source_id, alert.hit.shot_number
