"""All of an index's sources, found by path, content, channel and air time with no walk."""

import heapq
import os
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.core.records import present_locations
from shotsift.index.keys import KeyIndex, hash_of, pack_keys
from shotsift.index.lookup import RecentSources
from shotsift.index.record_file import FINGERPRINT_SEED, PATH_SEED
from shotsift.index.settled import SOURCES, Records, Settled
from shotsift.index.source_columns import columns_of
from shotsift.index.source_facts import FACTS, FAR, ChannelSummary, Facts, channel_code, path_key
from shotsift.index.source_file import SourceFile
from shotsift.index.source_list import SourceList
from shotsift.index.table import ShotTable
from shotsift.v1.records_pb2 import Source


class Sources(Records[Source]):
    def __init__(
        self, lookups: RecentSources | None = None, settled: Settled[Source] | None = None
    ) -> None:
        self.lookups = lookups or RecentSources({})
        super().__init__(SOURCES, self.lookups.by_id, settled)
        self._files = cast(list[SourceFile], [*self.settled.files.values()])

    def at_path(self, path: bytes) -> list[Source]:
        """Gives every source that is or was at this very path."""
        settled = self._with_key(hash_of(path, PATH_SEED))
        return [
            *(source for source in settled if any(at.path == path for at in source.locations)),
            *map(self.recent.__getitem__, self.lookups.ids_at(path)),
        ]

    def with_fingerprint(self, fingerprint: str) -> list[Source]:
        settled = self._with_key(hash_of(fingerprint.encode(), FINGERPRINT_SEED))
        return [
            *(source for source in settled if source.fingerprint == fingerprint),
            *map(self.recent.__getitem__, self.lookups.ids_with(fingerprint)),
        ]

    def has_airing(self, shared: str) -> bool:
        """Says whether any source has this `shared_id`."""
        return shared in self or bool(self.airings(shared))

    def by_path(self, first: bytes = b"", *, backward: bool = False) -> Iterator[tuple[bytes, str]]:
        """Yields each present location's `path_key` and source id, from `first` on or before it."""
        return self._by_path(self._files, first, backward=backward)

    def paths_under(self, path: bytes) -> Iterator[tuple[bytes, str]]:
        """Yields what `by_path` does, at or under an absolute path."""
        files = [file for file in self._files if file.may_have(path.rstrip(os.sep.encode()))]
        for prefix in prefixes_of(path):
            for filed in self._by_path(files, prefix):
                if not filed[0].startswith(prefix):
                    break
                yield filed

    def facts_of(self, hashes: Rows) -> Facts:
        """Gives the facts of the sources whose ids have these hashes, or zeros for one unknown."""
        facts, recent = np.zeros(len(hashes), FACTS), self.lookups.facts
        for file in self._files:
            found, rows = file.content.by_name.join(hashes)
            facts[found[file.kept[rows]]] = file.facts(rows[file.kept[rows]])
        if len(recent):
            found, rows = KeyIndex(pack_keys("id", recent["hash"]), "id").join(hashes)
            facts[found] = recent[rows]
        return facts

    def under(self, paths: Iterable[bytes]) -> list[Source]:
        """Gives each source that has a present location at or under one of the absolute paths."""
        return [self[i] for i in {i: None for path in paths for _, i in self.paths_under(path)}]

    @cached_property
    def channels(self) -> Mapping[str, ChannelSummary]:
        """By each spelling that some source has, and "" for those without a channel."""
        if (settled := self.settled.derived.get(ChannelSummary)) is None:
            summaries = (item for file in self._files for item in file.channels.items())
            settled = self.settled.derived[ChannelSummary] = _added(summaries)
        return _added([*settled.items(), *self.lookups.channels.items()])

    def on_channel(
        self, name: str, since: int = -FAR, until: int = FAR, *, live: bool = False
    ) -> SourceList:
        """Gives the dated sources that start in [since, until), which are microseconds since 1970.

        Any spelling counts. With `live`, only the live sources of this very spelling do.
        """
        found = self._starting([name] if live else self._spellings(name), since, min(until, FAR))
        return found.taken(found.facts["live"]) if live else found

    def undated(self, name: str) -> SourceList:
        return self._starting(self._spellings(name), FAR, FAR + 1)

    def ids_on_channel(self, name: str) -> set[str]:
        """Gives the channel's sources in any spelling, dated or not."""
        return set(self._starting(self._spellings(name), -FAR, FAR + 1).ids())

    def ended_before(self, limit_of: Callable[[str], float]) -> list[str]:
        """Gives the ids of those whose `ended_seconds` are less than their channel's limit."""
        ids = []
        for name, summary in self.channels.items():
            if summary.first_ended < (limit := limit_of(name)):
                own = self._starting([name], -FAR, FAR + 1, limit)
                ids += own.taken(own.facts["ended"] < limit).ids()
        return ids

    def columns_of(self, table: ShotTable) -> Facts:
        """Gives an item of COLUMNS for each of `table.rows_by_source`.

        It is the same array until one of its values changes.
        """
        return columns_of(table, self._files, self.lookups.facts, self)

    def _by_path(
        self, files: Sequence[SourceFile], first: bytes, *, backward: bool = False
    ) -> Iterator[tuple[bytes, str]]:
        start = bisect_left(filed := self.recent_paths, (first,))
        recent = reversed(filed[:start]) if backward else filed[start:]
        settled = (file.by_path(first, backward=backward) for file in files)
        return iter(heapq.merge(recent, *settled, reverse=backward))

    def _with_key(self, key: int) -> list[Source]:
        return [file.value(row) for file in self._files for row in file.rows_with(key)]

    def _spellings(self, name: str) -> list[str]:
        return [other for other in self.channels if other.casefold() == name.casefold()]

    def _starting(
        self, names: Sequence[str], since: int, until: int, ended_before: float = np.inf
    ) -> SourceList:
        facts, codes = self.lookups.facts, [channel_code(n) for n in names if n in self.channels]
        is_wanted = np.isin(facts["channel"], codes) & (facts["start"] >= since)
        rows = np.flatnonzero(is_wanted & (facts["start"] < until))
        parts: list[Any] = [(self.lookups.listed, rows, facts[rows])]
        for file in self._files:
            for name in file.channels.keys() & names:
                is_due = file.channels[name].first_ended < ended_before
                if is_due and len(rows := file.on_channel(name, since, until)):
                    parts.append((file, rows, file.facts(rows)))
        return SourceList.joined(parts)

    @cached_property
    def recent_paths(self) -> list[tuple[bytes, str]]:
        return sorted(
            (path_key(source, place.path), source_id)
            for source_id, source in self.recent.items()
            if source.locations
            for place in present_locations(source)
        )


class LiveSources(Mapping[str, SourceList]):
    """Each channel's live sources, in the order in which they were on air."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._lists: dict[str, SourceList | None] = dict.fromkeys(
            name for name, summary in sources.channels.items() if summary.live
        )

    def __getitem__(self, name: str) -> SourceList:
        if (found := self._lists[name]) is None:
            found = self._lists[name] = self._sources.on_channel(name, live=True)
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self._lists)

    def __len__(self) -> int:
        return len(self._lists)


def prefixes_of(path: bytes) -> list[bytes]:
    """Gives how a `path_key` starts if it is at the path, and if it is under it."""
    return [path.rstrip(os.sep.encode()) + end for end in (b"\0", os.sep.encode())]


def _added(summaries: Iterable[tuple[str, ChannelSummary]]) -> dict[str, ChannelSummary]:
    sums: dict[str, ChannelSummary] = {}
    for name, summary in summaries:
        sums[name] = sums[name].joined(summary) if name in sums else summary
    return sums
