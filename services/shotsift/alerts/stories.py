"""Groups a query's alerts into stories."""

from collections import defaultdict, deque
from collections.abc import Sequence

from shotsift.index.likeness import SAME_SECONDS, looks_and_lengths
from shotsift.index.snapshot import Snapshot
from shotsift.models.spec import REPEAT_COSINE
from shotsift.v1.query_pb2 import Alert, Hit

_SAME_STORY_SECONDS = 60
_REMEMBERED_ALERTS = 200


class Stories:
    """Puts an alert in the story of one that aired near it on its channel, or that it repeats."""

    def __init__(self) -> None:
        self._recent: dict[str, deque[Alert]] = defaultdict(
            lambda: deque(maxlen=_REMEMBERED_ALERTS)
        )
        self._newest_id = 0

    def catch_up(self, logged: Sequence[Alert]) -> None:
        """Makes the remembered alerts agree with the log. Call it before each batch."""
        for recent in self._recent.values():
            while recent and recent[-1].alert_id > self._newest_id:
                recent.pop()
            # Otherwise many queries would together remember far more than the log keeps.
            while recent and logged and recent[0].alert_id < logged[0].alert_id:
                recent.popleft()
        start = len(logged)
        while start and logged[start - 1].alert_id > self._newest_id:
            start -= 1
        for alert in logged[start:]:
            self._recent[alert.name].append(alert)
            self._newest_id = alert.alert_id

    def story_of(self, alert: Alert, snapshot: Snapshot) -> int:
        recent = self._recent[alert.name]
        earlier = next((a for a in reversed(recent) if _are_close(a.hit, alert.hit)), None)
        earlier = earlier or _repeated(alert, recent, snapshot)
        recent.append(alert)
        return earlier.story_id if earlier else alert.alert_id


def _are_close(one: Hit, other: Hit) -> bool:
    is_same_channel = one.channel and one.channel.casefold() == other.channel.casefold()
    if one.source_id == other.source_id:
        gap = other.start_seconds - one.start_seconds
    elif is_same_channel and one.HasField("aired_at"):
        gap = (other.aired_at.ToMicroseconds() - one.aired_at.ToMicroseconds()) / 1e6
    else:
        return False
    first = one if gap > 0 else other
    return abs(gap) - (first.end_seconds - first.start_seconds) <= _SAME_STORY_SECONDS


def _repeated(alert: Alert, recent: Sequence[Alert], snapshot: Snapshot) -> Alert | None:
    def length(other: Alert) -> float:
        return other.hit.end_seconds - other.hit.start_seconds

    for other in reversed(recent):
        if abs(length(other) - length(alert)) < SAME_SECONDS:
            keys = ((a.hit.source_id, a.hit.shot_number) for a in (alert, other))
            places = [place for key in keys if (place := snapshot.locate(key))]
            looks = looks_and_lengths(places, snapshot)[0]
            if len(places) == 2 and looks[0] @ looks[1] > REPEAT_COSINE:
                return other
    return None
