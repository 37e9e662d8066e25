"""Adds up the seconds that match, by channel and hour or day."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.core.memory import reserve
from shotsift.footage.export.spreadsheet import csv_bytes
from shotsift.index.layers import spans
from shotsift.index.masks import Mask, as_rows, in_all
from shotsift.index.segment import Segment
from shotsift.query.execute.airings import Airings, airings_of
from shotsift.query.execute.matcher import Matcher
from shotsift.v1.query_pb2 import Airtime, GetAirtimeRequest, GetAirtimeResponse

T = TypeVar("T", str, tuple[float, str])

# Every zone's hours start on a quarter of one of UTC's.
_QUARTER_SECONDS = 900
# Later than any air time, as its row comes last.
_UNDATED_QUARTER = 2**40
# For a run of shots while the runs are added up, and for a row in all its forms.
_RUN_BYTES, _ROW_BYTES = 128, 1024
# For a matching shot while a sample is drawn.
_SHOT_BYTES = 32
_ADVICE = "ask for a shorter time or fewer channels"


@dataclass(frozen=True)
class MatchedShots:
    segment: Segment
    rows: Rows
    # What each has within the period.
    seconds: Doubles


@dataclass
class Tally:
    # Runs of shots: their channels' numbers, quarters of an hour, matched and judged seconds.
    runs: list[tuple[Rows, Rows, Doubles, Doubles]] = field(default_factory=list)
    # The number of each spelling of a channel, in the order of its first judged shot.
    channels: dict[str, int] = field(default_factory=dict)
    # How many shots could not be judged, as they lack some term's score.
    unknown: int = 0
    # Only if a sample is to be drawn from them.
    matched: list[MatchedShots] = field(default_factory=list)

    def numbers_of(self, names: Iterable[str]) -> Rows:
        return np.array([self.channels.setdefault(n, len(self.channels)) for n in names], np.int64)


class AirtimeCollector:
    def __init__(self, request: GetAirtimeRequest, since: float, until: float) -> None:
        self._since, self._until = since, until
        self._by_day = request.by_day
        self._keeps_shots = bool(request.search.second_look)
        self._zone = _zone(request.time_zone)

    def collect(self, source: Matcher, segments: Sequence[Segment]) -> Tally:
        tally, shard = Tally(unknown=source.count_unknown(segments)), source.shard
        for segment in segments:
            check_time()
            judged = in_all([shard.allowed[segment], source.known(segment)])
            airings = airings_of(segment.table, shard.snapshot.sources)
            self._add(tally, segment, airings, judged, source.matches(segment))
        return tally

    def merge(self, partials: Sequence[Tally]) -> Tally:
        tally = Tally(unknown=sum(partial.unknown for partial in partials))
        for partial in partials:
            numbers = tally.numbers_of(partial.channels)
            tally.runs += ((numbers[run[0]], *run[1:]) for run in partial.runs)
            tally.matched += partial.matched
        return tally

    def _add(
        self, tally: Tally, segment: Segment, airings: Airings, judged: Mask, matched: Bools
    ) -> None:
        table = segment.table
        rows, firsts = as_rows(judged), table.first_rows
        if not isinstance(rows, slice):
            firsts = rows.searchsorted(firsts)
        matched = matched[rows]
        counts = np.diff(firsts, append=len(matched))
        if not len(present := counts.nonzero()[0]):
            return
        channels = tally.numbers_of(airings.sources[at].channel for at in present.tolist())
        origins, firsts = airings.origins.repeat(counts), firsts[present]
        starts, ends = table.starts[rows] + origins, table.ends[rows] + origins
        if math.isfinite(self._since) or math.isfinite(self._until):
            starts, ends = (times.clip(self._since, self._until) for times in (starts, ends))
        if self._keeps_shots:
            reserve(int(matched.sum()) * _SHOT_BYTES, "drawing a sample", _ADVICE)
            own, seconds = segment.listed(rows)[matched], (ends - starts)[matched]
            tally.matched.append(MatchedShots(segment, own, seconds))
        at, quarters, some, every = _by_quarter(starts, ends, matched, firsts)
        sources = firsts.searchsorted(at, "right") - 1
        quarters[~airings.is_dated[present][sources]] = _UNDATED_QUARTER
        reserve(len(at) * _RUN_BYTES, "adding up the airtime", _ADVICE)
        tally.runs.append((channels[sources], quarters, some, every))

    def fill(self, response: GetAirtimeResponse, tally: Tally) -> None:
        """Adds the rows, corrected if the response has a check."""
        rows = self._rows(tally) if tally.runs else []
        header = ["channel", "start", "matched_seconds", "indexed_seconds"]
        if response.HasField("check"):
            shares = response.check.share, response.check.low_share, response.check.high_share
            header += ["corrected_seconds", "low_seconds", "high_seconds"]
            rows = [(*row, *(round(row[2] * share, 3) for share in shares)) for row in rows]
        response.rows.extend(Airtime(**dict(zip(header, row, strict=True))) for row in rows)
        response.csv = csv_bytes(header, rows)

    def _rows(self, tally: Tally) -> list[tuple[Any, ...]]:
        spellings, quarters, matched, judged = map(np.concatenate, zip(*tally.runs, strict=True))
        shown: dict[str, str] = {}
        names, channels = _ranked([shown.setdefault(n.casefold(), n) for n in tally.channels])
        distinct, quarters = np.unique(quarters, return_inverse=True)
        periods, of_quarters = _ranked([*map(self._period, distinct.tolist())])
        cells, places = np.unique(
            channels[spellings] * len(periods) + of_quarters[quarters], return_inverse=True
        )
        reserve(len(cells) * _ROW_BYTES, f"{len(cells):,} rows of airtime", _ADVICE)
        sums = (np.bincount(places, seconds).round(3).tolist() for seconds in (matched, judged))
        return [
            (names[cell // len(periods)], periods[cell % len(periods)][1], some, every)
            for cell, some, every in zip(cells.tolist(), *sums, strict=True)
        ]

    def _period(self, quarter: int) -> tuple[float, str]:
        """Gives the sort key and the name of the hour or day that a quarter lies in."""
        if quarter == _UNDATED_QUARTER:
            return math.inf, ""
        moment = datetime.fromtimestamp(quarter * _QUARTER_SECONDS, UTC).astimezone(self._zone)
        if self._by_day:
            return moment.toordinal(), moment.date().isoformat()
        hour = moment.replace(minute=0)
        return hour.timestamp(), hour.isoformat(timespec="minutes")


def _by_quarter(
    starts: Doubles, ends: Doubles, matched: Bools, firsts: Rows
) -> tuple[Rows, Rows, Doubles, Doubles]:
    """Sums runs of shots that start in one quarter of an hour. A run also begins at `firsts`.

    Gives each run's first shot, its quarter, and its matched and whole seconds in that quarter.
    What a shot has in each later quarter is one more run.
    """
    quarters = np.floor(starts / _QUARTER_SECONDS)
    is_first = np.empty(len(starts), np.bool_)
    np.not_equal(quarters[1:], quarters[:-1], out=is_first[1:])
    is_first[firsts] = True
    runs, limits = is_first.nonzero()[0], (quarters + 1) * _QUARTER_SECONDS
    over = (ends > limits).nonzero()[0]
    lengths = ends - starts
    lengths[over] = limits[over] - starts[over]

    counts = np.ceil((ends[over] - limits[over]) / _QUARTER_SECONDS).astype(np.int64)
    shots = over.repeat(counts)
    later = quarters[shots] + spans(np.ones_like(counts), counts + 1)
    rests = np.minimum(ends[shots] - later * _QUARTER_SECONDS, _QUARTER_SECONDS)
    return (
        np.concatenate([runs, shots]),
        np.concatenate([quarters[runs], later]).astype(np.int64),
        np.concatenate([np.add.reduceat(lengths * matched, runs), rests * matched[shots]]),
        np.concatenate([np.add.reduceat(lengths, runs), rests]),
    )


def _ranked(values: list[T]) -> tuple[list[T], Rows]:
    """Gives the distinct values in order, and each value's place among them."""
    places = {value: place for place, value in enumerate(sorted(set(values)))}
    return list(places), np.array([places[value] for value in values])


def _zone(name: str) -> tzinfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise BadInputError(
            f"there is no time zone {name[:80]!r}; give one like Asia/Tokyo"
        ) from None
