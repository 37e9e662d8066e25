"""Filters by channel, folder, title and air time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from shotsift.core.arrays import Bools, Rows
from shotsift.core.memory import reserve
from shotsift.index import source_choice
from shotsift.index.layers import spans
from shotsift.index.masks import Mask, Masks
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.index.source_facts import ChannelSummary, Facts, channel_code, channel_name
from shotsift.index.table import ShotTable
from shotsift.query.execute.air_time import AirTime
from shotsift.v1.query_pb2 import FilteredSources, SearchRequest

# Marking a source's rows as a slice takes as long as marking so many one by one.
_ROWS_A_SLICE = 40


class ShotFilter:
    """It chooses sources from their indexes, and looks those up in the segments that have them."""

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
        self._time = time = AirTime(request, snapshot, keeps_parts=keeps_parts)
        self.titles, self.since, self.until = time.titles, time.since, time.until
        self._stored_by = stored_by_micros
        self._sources = snapshot.sources
        self._folded = {channel.casefold() for channel in request.channels}
        self._folders = list(request.folders)
        self.is_open = time.is_open and not (self._folded or self._folders)

    def masks(self, snapshot: Snapshot) -> Masks:
        """Gives a mask for each segment in which some shot passes."""
        if self.is_open and self._stored_by == math.inf:
            return snapshot.every_shot
        passing: dict[Segment, Mask] = {}
        for segment, mask in (
            self._stored_in_time(snapshot) if self.is_open else self._looked_up(snapshot)
        ):
            if mask is None or mask[mask.argmin()]:  # Unlike a count, it stops at the first.
                passing[segment] = None
            elif mask[mask.argmax()]:
                passing[segment] = mask
        size = sum(mask.nbytes for mask in passing.values() if mask is not None)
        reserve(size, "the filters", "ask for a shorter time")
        return passing

    def allowed(self, table: ShotTable) -> Bools:
        """Goes through the table's own sources, which is quicker for one small table."""
        columns = self._sources.columns_of(table)
        is_chosen, is_whole = self._time.of_sources(columns, np.zeros(len(columns)))
        is_chosen = is_chosen & self._is_on_channels(columns)
        if self._folders:
            is_chosen &= np.isin(columns["hash"], self._in_folders["hash"])
        own = is_chosen.nonzero()[0]
        return self._mask(table, table.first_rows[own], table.end_rows[own], columns, own, is_whole)

    def sources(self) -> FilteredSources:
        """Describes this shard's sources that are on the channels and in the folders."""
        if self.is_open:
            return FilteredSources()
        if self._folders:
            names = map(channel_name, np.unique(self._in_folders["channel"]).tolist())
            undated = int(np.count_nonzero(~self._in_folders["dated"]))
            return FilteredSources(channels=sorted(names), undated=undated)
        undated = sum(summary.undated for summary in self._channels.values())
        return FilteredSources(channels=sorted(self._channels), undated=undated)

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
        if not self._time.is_open and (undated := sum(shard.undated for shard in shards)):
            notes.append(
                f"sources left out for having no air time (see index --aired-at): {undated}"
            )
        return notes

    @cached_property
    def _channels(self) -> Mapping[str, ChannelSummary]:
        every = self._sources.channels
        return {
            n: each for n, each in every.items() if n.casefold() in self._folded or not self._folded
        }

    @cached_property
    def _in_folders(self) -> Facts:
        facts = source_choice.under(self._sources, self._folders)
        return facts[self._is_on_channels(facts)]

    def _chosen(self) -> tuple[Facts, Bools, Rows]:
        """Gives some sources, whether every shot of each passes, and those of which any may."""
        if self._folders:
            facts = self._in_folders
        else:
            periods = {name: self._time.period_on(name) for name in self._channels}
            facts = source_choice.on_air(self._sources, periods)
        may_pass, is_whole = self._time.of_sources(facts, facts["seconds"])
        return facts, is_whole, may_pass.nonzero()[0]

    def _is_on_channels(self, facts: Facts) -> Bools:
        if not self._folded:
            return np.ones(len(facts), np.bool_)
        return np.isin(facts["channel"], [*map(channel_code, self._channels)])

    def _stored_in_time(self, snapshot: Snapshot) -> Iterator[tuple[Segment, Mask]]:
        for segment, kept in snapshot.every_shot.items():
            if (table := segment.table).newest_micros > self._stored_by:
                kept = self._stored(table, np.ones(table.size, np.bool_))
            yield segment, kept

    def _looked_up(self, snapshot: Snapshot) -> Iterator[tuple[Segment, Mask]]:
        facts, is_whole, rows = self._chosen()
        for segment, (some, firsts, ends) in snapshot.runs_of(facts["hash"][rows]):
            yield segment, self._mask(segment.table, firsts, ends, facts, rows[some], is_whole)

    def _mask(
        self, table: ShotTable, firsts: Rows, ends: Rows, facts: Facts, own: Rows, is_whole: Bools
    ) -> Bools:
        """Takes the rows of some sources, and their places `own` in `facts` and `is_whole`."""
        mask, is_whole = np.zeros(table.size, np.bool_), is_whole[own]
        if not len(rest := (~is_whole).nonzero()[0]):
            _mark(mask, firsts, ends)
        else:
            _mark(mask, firsts[is_whole], ends[is_whole])
            rows, own = spans(firsts[rest], ends[rest]), own[rest].repeat((ends - firsts)[rest])
            times = facts["origin"][own], table.starts[rows], table.ends[rows]
            mask[rows] = self._time.of_shots(facts["channel"][own], *times)
        return self._stored(table, mask)

    def _stored(self, table: ShotTable, mask: Bools) -> Bools:
        """Takes out of the mask the shots that were removed, or stored too late."""
        if table.kept is not None:
            mask &= table.kept
        if table.newest_micros > self._stored_by:
            mask &= table.stored_micros <= self._stored_by
        return mask


def _mark(mask: Bools, firsts: Rows, ends: Rows) -> None:
    if len(mask) < _ROWS_A_SLICE * len(firsts):
        mask[spans(firsts, ends)] = True
        return
    for first, end in zip(firsts.tolist(), ends.tolist(), strict=True):
        mask[first:end] = True
