"""When and where the shots of a table were on air."""

import math
from functools import cached_property
from weakref import WeakKeyDictionary, proxy

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.index.keys import hashes_of
from shotsift.index.source_facts import Facts, channel_name
from shotsift.index.sources import Sources
from shotsift.index.table import ShotTable


class Airings:
    """Each array has an item for each of the table's sources. Times are since 1970."""

    def __init__(self, table: ShotTable, columns: Facts) -> None:
        self.columns = columns
        self._table: ShotTable = proxy(table)  # Or the cache would keep every table for ever.
        self.is_dated: Bools = columns["dated"]
        # Of each source's first frame, and 0 if it is not dated.
        self.origins: Doubles = columns["origin"]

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
        starts, ends = self.spans[:, self.is_dated]
        return float(starts.min(initial=math.inf)), float(ends.max(initial=-math.inf))

    @cached_property
    def source_keys(self) -> Doubles:
        """Numbers that put sources in one order, whichever segments they are in."""
        return _as_doubles(self.columns["hash"])

    @cached_property
    def timelines(self) -> Doubles:
        """A number for each source's channel if it has one and is dated, or else for its file."""
        codes, of_sources = np.unique(self.columns["channel"], return_inverse=True)
        names = (f"\0{channel_name(code).casefold()}".encode() for code in codes.tolist())
        is_on_channel = self.is_dated & (self.columns["channel"] != 0)
        return np.where(is_on_channel, _as_doubles(hashes_of(names))[of_sources], self.source_keys)


_known: WeakKeyDictionary[ShotTable, Airings] = WeakKeyDictionary()


def airings_of(table: ShotTable, sources: Sources) -> Airings:
    """Gives the table's airings, which are cached until one of its sources' columns changes."""
    known, columns = _known.get(table), sources.columns_of(table)
    if known is None or known.columns is not columns:
        known = _known[table] = Airings(table, columns)
    return known


def _as_doubles(hashes: Rows) -> Doubles:
    """Keeps as many bits as a double holds exactly."""
    return (hashes.astype(np.uint64) >> 11).astype(np.float64)
