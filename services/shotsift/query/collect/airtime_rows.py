"""Adds a tally up by channel and hour or day. A second that was recorded twice counts once."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.core.memory import reserve
from shotsift.core.zones import zone_named
from shotsift.footage.export.spreadsheet import csv_bytes
from shotsift.index.intervals import Intervals, intersection, union
from shotsift.index.layers import spans
from shotsift.index.source_facts import channel_name
from shotsift.index.titles import TitleFilter
from shotsift.query.collect.airtime import ADVICE, Runs, Tally
from shotsift.v1.query_pb2 import Airtime, GetAirtimeResponse
from shotsift.v1.shards_pb2 import AirtimeCells, ShardStep

T = TypeVar("T", str, tuple[float, str])

# Every zone's hours start on a quarter of one of UTC's.
_QUARTER_SECONDS = 900
# Later than any air time, as its row comes last.
_UNDATED_QUARTER = 2**40
# For a run's part in one quarter, and for a row in all its forms.
_PART_BYTES, _ROW_BYTES = 96, 1024
# Less is what rounding leaves over the end of a quarter.
_SLACK_SECONDS = 1e-5


class AirtimeRows:
    """Adds up one shard's tally."""

    def __init__(self, request: ShardStep.Tally, titles: TitleFilter | None) -> None:
        self._by_day = request.by_day
        self._zone = zone_named(request.time_zone)
        self._titles = titles

    def seconds_of_shots(self, tally: Tally) -> Doubles:
        """Gives what each of the tally's matched shots adds to the rows."""
        if not tally.matched:
            return np.zeros(0)
        return _Timelines(tally, self._titles).own_seconds([some.times for some in tally.matched])

    def cells(self, tally: Tally) -> AirtimeCells:
        if not tally.airings:
            return AirtimeCells()
        timelines = _Timelines(tally, self._titles)
        matching, judged = map(timelines.by_quarter, (tally.matching, tally.judged))
        channels, quarters = np.append(matching[0], judged[0]), np.append(matching[1], judged[1])
        seconds = np.append(matching[2], judged[2])
        distinct, quarters = np.unique(quarters, return_inverse=True)
        periods, of_quarters = _ranked([*map(self._period, distinct.tolist())])
        is_matching = np.arange(len(seconds)) < len(matching[0])
        both = seconds * is_matching, seconds * ~is_matching
        places, sums = _summed(channels, of_quarters[quarters], both)
        return AirtimeCells(
            channels=timelines.names,
            periods=[name for _, name in periods],
            period_keys=[key for key, _ in periods],
            places=places.tobytes(),
            seconds=sums.tobytes(),
        )

    def _period(self, quarter: int) -> tuple[float, str]:
        """Gives the sort key and the name of the hour or day that a quarter lies in."""
        if quarter == _UNDATED_QUARTER:
            return math.inf, ""
        moment = datetime.fromtimestamp(quarter * _QUARTER_SECONDS, UTC).astimezone(self._zone)
        if self._by_day:
            return moment.toordinal(), moment.date().isoformat()
        hour = moment.replace(minute=0)
        return hour.timestamp(), hour.isoformat(timespec="minutes")


def add_rows(response: GetAirtimeResponse, shards: Sequence[AirtimeCells]) -> None:
    """Adds the shards' cells up into rows, which are corrected if the response has a check."""
    names, of_names = _ranked([name for cells in shards for name in cells.channels])
    periods, of_periods = _ranked(
        [period for c in shards for period in zip(c.period_keys, c.periods, strict=True)]
    )
    firsts = np.cumsum([(0, 0), *((len(c.channels), len(c.periods)) for c in shards)], axis=0)
    own = (np.frombuffer(cells.places, "<i8").reshape(-1, 2) for cells in shards)
    places = np.concatenate([some + first for some, first in zip(own, firsts, strict=False)])
    seconds = np.frombuffer(b"".join(cells.seconds for cells in shards)).reshape(-1, 2)
    reserve(len(places) * _ROW_BYTES, f"{len(places):,} rows of airtime", ADVICE)
    places, seconds = _summed(of_names[places[:, 0]], of_periods[places[:, 1]], [*seconds.T])
    rows: list[tuple[Any, ...]] = [
        (names[channel], periods[period][1], *sums)
        for (channel, period), sums in zip(places.tolist(), seconds.round(3).tolist(), strict=True)
    ]
    header = ["channel", "start", "matched_seconds", "indexed_seconds"]
    if response.HasField("check"):
        shares = response.check.share, response.check.low_share, response.check.high_share
        header += ["corrected_seconds", "low_seconds", "high_seconds"]
        rows = [(*row, *(round(row[2] * share, 3) for share in shares)) for row in rows]
    response.rows.extend(Airtime(**dict(zip(header, row, strict=True))) for row in rows)
    response.csv = csv_bytes(header, rows)


def _summed(channels: Rows, periods: Rows, seconds: Sequence[Doubles]) -> tuple[Rows, Doubles]:
    """Gives each distinct channel and period in order, and its two sums. Both are (cells, 2)."""
    width = periods.max(initial=0) + 1
    cells, at = np.unique(channels * width + periods, return_inverse=True)
    sums = [np.bincount(at, some, len(cells)).astype(np.float64) for some in seconds]
    return np.column_stack(divmod(cells, width)), np.column_stack(sums)


class _Timelines:
    """Numbers a tally's timelines. A moment is that number plus a time as its imaginary part."""

    def __init__(self, tally: Tally, titles: TitleFilter | None) -> None:
        keys = np.concatenate([some.timelines for some in tally.airings])
        _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
        self._of_sources = np.split(
            numbers, np.cumsum([len(a.origins) for a in tally.airings])[:-1]
        )
        self._is_dated = np.concatenate([some.is_dated for some in tally.airings])[firsts]
        every = np.concatenate([some.columns["channel"] for some in tally.airings])
        codes, seen, of_timelines = np.unique(every, return_index=True, return_inverse=True)
        spellings, of_timelines = [*map(channel_name, codes.tolist())], of_timelines[firsts]
        # A channel goes by the spelling that comes first.
        shown = {spellings[at].casefold(): spellings[at] for at in seen.argsort()[::-1].tolist()}
        self.names, channels = _ranked([shown[name.casefold()] for name in spellings])
        self._channels = channels[of_timelines]
        self._windows: Intervals | None = None
        if titles:
            named = np.flatnonzero(self._is_dated & (every[firsts] != 0)).tolist()
            listed = [(at, titles.listings_of(spellings[of_timelines[at]])) for at in named]
            self._windows = (
                np.concatenate([[], *(number + 1j * some.starts for number, some in listed)]),
                np.concatenate([[], *(number + 1j * some.ends for number, some in listed)]),
            )

    def by_quarter(self, runs: Sequence[Runs]) -> tuple[Rows, Rows, Doubles]:
        """Gives channels, quarters of an hour, and the seconds that the runs cover in each."""
        opens, closes = union(*self._moments(runs))
        if self._windows:
            _, opens, closes = intersection((opens, closes), self._windows)
        firsts = np.floor((opens.imag + _SLACK_SECONDS) / _QUARTER_SECONDS).astype(np.int64)
        lasts = np.ceil((closes.imag - _SLACK_SECONDS) / _QUARTER_SECONDS).astype(np.int64)
        reserve(int((lasts - firsts).sum()) * _PART_BYTES, "adding up the airtime", ADVICE)
        own, quarters = np.arange(len(opens)).repeat(lasts - firsts), spans(firsts, lasts)
        numbers, edges = opens.real.astype(np.int64)[own], quarters * _QUARTER_SECONDS
        seconds = np.minimum(closes.imag[own], edges + _QUARTER_SECONDS)
        seconds -= np.maximum(opens.imag[own], edges)
        quarters[~self._is_dated[numbers]] = _UNDATED_QUARTER
        # Summing neighbours first leaves far less to sort.
        at = (np.diff(numbers, prepend=-1) | np.diff(quarters, prepend=0)).nonzero()[0]
        return self._channels[numbers[at]], quarters[at], np.add.reduceat(seconds, at)

    def own_seconds(self, runs: Sequence[Runs]) -> Doubles:
        """Gives each run's seconds, less those of any run that starts before it."""
        opens, closes = self._moments(runs)
        own = opens.argsort(kind="stable")
        opens, closes = opens[own], np.maximum.accumulate(closes[own])
        opens[1:] = np.maximum(opens[1:], closes[:-1])
        count = len(own)
        if self._windows:
            at, opens, closes = intersection((opens, closes), self._windows)
            own = own[at]
        seconds = np.bincount(own, (closes - opens).imag, count)
        return np.where(seconds > _SLACK_SECONDS, seconds, 0.0)

    def _moments(self, runs: Sequence[Runs]) -> Intervals:
        pairs = zip(self._of_sources, runs, strict=True)
        numbers = np.concatenate([timelines[some.sources] for timelines, some in pairs])
        return (
            numbers + 1j * np.concatenate([some.starts for some in runs]),
            numbers + 1j * np.concatenate([some.ends for some in runs]),
        )


def _ranked(values: list[T]) -> tuple[list[T], Rows]:
    """Gives the distinct values in order, and each value's place among them."""
    places = {value: place for place, value in enumerate(sorted(set(values)))}
    return list(places), np.array([places[value] for value in values], np.int64)
