"""Works out a live channel's gaps, and where its clock moved back, from its sources."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.index.source_facts import channel_code
from shotsift.index.source_list import SourceList
from shotsift.query.browse.totals import AirTotal, times_of
from shotsift.v1.query_pb2 import ChannelStatus, Gap

# Less is the rounding of dates and durations.
_LEAST_GAP_MICROS = 10**5
_LEAST_MOVE_MICROS = 10**6
_GAPS_SHOWN = 100
_OTHER_DATES = "it was not read under these dates"


class Stretch(NamedTuple):
    """A live source, with its times in microseconds. Stretches sort in the order of reading.

    That is because a live source's id ends in a number that rises with each of its channel's.
    """

    id_length: int
    source_id: str
    start: int
    end: int
    # Its place in the list that it came from.
    position: int


# The stretch whose reading brought it to light, its start, its length, and why. With no reason
# here, that stretch's source has it.
_Found = tuple[Stretch, int, int, str]


@dataclass(frozen=True)
class History:
    """It goes by the live sources that spell the channel in this very way."""

    name: str
    air: AirTotal = AirTotal()
    read_last: Stretch | None = None
    ends_last: Stretch | None = None
    # It has `gap_seconds` and `gaps`, and is never changed.
    gaps: ChannelStatus = field(default_factory=ChannelStatus, compare=False)

    def extended(self, sources: SourceList) -> "History | None":
        """Gives None if one of them was read before one that it has."""
        facts = sources.facts
        if not (
            sources := sources.taken(facts["live"] & (facts["channel"] == channel_code(self.name)))
        ):
            return self
        aired = [*self._stretches(sources)]
        read = sorted(own for own, _ in aired)
        if self.read_last and read[0] < self.read_last:
            return None
        found, ends_last = list[_Found](), self.ends_last
        for own, micros in aired:
            if ends_last and micros >= _LEAST_GAP_MICROS:
                reason = "" if ends_last < own else _OTHER_DATES
                found.append((max(ends_last, own), ends_last.end, micros, reason))
            ends_last = ends_last if ends_last and ends_last.end >= own.end else own
        for earlier, later in pairwise(filter(None, (self.read_last, *read))):
            if (micros := earlier.end - later.start) >= _LEAST_MOVE_MICROS:
                reason = f"its clock moved back by {micros / 1e6:,.0f} s"
                found.append((later, later.start, 0, reason))
        gaps = self._with(found, sources) if found else self.gaps
        return History(self.name, self.air.extended(sources), read[-1], ends_last, gaps)

    def _stretches(self, sources: SourceList) -> Iterator[tuple[Stretch, int]]:
        """Yields each source with the gap before it, but for those in the midst of an even run."""
        starts, ends = times_of(sources.facts)
        reached = np.maximum.accumulate(np.append(self.air.end, ends))
        apart: Rows = starts - reached[:-1]
        is_even = np.append((abs(apart) < _LEAST_GAP_MICROS) & (ends > reached[:-1]), False)
        is_even[0] = False
        for at in np.flatnonzero(~(is_even[:-1] & is_even[1:])).tolist():
            own = sources.source_id(at)
            yield Stretch(len(own), own, starts.item(at), ends.item(at), at), apart.item(at)

    def _with(self, found: list[_Found], sources: SourceList) -> ChannelStatus:
        new = [
            gap_of(start, micros / 1e6, reason or sources[own.position].gap_reason)
            for own, start, micros, reason in sorted(found, key=lambda gap: gap[0])[-_GAPS_SHOWN:]
        ]
        seconds = self.gaps.gap_seconds + sum(micros for _, _, micros, _ in found) / 1e6
        return ChannelStatus(gap_seconds=seconds, gaps=[*self.gaps.gaps, *new][-_GAPS_SHOWN:])


def gap_of(start_micros: int, seconds: float, reason: str) -> Gap:
    gap = Gap(seconds=seconds, reason=reason)
    gap.start.FromMicroseconds(start_micros)
    return gap
