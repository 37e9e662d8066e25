"""Decides whether each new match is sent, and which story it is in.

All that it remembers comes from the alert log, so a restart or another replica decides the same.
"""

from bisect import bisect_right
from collections import defaultdict, deque
from operator import attrgetter

from shotsift.alerts.directory import is_worded, query_id_of
from shotsift.alerts.false_marks import mark_like
from shotsift.alerts.log import AlertLog
from shotsift.alerts.matches import Span, stronger_from
from shotsift.alerts.repeats import Repeats
from shotsift.alerts.runs import Runs
from shotsift.alerts.stories import REMEMBERED_ALERTS, Stories
from shotsift.core.records import query_key
from shotsift.index.snapshot import Snapshot
from shotsift.v1.query_pb2 import HELD_LIKE_FALSE, HELD_QUIET_TIME, HELD_TOO_SHORT, Alert


class Triage:
    """The alerters of several shards may share it, while each holds the log still."""

    def __init__(self, log: AlertLog) -> None:
        self._log = log
        self._start_afresh()

    def catch_up(self) -> None:
        """Makes its memory agree with the log. Call it before each batch."""
        logged = self._log.latest()
        start = bisect_right(logged, self._newest_id, key=attrgetter("alert_id"))
        if self._newest_id and not (start and logged[start - 1].alert_id == self._newest_id):
            self._start_afresh()  # The last batch was never stored.
            start = 0
        for alert in logged[start:]:
            self._remember(alert, Span.of(alert.hit))
        # Otherwise many queries would together remember far more than the log keeps.
        oldest = logged[0].alert_id if logged else 0
        for stories in self._stories.values():
            stories.forget_before(oldest)
        for sent in self._sent.values():
            while sent and sent[0][0].alert_id < oldest:
                sent.popleft()

    def decide(self, alert: Alert, snapshot: Snapshot, repeats: Repeats) -> None:
        """Sets `held` and `story_id` on an alert that has just got its id."""
        query, span = snapshot.queries[query_key(alert.name)], Span.of(alert.hit)
        query_id = query_id_of(alert)
        if mark := mark_like(alert, query.false_marks, snapshot):
            alert.held, alert.like_alert_id = HELD_LIKE_FALSE, mark.alert.alert_id
            alert.story_id = mark.alert.story_id
        elif self._runs.add(query_id, span) < query.min_seconds:
            alert.held = HELD_TOO_SHORT
        else:
            if query.quiet_seconds and self._is_quiet(alert, span, query.quiet_seconds):
                alert.held = HELD_QUIET_TIME
            alert.story_id = self._stories[query_id].story_of(
                alert, span, repeats.is_same_footage, self._log.is_false
            )
        self._remember(alert, span)

    def _is_quiet(self, alert: Alert, span: Span, seconds: float) -> bool:
        return any(
            span.starts_within(seconds, other)
            and alert.hit.confidence < stronger_from(sent.hit.confidence)
            and is_worded(sent, alert.wording)
            and not self._log.is_false(sent.story_id)
            for sent, other in reversed(self._sent[query_id_of(alert)])
        )

    def _remember(self, alert: Alert, span: Span) -> None:
        self._newest_id, query_id = alert.alert_id, query_id_of(alert)
        if alert.held == HELD_LIKE_FALSE:
            return
        self._runs.add(query_id, span)
        if alert.held != HELD_TOO_SHORT:
            self._stories[query_id].add(alert, span)
        if not alert.held:
            self._sent[query_id].append((alert, span))

    def _start_afresh(self) -> None:
        self._newest_id = 0
        self._runs = Runs()
        self._stories = defaultdict[str, Stories](Stories)
        self._sent = defaultdict[str, deque[tuple[Alert, Span]]](
            lambda: deque(maxlen=REMEMBERED_ALERTS)
        )
