"""Airings: the sources that share one content, each with a channel and an air time of its own."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

import xxhash

from shotsift.v1.records_pb2 import Source

_SUFFIX = re.compile(r"-r[0-9a-f]{8}$")


@dataclass(frozen=True)
class Airing:
    """A channel and an air time, either of which may be unknown."""

    channel: str = ""
    aired_at: datetime | None = None

    @classmethod
    def of(cls, source: Source) -> "Airing":
        is_dated = source.HasField("aired_at")
        return cls(source.channel, source.aired_at.ToDatetime(UTC) if is_dated else None)

    @property
    def key(self) -> tuple[str, float | None]:
        """Is equal for two airings that are the same."""
        return self.channel.casefold(), self.aired_at.timestamp() if self.aired_at else None

    def over(self, other: "Airing") -> "Airing":
        """Takes from `other` what this one does not know."""
        return Airing(self.channel or other.channel, self.aired_at or other.aired_at)

    def contradicts(self, other: "Airing") -> bool:
        return self.over(other).key != other.over(self).key

    def put_on(self, source: Source) -> None:
        source.channel = self.channel or source.channel
        if self.aired_at:
            source.aired_at.FromDatetime(self.aired_at)


def id_suffix(text: str) -> str:
    """Returns an ending that sets an airing's ids apart from those of the other airings."""
    return f"-r{xxhash.xxh32_hexdigest(text.encode(errors='replace'))}"


def shared_id(own_id: str) -> str:
    """Returns the part of a source's or a shot's id that is the same in every airing."""
    return _SUFFIX.sub("", own_id)
