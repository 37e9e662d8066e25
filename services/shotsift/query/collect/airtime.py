"""Collects the stretches of air time that match, and those that could be judged."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.core.deadline import check_time
from shotsift.core.memory import reserve
from shotsift.index.masks import Mask, in_all
from shotsift.index.segment import Segment
from shotsift.index.table import ShotTable
from shotsift.query.execute.airings import Airings, airings_of
from shotsift.query.execute.matcher import Matcher

# For a run of shots while the runs are added up, and for a matching shot while a sample is drawn.
_RUN_BYTES, _SHOT_BYTES = 192, 160
ADVICE = "ask for a shorter time or fewer channels"


class Runs(NamedTuple):
    """Unbroken runs of a segment's shots. Their times are since 1970, if their source is dated."""

    # Positions in the segment's `Airings`.
    sources: Rows
    starts: Doubles
    ends: Doubles


@dataclass(frozen=True)
class MatchedShots:
    segment: Segment
    rows: Rows
    # What each has within the period, as a run of its own.
    times: Runs


@dataclass
class Tally:
    # Each list has an item for each segment.
    airings: list[Airings] = field(default_factory=list)
    matching: list[Runs] = field(default_factory=list)
    judged: list[Runs] = field(default_factory=list)
    # How many shots could not be judged, as they lack some term's score.
    unknown: int = 0
    # Only if a sample is to be drawn from them.
    matched: list[MatchedShots] = field(default_factory=list)


class AirtimeCollector:
    def __init__(self, since: float, until: float, *, keeps_shots: bool) -> None:
        self._since, self._until = since, until
        self._keeps_shots = keeps_shots

    def collect(self, source: Matcher, segments: Sequence[Segment]) -> Tally:
        tally, shard = Tally(unknown=source.count_unknown(segments)), source.shard
        for segment in segments:
            check_time()
            table, judged = segment.table, in_all([shard.allowed[segment], source.known(segment)])
            matched = source.matches(segment) & (True if judged is None else judged)
            tally.airings.append(airings := airings_of(table, shard.snapshot.sources))
            tally.matching.append(self._runs(table, airings, matched))
            tally.judged.append(self._runs(table, airings, judged))
            if self._keeps_shots:
                reserve(int(matched.sum()) * _SHOT_BYTES, "drawing a sample", ADVICE)
                shots = self._between(table, airings, rows := matched.nonzero()[0], rows)
                tally.matched.append(MatchedShots(segment, rows, shots))
        return tally

    def merge(self, partials: Sequence[Tally]) -> Tally:
        tally = Tally()
        for partial in partials:
            tally.airings += partial.airings
            tally.matching += partial.matching
            tally.judged += partial.judged
            tally.unknown += partial.unknown
            tally.matched += partial.matched
        return tally

    def _runs(self, table: ShotTable, airings: Airings, chosen: Mask) -> Runs:
        firsts = _breaks_in(table)
        if chosen is None:
            lasts = np.append(firsts[1:], table.size) - 1
        else:
            goes_on = np.zeros(table.size + 1, np.bool_)
            np.logical_and(chosen[1:], chosen[:-1], out=goes_on[1:-1])
            goes_on[firsts] = False
            firsts, lasts = ((chosen > side).nonzero()[0] for side in (goes_on[:-1], goes_on[1:]))
        reserve(len(firsts) * _RUN_BYTES, "adding up the airtime", ADVICE)
        return self._between(table, airings, firsts, lasts)

    def _between(self, table: ShotTable, airings: Airings, firsts: Rows, lasts: Rows) -> Runs:
        origins = airings.origins[sources := table.sources_at(firsts)]
        times = table.starts[firsts] + origins, table.ends[lasts] + origins
        return Runs(sources, *(some.clip(self._since, self._until) for some in times))


_breaks: WeakKeyDictionary[ShotTable, Rows] = WeakKeyDictionary()


def _breaks_in(table: ShotTable) -> Rows:
    """Gives the shots that do not start just where the row before them ends.

    They are kept, since the table's times are eight times the bytes of two concepts' scores.
    """
    if (breaks := _breaks.get(table)) is None:
        is_break = np.append(True, table.starts[1:] != table.ends[:-1])
        is_break[table.first_rows] = True
        breaks = _breaks[table] = is_break.nonzero()[0]
    return breaks
