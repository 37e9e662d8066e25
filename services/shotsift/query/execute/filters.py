"""Filters by channel, folder, title and air time."""

import math
from collections.abc import Sequence

import numpy as np

from shotsift.core.arrays import Bools
from shotsift.core.errors import BadInputError
from shotsift.core.memory import reserve
from shotsift.core.records import locations_under
from shotsift.index.masks import Mask, Masks
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.index.table import ShotTable
from shotsift.index.titles import TitleFilter
from shotsift.query.execute.airings import airings_of, seconds_of
from shotsift.v1.query_pb2 import FilteredSources, SearchRequest
from shotsift.v1.records_pb2 import Source


class ShotFilter:
    def __init__(
        self,
        request: SearchRequest,
        snapshot: Snapshot,
        stored_by_micros: float = math.inf,
        *,
        keeps_parts: bool = False,
    ) -> None:
        """It also leaves out the shots that were stored after `stored_by_micros`.

        A shot has the title of its middle. With `keeps_parts`, any part of it may have the title.
        """
        self.titles = TitleFilter(request.titles, snapshot) if request.titles else None
        self._keeps_parts = keeps_parts
        self._stored_by = stored_by_micros
        self._sources = snapshot.sources
        self._channels = {channel.casefold() for channel in request.channels}
        self._folders = list(request.folders)
        self.since = seconds_of(request.since) if request.HasField("since") else -math.inf
        self.until = seconds_of(request.until) if request.HasField("until") else math.inf
        self._timed = request.HasField("since") or request.HasField("until")
        if self.since >= self.until:
            raise BadInputError("since must be earlier than until")

    @property
    def is_open(self) -> bool:
        return not (self._channels or self._folders or self._timed or self.titles)

    def masks(self, snapshot: Snapshot) -> Masks:
        """Gives a mask for each segment in which some shot passes."""
        if (is_open := self.is_open) and self._stored_by == math.inf:
            return snapshot.every_shot
        passing: dict[Segment, Mask] = {}
        for segment in snapshot.segments:
            table = segment.table
            if is_open and table.newest_micros <= self._stored_by:
                passing[segment] = table.kept
            elif self._is_in_time(table) and (mask := self.allowed(table)).any():
                passing[segment] = None if mask.all() else mask
        size = sum(mask.nbytes for mask in passing.values() if mask is not None)
        reserve(size, "the filters", "ask for a shorter time")
        return passing

    def allowed(self, table: ShotTable) -> Bools:
        allowed = np.zeros(table.size, np.bool_)
        for source_id, rows in table.rows_by_source.items():
            source, part = self._sources[source_id], slice(rows.start, rows.stop)
            if not self._is_in_place(source):
                continue
            if not self._timed:
                allowed[part] = True
            elif source.HasField("aired_at"):
                aired = seconds_of(source.aired_at)
                ends_after = table.ends[part] > round(self.since - aired, 6)
                allowed[part] = ends_after & (table.starts[part] < round(self.until - aired, 6))
        if self.titles and allowed.any():
            allowed &= self._titled(table, self.titles)
        if table.newest_micros > self._stored_by:
            allowed &= table.stored_micros <= self._stored_by
        return allowed

    def sources(self) -> FilteredSources:
        """Describes this shard's sources that are on the channels and in the folders."""
        if self.is_open:
            return FilteredSources()
        in_place = list(filter(self._is_in_place, self._sources.values()))
        return FilteredSources(
            channels=sorted({source.channel for source in in_place}),
            undated=sum(not source.HasField("aired_at") for source in in_place),
        )

    def notes(self, shards: Sequence[FilteredSources] = ()) -> list[str]:
        """Says why the filters may leave out more than was meant.

        It takes each shard's `sources`, and by default goes by its own snapshot alone.
        """
        if self.is_open:
            return []
        shards = shards or [self.sources()]
        if not (channels := {name for shard in shards for name in shard.channels}):
            return ["no indexed source is on that channel or in that folder"]
        notes = [*self.titles.notes(channels)] if self.titles else []
        if (self._timed or self.titles) and (undated := sum(shard.undated for shard in shards)):
            notes.append(
                f"sources left out for having no air time (see index --aired-at): {undated}"
            )
        return notes

    def _titled(self, table: ShotTable, titles: TitleFilter) -> Bools:
        airings, titled = airings_of(table, self._sources), np.zeros(table.size, np.bool_)
        of_rows = table.sources_at(np.arange(table.size))
        channels = np.array([source.channel for source in airings.sources], object)
        for channel in set(channels):
            rows = (airings.is_dated & (channels == channel))[of_rows].nonzero()[0]
            origins = airings.origins[of_rows[rows]]
            starts, ends = table.starts[rows] + origins, table.ends[rows] + origins
            titled[rows] = (
                titles.touches(channel, starts, ends)
                if self._keeps_parts
                else titles.passes(channel, (starts + ends) / 2)
            )
        return titled

    def _is_in_time(self, table: ShotTable) -> bool:
        """Says whether any shot of the table may lie between `since` and `until`."""
        if not self._timed:
            return True
        first, last = airings_of(table, self._sources).span
        return first - 1 < self.until and last + 1 > self.since

    def _is_in_place(self, source: Source) -> bool:
        return (not self._channels or source.channel.casefold() in self._channels) and (
            not self._folders or bool(locations_under(source, self._folders))
        )
