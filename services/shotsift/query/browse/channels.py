"""A channel's sources, in whichever letter case they spell its name."""

from collections import defaultdict
from functools import cached_property, reduce

from shotsift.core.errors import NotFoundError
from shotsift.index.joined import part_on
from shotsift.index.snapshot import Snapshot
from shotsift.index.source_facts import FAR, ChannelSummary
from shotsift.index.source_list import SourceList
from shotsift.index.view import IndexView
from shotsift.v1.records_pb2 import Source


class Channel:
    def __init__(self, snapshot: Snapshot, spellings: list[str]) -> None:
        self.snapshot, self.spellings, self.name = snapshot, spellings, min(spellings)
        summaries = map(snapshot.sources.channels.__getitem__, spellings)
        self.summary: ChannelSummary = reduce(ChannelSummary.joined, summaries)

    def starting(self, since: int = -FAR, until: int = FAR) -> SourceList:
        """Gives the sources that start in a period, in microseconds since 1970, by air time."""
        return self.snapshot.sources.on_channel(self.name, since, until)

    @cached_property
    def longest_micros(self) -> int:
        """No source lasts longer."""
        return FAR if self.summary.unmeasured else round(self.summary.longest_seconds * 1e6)


def channels_of(snapshot: Snapshot) -> dict[str, list[str]]:
    """Gives each channel's spellings, by its name in lower case."""
    spellings = defaultdict(list)
    for name in filter(None, snapshot.sources.channels):
        spellings[name.casefold()].append(name)
    return spellings


def channel_named(snapshot: IndexView, name: str) -> Channel:
    """Raises NotFoundError."""
    snapshot = part_on(name, snapshot)
    if not (spellings := channels_of(snapshot).get(name.casefold())):
        raise NotFoundError(f"no indexed source is on the channel {name[:200]!r}")
    return Channel(snapshot, spellings)


def length_of(source: Source, snapshot: IndexView) -> float:
    """A file has no length until all of it is indexed, so then its last shot so far counts."""
    key = source.source_id
    tables = () if source.duration_seconds else (s.table for s in snapshot.segments_of(key))
    ends = (table.facts(table.rows_by_source[key][-1])[4] for table in tables)
    return max(ends, default=source.duration_seconds)
