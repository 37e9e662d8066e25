"""Adds up the seconds that match, by channel and hour or day."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from shotsift.core.arrays import Bools, Doubles
from shotsift.core.errors import BadInputError
from shotsift.footage.spreadsheet import csv_bytes
from shotsift.index.table import ShotTable
from shotsift.v1.query_pb2 import Airtime, GetAirtimeRequest, GetAirtimeResponse
from shotsift.v1.records_pb2 import Source

# Every zone's hours start on a quarter of one of UTC's.
_QUARTER_SECONDS = 900


class AirtimeTally:
    def __init__(self, request: GetAirtimeRequest, since: float, until: float) -> None:
        self._span = since, until
        self._names: dict[str, str] = {}
        zone = _zone(request.time_zone)
        self._seconds: dict[tuple[str, tuple[float, str]], Doubles] = defaultdict(
            lambda: np.zeros(2)
        )

        @cache
        def period(quarter: int) -> tuple[float, str]:
            """What it sorts by, and its name."""
            moment = datetime.fromtimestamp(quarter * _QUARTER_SECONDS, UTC).astimezone(zone)
            if request.by_day:
                return moment.toordinal(), moment.date().isoformat()
            hour = moment.replace(minute=0)
            return hour.timestamp(), hour.isoformat(timespec="minutes")

        self._period = period

    def add(self, table: ShotTable, source: Source, judged: Bools, matched: Bools) -> None:
        """The masks are over the whole table."""
        rows = table.rows_by_source[source.source_id]
        rows_judged = rows.start + np.flatnonzero(judged[rows.start : rows.stop])
        if not len(rows_judged):
            return
        starts, ends, hit = table.starts[rows_judged], table.ends[rows_judged], matched[rows_judged]
        channel = self._names.setdefault(source.channel.casefold(), source.channel)
        if not source.HasField("aired_at"):
            lengths = ends - starts
            self._seconds[channel, (np.inf, "")] += lengths[hit].sum(), lengths.sum()
            return
        origin = source.aired_at.ToMicroseconds() / 1e6
        for quarter, lengths in _by_quarter(
            *((t + origin).clip(*self._span) for t in (starts, ends))
        ):
            self._seconds[channel, self._period(quarter)] += lengths @ hit, lengths.sum()

    def fill(self, response: GetAirtimeResponse) -> None:
        rows: list[tuple[Any, ...]] = [
            (channel, name, *seconds.round(3).tolist())
            for (channel, (_, name)), seconds in sorted(self._seconds.items())
        ]
        header = [field.name for field in Airtime.DESCRIPTOR.fields]
        response.rows.extend(Airtime(**dict(zip(header, row, strict=True))) for row in rows)
        response.csv = csv_bytes(header, rows)


def _by_quarter(starts: Doubles, ends: Doubles) -> Iterator[tuple[int, Doubles]]:
    """Each quarter of an hour that the shots touch, and how much of each shot lies in it."""
    quarter = int(starts.min() // _QUARTER_SECONDS)
    while (left := ends > quarter * _QUARTER_SECONDS).any():
        quarter = max(quarter, int(starts[left].min() // _QUARTER_SECONDS))
        low, high = quarter * _QUARTER_SECONDS, (quarter + 1) * _QUARTER_SECONDS
        yield quarter, ends.clip(low, high) - starts.clip(low, high)
        quarter += 1


def _zone(name: str) -> tzinfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise BadInputError(
            f"there is no time zone {name[:80]!r}; give one like Asia/Tokyo"
        ) from None
