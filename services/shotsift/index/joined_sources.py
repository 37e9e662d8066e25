"""The sources of several shards, with the lookups of `Sources` that span channels."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from heapq import merge
from typing import Any, cast

from shotsift.index.source_facts import ChannelSummary
from shotsift.index.sources import Sources
from shotsift.v1.records_pb2 import Source


class JoinedSources(ChainMap[str, Source]):
    def __init__(self, parts: Sequence[Sources]) -> None:
        super().__init__(*cast(Any, parts))
        self._parts = parts

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def at_path(self, path: bytes) -> list[Source]:
        return [source for part in self._parts for source in part.at_path(path)]

    def under(self, paths: Sequence[bytes]) -> list[Source]:
        return [source for part in self._parts for source in part.under(paths)]

    def paths_under(self, path: bytes) -> Iterable[tuple[bytes, str]]:
        return merge(*(part.paths_under(path) for part in self._parts))

    def ids_on_channel(self, name: str) -> set[str]:
        return {source_id for part in self._parts for source_id in part.ids_on_channel(name)}

    @property
    def channels(self) -> Mapping[str, ChannelSummary]:
        sums: dict[str, ChannelSummary] = {}
        for name, own in (item for part in self._parts for item in part.channels.items()):
            sums[name] = sums[name].joined(own) if name in sums else own
        return sums
