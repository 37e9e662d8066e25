"""Groups a query's alerts into stories."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from shotsift.alerts.directory import is_worded
from shotsift.alerts.matches import Span, seconds_of, stronger_from
from shotsift.v1.query_pb2 import Alert, Hit

REMEMBERED_ALERTS = 200
_GAP_SECONDS = 60
# From a story's first shot: how long it takes in the shots that follow, and repeats of its footage.
_OPEN_SECONDS, _REPEAT_SECONDS = 600, 6 * 3600


class _Member(NamedTuple):
    alert: Alert
    span: Span
    # Its story's first alert.
    first: Alert
    first_span: Span


class Stories:
    """Remembers one query's latest alerts, and finds the story that a new one goes on with."""

    def __init__(self) -> None:
        self._recent = deque[_Member](maxlen=REMEMBERED_ALERTS)

    def add(self, alert: Alert, span: Span) -> None:
        first = alert, span
        if alert.story_id != alert.alert_id:
            same = (m for m in reversed(self._recent) if m.alert.story_id == alert.story_id)
            first = next(((member.first, member.first_span) for member in same), first)
        self._recent.append(_Member(alert, span, *first))

    def forget_before(self, alert_id: int) -> None:
        while self._recent and self._recent[0].alert.alert_id < alert_id:
            self._recent.popleft()

    def story_of(
        self,
        alert: Alert,
        span: Span,
        is_repeat: Callable[[Hit, Hit], bool],
        is_false: Callable[[int], bool],
    ) -> int:
        """Gives the alert's own id if it is news. `is_false` takes a story's id."""

        def admits(first: Alert) -> bool:
            return (
                alert.hit.confidence < stronger_from(first.hit.confidence)
                # What is sent cannot be a repeat of what was not.
                and bool(alert.held or not first.held)
                and is_worded(first, alert.wording)
                and not is_false(first.story_id)
            )

        for _, other, first, first_span in reversed(self._recent):
            is_open = span.starts_within(_OPEN_SECONDS, first_span)
            if is_open and span.is_beside(other, _GAP_SECONDS) and admits(first):
                return first.story_id
        seconds = seconds_of(alert)
        for earlier, _, first, _ in reversed(self._recent):
            is_open = abs(seconds - seconds_of(first)) < _REPEAT_SECONDS
            if is_open and admits(first) and is_repeat(alert.hit, earlier.hit):
                return first.story_id
        return alert.alert_id
