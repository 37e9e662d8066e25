"""The latest alerts, in a catalog of their own that every query replica shares."""

import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from shotsift.core.deadline import check_time
from shotsift.core.records import query_key
from shotsift.storage.catalog import Catalog, Changes
from shotsift.v1.query_pb2 import Alert, WatchRequest, WatchResponse
from shotsift.v1.storage_pb2 import AlertProgress, Delivery

KEPT_ALERTS = 100_000
# A lease that ends later than this allows was written by a wrong clock, and binds no one.
_CLOCK_SKEW_SECONDS = 60
_ALERTS_A_MESSAGE = 200
_WAIT_SECONDS = 0.25


def alert_key(name: str, source_id: str, shot_number: int) -> tuple[str, str, int]:
    return query_key(name), source_id, shot_number


class AlertLog:
    """A thread-safe ring of alerts, under the keys alert/SLOT, progress and delivery/HASH."""

    def __init__(self, catalog: Catalog, kept: int = KEPT_ALERTS) -> None:
        self._catalog = catalog
        self._kept = kept
        self._changed = threading.Condition()
        self._revision = ""
        self._values: dict[str, bytes] = {}
        self._alerts: list[Alert] = []
        self._keys: set[tuple[str, str, int]] = set()

    def progress(self) -> AlertProgress:
        with self._changed:
            self._refresh()
            return AlertProgress.FromString(self._values.get("progress", b""))

    def has(self, key: tuple[str, str, int]) -> bool:
        return key in self._keys

    def latest(self) -> Sequence[Alert]:
        """Returns all the kept alerts, oldest first. The list is never changed afterwards."""
        with self._changed:
            self._refresh()
            return self._alerts

    def after(self, alert_id: int, limit: int, wait_seconds: float) -> tuple[list[Alert], bool]:
        """Returns the alerts after an id, and whether some in between may have been deleted."""
        with self._changed:
            if not (alerts := self.latest()) or alerts[-1].alert_id <= alert_id:
                self._changed.wait(wait_seconds)
            alerts = self._alerts
        start = bisect_right(alerts, alert_id, key=lambda alert: alert.alert_id)
        return alerts[start : start + limit], not start and len(alerts) == self._kept

    def watch(self, request: WatchRequest) -> Iterator[WatchResponse]:
        """Hands out alerts from a cursor on, for as long as the caller waits."""
        names = set(map(query_key, request.names))
        cursor, wait = request.after, 0.0
        if not request.HasField("after"):
            skipped = self.latest()[: -request.latest or None]
            cursor = skipped[-1].alert_id if skipped else 0
        while True:
            check_time()
            alerts, missed = self.after(cursor, _ALERTS_A_MESSAGE, wait)
            wanted = [alert for alert in alerts if not names or query_key(alert.name) in names]
            missed = missed and bool(cursor)
            cursor = alerts[-1].alert_id if alerts else cursor
            if wanted or missed or not wait:
                yield WatchResponse(alerts=wanted, cursor=cursor, missed=missed)
            wait = _WAIT_SECONDS

    def append(
        self,
        before: AlertProgress,
        progress: AlertProgress,
        alerts: Sequence[Alert],
        story_of: Callable[[Alert], int],
    ) -> None:
        """Numbers and stores the alerts, unless another replica has gone on from `before`."""
        with self._edit() as changes:
            if self.progress() != before:
                return
            # From the clock, so that a cursor still holds after the log has been lost.
            first = max(
                time.time_ns() // 1000, self._alerts[-1].alert_id + 1 if self._alerts else 0
            )
            for number, alert in enumerate(alerts):
                alert.alert_id = first + number
                alert.story_id = story_of(alert)
                slot = (before.alerts + number) % self._kept
                changes[f"alert/{slot}"] = alert.SerializeToString()
            progress.alerts = before.alerts + len(alerts)
            changes["progress"] = progress.SerializeToString()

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
            self._values, self._alerts, self._keys = {}, [], set()
        news = []
        for key, value in update.changes.items():
            if key.startswith("alert/") and value:
                news.append(Alert.FromString(value))
            elif value is not None:
                self._values[key] = value
        if news:
            every = self._alerts + sorted(news, key=lambda alert: alert.alert_id)
            self._keys.update(map(_key_of, news))
            self._keys.difference_update(map(_key_of, every[: -self._kept]))
            self._alerts = every[-self._kept :]
            self._changed.notify_all()


def _key_of(alert: Alert) -> tuple[str, str, int]:
    return alert_key(alert.name, alert.hit.source_id, alert.hit.shot_number)
