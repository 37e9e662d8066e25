"""When and where the shots of a table were on air."""

import math
from collections.abc import Mapping
from functools import cached_property
from weakref import WeakKeyDictionary, proxy

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp
from xxhash import xxh3_64_intdigest

from shotsift.core.arrays import Doubles
from shotsift.index.table import ShotTable
from shotsift.v1.records_pb2 import Source


def seconds_of(moment: Timestamp) -> float:
    return moment.seconds + moment.nanos / 1e9


class Airings:
    """Each list and array has an item for each of the table's sources. Times are since 1970."""

    def __init__(self, table: ShotTable, sources: list[Source]) -> None:
        self.sources = sources
        self._table: ShotTable = proxy(table)  # Or the cache would keep every table for ever.
        self.is_dated = np.array([source.HasField("aired_at") for source in sources])
        # Of each source's first frame, and 0 if it is not dated.
        self.origins = np.array([seconds_of(source.aired_at) for source in sources])

    @cached_property
    def spans(self) -> Doubles:
        """Each source's first start and last end: (2, sources)."""
        table = self._table
        starts = np.minimum.reduceat(table.starts, table.first_rows)
        ends = np.maximum.reduceat(table.ends, table.first_rows)
        return np.stack([starts + self.origins, ends + self.origins])

    @cached_property
    def span(self) -> tuple[float, float]:
        """The first start and the last end of all the dated shots."""
        starts, ends = self.spans[:, self.is_dated].tolist()
        return min(starts, default=math.inf), max(ends, default=-math.inf)

    @cached_property
    def source_keys(self) -> Doubles:
        """Numbers that put sources in one order, whichever segments they are in."""
        hashes = (xxh3_64_intdigest(source.source_id.encode()) for source in self.sources)
        return np.array([float(number >> 11) for number in hashes])

    @cached_property
    def timelines(self) -> list[tuple[str, str]]:
        """Each source's timeline: its channel if it has one and is dated, or else its file."""
        return [
            ("channel", s.channel.casefold()) if s.channel and dated else ("file", s.source_id)
            for s, dated in zip(self.sources, self.is_dated, strict=True)
        ]


_known: WeakKeyDictionary[ShotTable, Airings] = WeakKeyDictionary()


def airings_of(table: ShotTable, sources: Mapping[str, Source]) -> Airings:
    """Gives the table's airings, which are cached until one of its sources changes."""
    own = [*map(sources.__getitem__, table.rows_by_source)]
    known = _known.get(table)
    if known is None or known.sources != own:
        known = _known[table] = Airings(table, own)
    return known
