"""The part of a search's filters that goes by air time: since, until and titles."""

import math

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.core.times import check_period
from shotsift.index.snapshot import Snapshot
from shotsift.index.source_choice import ALWAYS, Period
from shotsift.index.source_facts import FAR, Facts, channel_name
from shotsift.index.titles import TitleFilter
from shotsift.v1.query_pb2 import SearchRequest

# More than the rounding of any time, in seconds.
_MARGIN = 1


class AirTime:
    """A shot has the title of its middle. With `keeps_parts`, any part of it may have the title."""

    def __init__(self, request: SearchRequest, snapshot: Snapshot, *, keeps_parts: bool) -> None:
        self.titles = TitleFilter(request.titles, snapshot) if request.titles else None
        self._keeps_parts = keeps_parts
        self.since = _seconds(request.since) if request.HasField("since") else -math.inf
        self.until = _seconds(request.until) if request.HasField("until") else math.inf
        self.is_open = not (self.titles or request.HasField("since") or request.HasField("until"))
        check_period(self.since, self.until)

    def period_on(self, channel: str) -> Period:
        """Gives a period outside which no shot of the channel passes."""
        if self.is_open:
            return ALWAYS
        since, until = self.since, self.until
        if self.titles:
            starts, ends, _ = self.titles.listings_of(channel)
            since = max(since, int(starts[0]) if len(starts) else math.inf)
            until = min(until, int(ends[-1]) if len(ends) else -math.inf)
        first, last = (min(max(t * 1e6, -FAR), FAR) for t in (since - _MARGIN, until + _MARGIN))
        return int(first), int(last)

    def of_sources(self, facts: Facts, seconds: Doubles) -> tuple[Bools, Bools]:
        """Gives the sources that may have shots that pass, and those of which every shot does.

        `seconds` has their lengths, or 0 where that is not known.
        """
        if self.is_open:
            return (every := np.ones(len(facts), np.bool_)), every
        origins = facts["origin"]
        starts, ends = origins - _MARGIN, origins + np.where(seconds, seconds + _MARGIN, np.inf)
        may_pass = facts["dated"] & (ends > self.since) & (starts < self.until)
        if not self.titles:
            return may_pass, (origins >= self.since) & (ends <= self.until)
        for code in np.unique(facts["channel"]).tolist():
            own = np.flatnonzero(may_pass & (facts["channel"] == code))
            may_pass[own] = self.titles.touches(
                channel_name(code), starts[own], ends[own].clip(max=FAR)
            )
        return may_pass, np.zeros(len(facts), np.bool_)

    def of_shots(self, channels: Rows, origins: Doubles, starts: Doubles, ends: Doubles) -> Bools:
        """Takes each shot's channel code, its source's air time, and its times in that source."""
        passes: Bools = ends > (self.since - origins).round(6)
        passes &= starts < (self.until - origins).round(6)
        if titles := self.titles:
            starts, ends = starts + origins, ends + origins
            for code in np.unique(channels).tolist():
                own, name = np.flatnonzero(channels == code), channel_name(code)
                passes[own] &= (
                    titles.touches(name, starts[own], ends[own])
                    if self._keeps_parts
                    else titles.passes(name, (starts[own] + ends[own]) / 2)
                )
        return passes


def _seconds(moment: Timestamp) -> float:
    return moment.seconds + moment.nanos / 1e9
