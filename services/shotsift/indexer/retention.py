"""Which sources have been kept for long enough."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shotsift.core.records import aired_until_micros
from shotsift.index.snapshot import Snapshot

DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Retention:
    """Days to keep, where 0 is for ever. Channels are in lower case."""

    days: float = 0
    days_by_channel: Mapping[str, float] = field(default_factory=dict)

    def expired(self, snapshot: Snapshot, now_seconds: float) -> set[str]:
        """Sources that ended on air too long ago, or were indexed then if they have no air time."""
        expired: set[str] = set()
        if not (self.days or self.days_by_channel):
            return expired
        for source in snapshot.sources.values():
            days = self.days_by_channel.get(source.channel.casefold(), self.days)
            ended = source.seen_micros / 1e6
            if source.HasField("aired_at") and (source.address or source.HasField("total_shots")):
                ended = aired_until_micros(source) / 1e6
            if days and ended < now_seconds - days * DAY_SECONDS:
                expired.add(source.source_id)
        return expired
