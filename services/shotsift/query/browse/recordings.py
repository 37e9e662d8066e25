"""Chooses one recording for each moment of a channel, where several overlap."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.core.errors import BadInputError
from shotsift.core.limits import AIR_SECONDS
from shotsift.core.times import check_period
from shotsift.index.source_facts import FAR
from shotsift.query.browse.channels import Channel, length_of
from shotsift.query.browse.totals import times_of
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.records_pb2 import Source

# Dates in names are whole seconds, so files that follow each other may overlap by this much.
_SLACK_MICROS = 10**6


@dataclass(frozen=True)
class Stretch:
    """The part of a source that a timeline shows. Times are microseconds on its lane's clock."""

    source: Source
    # Empty for a channel, whose clock is air time. Each file that stands alone has its own.
    lane: bytes
    # When the source's first frame is.
    origin: int
    start: int
    end: int


def period_of(
    request: pb.GetTimelineRequest | pb.GetTranscriptRequest | pb.ListSourcesRequest | pb.ClipSpan,
) -> tuple[int, int]:
    """Gives `since` and `until` in microseconds, or -FAR and FAR where they are not set."""
    for moment in (request.since, request.until):
        if moment.seconds not in AIR_SECONDS or not 0 <= moment.nanos < 10**9:
            raise BadInputError("since or until is no time at which anything can have been on air")
    since = request.since.ToMicroseconds() if request.HasField("since") else -FAR
    until = request.until.ToMicroseconds() if request.HasField("until") else FAR
    check_period(since, until)
    return since, until


class Recordings:
    """The recording that started first has a moment. Each array has an item for each source.

    A feed's sources never hide each other: they overlap only after its clock has moved back, and
    then they hold different video.
    """

    def __init__(self, channel: Channel, since: int, until: int, *, overlaps: bool) -> None:
        """It can be asked about any part of this period."""
        # Those that reach into it, and those that hide a part of them.
        self._sources = channel.starting(max(since - 2 * channel.longest_micros, -FAR), until)
        self.origins, self.ends = times_of(self._sources.facts)
        is_live = self._sources.facts["live"]
        for at in np.flatnonzero(self.origins == self.ends).tolist():
            self.ends[at] += round(length_of(self._sources[at], channel.snapshot) * 1e6)
        self._furthest = _furthest_before(self.ends)
        taken = np.where(
            is_live, _furthest_before(np.where(is_live, -FAR, self.ends)), self._furthest
        )
        is_cut = (taken - self.origins > _SLACK_MICROS) & (not overlaps)
        self.starts = np.where(is_cut, taken, self.origins)

    def stretches(self, since: int, until: int, *, backward: bool = False) -> Iterator[Stretch]:
        """Yields those that reach into a period, by their starts or else back by their ends."""
        found = np.flatnonzero(np.maximum(self.starts, since) < np.minimum(self.ends, until))
        keys = -self.ends[found] if backward else self.starts[found]
        for at in found[keys.argsort(kind="stable")]:
            times = (int(column[at]) for column in (self.origins, self.starts, self.ends))
            yield Stretch(self._sources[int(at)], b"", *times)

    def covered(self, since: int, until: int) -> tuple[Rows, Rows]:
        """Gives the starts and ends of the video in a period, in order and without overlap."""
        starts = np.maximum(self.origins, self._furthest).clip(min=since)
        ends = self.ends.clip(max=until)
        return starts[starts < ends], ends[starts < ends]

    def notes(self, since: int, until: int) -> Iterator[str]:
        """Says how much video in a period is left out, as another recording has that time."""
        ends = np.minimum(self.starts, self.ends).clip(since, until)
        if seconds := (ends - self.origins.clip(since, until)).sum() / 1e6:
            yield f"recordings overlap by {seconds:,.0f} s, and only the earliest is given there"


def _furthest_before(ends: Rows) -> Rows:
    return np.maximum.accumulate(np.append(-FAR, ends))[:-1]
