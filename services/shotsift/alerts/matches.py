"""Compares two matches of a query: when they aired, how strong they are and what they show."""

from typing import NamedTuple

from shotsift.core.arrays import Floats
from shotsift.index.likeness import SAME_SECONDS, looks_and_lengths
from shotsift.index.view import IndexView
from shotsift.v1.query_pb2 import Alert, Hit

_LEAST_GAIN = 0.05


class Span(NamedTuple):
    """When a shot ran. Two spans can be compared if they have the same `clock`."""

    # Empty for air time. Otherwise the id of the source from whose start the seconds count.
    clock: str
    # Its channel, or else its source.
    track: str
    start: float
    end: float

    @classmethod
    def of(cls, hit: Hit) -> "Span":
        if not hit.HasField("aired_at"):
            return cls(hit.source_id, hit.source_id, hit.start_seconds, hit.end_seconds)
        start = hit.aired_at.seconds + hit.aired_at.nanos / 1e9
        return cls("", hit.channel.casefold() or hit.source_id, start, start + length_of(hit))

    def starts_within(self, seconds: float, other: "Span") -> bool:
        return self.clock == other.clock and abs(self.start - other.start) < seconds

    def is_beside(self, other: "Span", gap_seconds: float) -> bool:
        """Says whether both are on one track, with no more than this gap between them."""
        gap = max(self.start, other.start) - min(self.end, other.end)
        return self[:2] == other[:2] and gap <= gap_seconds


def length_of(hit: Hit) -> float:
    return hit.end_seconds - hit.start_seconds


def seconds_of(alert: Alert) -> float:
    """Gives its shot's air time, or else the time of the alert, in seconds since 1970."""
    if not alert.hit.HasField("aired_at"):
        return alert.alert_id / 1e6
    return alert.hit.aired_at.seconds + alert.hit.aired_at.nanos / 1e9


def stronger_from(confidence: float) -> float:
    """Gives the confidence from which a match is clearly stronger: a third of the way to 1."""
    return confidence + max(_LEAST_GAIN, (1 - confidence) / 3)


def embedding_of(hit: Hit, snapshot: IndexView) -> Floats | None:
    """Gives the shot's mean embedding, or None if the index no longer has the shot."""
    place = snapshot.locate((hit.source_id, hit.shot_number))
    return looks_and_lengths([place], snapshot)[0][0] if place else None


def may_repeat(one: Hit, other: Hit) -> bool:
    """Says whether they are as long and quote the same words, as airings of one footage do."""
    is_as_long = abs(length_of(one) - length_of(other)) < SAME_SECONDS
    return is_as_long and [q.text for q in one.quotes] == [q.text for q in other.quotes]
