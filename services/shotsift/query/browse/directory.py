"""The sources by channel and by path, kept from one snapshot to the next."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.core.errors import NotFoundError
from shotsift.core.limits import AIR_SECONDS
from shotsift.core.records import present_locations
from shotsift.index.snapshot import Snapshot
from shotsift.v1.records_pb2 import Source

# A file's place in the order of paths, and its source's id.
Filed = tuple[bytes, str]


def filed(source: Source, path: bytes) -> Filed:
    """The airings of one path go by their air times."""
    moment = source.aired_at.seconds - AIR_SECONDS.start
    return path + f"\0{moment:012}\0{source.source_id}".encode(), source.source_id


class ChannelSources:
    """Each array has an item for each of `dated`. Times are microseconds since 1970."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self.name = min(source.channel for source in sources)

    @cached_property
    def dated(self) -> list[Source]:
        """By air time. Of two that start together, the longer is first."""
        return sorted(
            (source for source in self.sources if source.HasField("aired_at")),
            key=lambda s: (s.aired_at.seconds, s.aired_at.nanos, -s.duration_seconds, s.source_id),
        )

    @cached_property
    def undated(self) -> list[Filed]:
        return sorted(
            filed(source, min((at.path for at in present_locations(source)), default=b"/"))
            for source in self.sources
            if not source.HasField("aired_at")
        )

    @cached_property
    def columns(self) -> Rows:
        """Each source's start, its length or 0, and whether it is live: (3, sources)."""
        rows = [
            (s.aired_at.ToMicroseconds(), round(s.duration_seconds * 1e6), bool(s.address))
            for s in self.dated
        ]
        return np.array(rows, np.int64).reshape(-1, 3).T


class Files:
    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._sources = sources

    @cached_property
    def by_path(self) -> list[Filed]:
        """A file that was indexed at several paths is here under each."""
        sources = self._sources.values()
        return sorted(filed(s, at.path) for s in sources for at in present_locations(s))

    def under(self, path: bytes) -> list[Filed]:
        """Gives each source that is at or under an absolute path, once."""
        firsts: dict[str, Filed] = {}
        for end in (0, ord(os.sep)):
            first, last = (
                bisect_left(self.by_path, (path.rstrip(os.sep.encode()) + bytes([byte]),))
                for byte in (end, end + 1)
            )
            for entry in self.by_path[first:last]:
                firsts.setdefault(entry[1], entry)
        return [*firsts.values()]


class Directory:
    """It never changes, so threads may share it."""

    def __init__(self, sources: Mapping[str, Source], before: "Directory | None") -> None:
        """Takes over from `before` whatever has not changed, as a feed changes only its own."""
        self.sources = sources
        old: Mapping[str, Source] = before.sources if before else {}
        fresh = [source for key, source in sources.items() if old.get(key) is not source]
        stale = [old[source.source_id] for source in fresh if source.source_id in old]
        if len(old) - len(stale) + len(fresh) != len(sources):
            stale += [old[key] for key in old.keys() - sources.keys()]
        changed = defaultdict[str, list[Source]](list)
        # By name in lower case.
        self.channels: dict[str, ChannelSources] = dict(before.channels) if before else {}
        gone = {source.source_id for source in stale}
        for name in {source.channel.casefold() for source in (*stale, *fresh)}:
            if own := self.channels.pop(name, None):
                changed[name] = [source for source in own.sources if source.source_id not in gone]
        for source in fresh:
            changed[source.channel.casefold()].append(source)
        self.channels |= {n: ChannelSources(own) for n, own in changed.items() if n and own}
        has_same_files = all(source.address for source in (*stale, *fresh))
        self.files: Files = before.files if before and has_same_files else Files(sources)

    def channel(self, name: str) -> ChannelSources:
        if (found := self.channels.get(name.casefold())) is None:
            raise NotFoundError(f"no indexed source is on the channel {name[:200]!r}")
        return found


def directory_of(snapshot: Snapshot) -> Directory:
    known: Directory | None = snapshot.sealed.derived.get(Directory)
    if known is None or known.sources is not snapshot.sources:
        known = snapshot.sealed.derived[Directory] = Directory(snapshot.sources, known)
    return known


def length_of(source: Source, snapshot: Snapshot) -> float:
    """A file has no length until all of it is indexed, so then its last shot so far counts."""
    key = source.source_id
    tables = () if source.duration_seconds else (s.table for s in snapshot.segments_of(key))
    ends = (table.facts(table.rows_by_source[key][-1])[4] for table in tables)
    return max(ends, default=source.duration_seconds)
