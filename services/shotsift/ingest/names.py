"""Turns what a file's name says into a channel and a moment."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from shotsift.core.errors import BadInputError
from shotsift.core.name_patterns import OFF, read_name
from shotsift.media.discovery import absolute
from shotsift.media.files import stated_duration

# A recorder closes its file at about the time at which the recording ends.
_CLOSING_SECONDS = 600


class Reading(NamedTuple):
    channel: str = ""
    aired_at: datetime | None = None
    # What the user should know, if anything.
    problem: str = ""


@dataclass(frozen=True)
class Names:
    """Without a pattern it reads the recorders' usual forms, and without a zone, local time."""

    pattern: str
    zone: str

    def read(self, path: Path) -> Reading:
        if self.pattern == OFF or (not self.pattern and path.suffix.lower() == ".m3u8"):
            return Reading()  # An HLS playlist has its own dates.
        # The folders as the user sees them come first, and then those behind any links.
        named = read_name(path.absolute(), self.pattern) or read_name(absolute(path), self.pattern)
        if named is None:
            problem = f"its path does not fit the name pattern {self.pattern}"
            return Reading(problem=problem if self.pattern else "")
        if named.time is None or named.time.tzinfo:
            return Reading(named.channel, named.time and named.time.astimezone(UTC))
        return Reading(named.channel, *self._moment(named.time, path))

    def shown(self, time: datetime) -> str:
        return time.astimezone(self._zone).isoformat(" ")

    @property
    def _zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.zone) if self.zone else None

    def _moment(self, clock: datetime, path: Path) -> tuple[datetime | None, str]:
        first, second = (clock.replace(tzinfo=self._zone, fold=n).timestamp() for n in (0, 1))
        if second < first:
            return None, "the time in its name was skipped when the clocks went forward"
        if first == second:
            return datetime.fromtimestamp(first, UTC), ""
        with suppress(OSError, BadInputError):
            began = path.stat().st_mtime - stated_duration(path)
            for seconds in first, second:
                if abs(began - seconds) < _CLOSING_SECONDS:
                    return datetime.fromtimestamp(seconds, UTC), ""
        problem = "the time in its name came twice when the clocks went back; the first is taken"
        return datetime.fromtimestamp(first, UTC), problem
